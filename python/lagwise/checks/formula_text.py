"""The parts of a fit's formula, as text that can go into another formula."""

import ast
import keyword
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.formula.functions import FUNCTION_NAMES
from lagwise.formula.parsing import Formula, alias, argument, display, parse
from lagwise.formula.recipe import Recipe
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_STRING = r""""[^"]*"|'[^']*'"""
_LONGEST_VALUE = 200  # characters; a caller's variable that needs more keeps its name


def is_history(fit: "Fit", term: LagTerm) -> bool:
    """Whether each row came with its own lags, which then lie end to end in the term's series."""
    if fit.design is None:
        return False
    windows = fit.design.windows[[each.name for each in fit.terms].index(term.name)]
    if not fit.design.is_time_series:
        return True
    return len(windows.series) > fit.rows.total and not (windows.starts % windows.width).any()


def quoted(column: str) -> str:
    """A column's name as a formula needs it."""
    # A bare `index` would be the caller's variable, if there is one.
    is_taken = keyword.iskeyword(column) or column in FUNCTION_NAMES or column == "index"
    if column.isidentifier() and column.isascii() and not is_taken:
        return column
    if "`" not in column:
        return f"`{column}`"
    return next((f"Q({mark}{column}{mark})" for mark in "\"'" if mark not in column), alias(column))


def with_values(recipe: Recipe, source: str) -> str:
    """With the values that the caller's variables had, since by now they may have changed."""

    def value(found: re.Match[str]) -> str:
        if (name := found[1]) not in recipe.constants:
            return found[0]
        return _literal(recipe.constants[name]) or name

    return re.sub(rf"{_STRING}|(?<![\w.])(\w+)(?![\w.]|\s*\(|\s*=[^=])", value, source)


def restated(recipe: Recipe, given: Any) -> Any:
    """An argument of the fit, in the user's own spelling unless it names a variable of theirs."""
    source = recipe.aliased.get(given)
    if source is None or (valued := with_values(recipe, source)) == source:
        return given
    return shown(valued)


def _literal(value: object) -> str | None:
    is_array = isinstance(value, np.ndarray)
    text = repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return None
    is_misread = re.search(r"""[`\\{]|['"].*[()]""", text)  # by the parser of formulas
    if is_misread or len(text) > _LONGEST_VALUE:
        return None
    return f"np.array({text})" if is_array else f"({text})" if text[0] == "-" else text


def shown(source: str) -> str:
    """The inverse of aliasing, for a formula that is to be read again."""
    return re.sub(r"\w+", lambda word: _unaliased(word[0]), source)


def _unaliased(word: str) -> str:
    return word if (name := display(word)) == word else quoted(name)


def as_term(source: str) -> str:
    """Arithmetic means something else in a formula."""
    is_plain = isinstance(ast.parse(source, mode="eval").body, ast.Name | ast.Call)
    return shown(source if is_plain else f"I({source})")


def _recipe(fit: "Fit") -> Recipe:
    assert fit.recipe is not None
    return fit.recipe


def hidden_formula(fit: "Fit") -> str:
    recipe = _recipe(fit)
    return with_values(recipe, recipe.aliased[recipe.specification.formula])


def formula_terms(fit: "Fit") -> Formula:
    return parse(hidden_formula(fit), with_outcome=True)


def covariate_sources(fit: "Fit", formula: str) -> dict[str, str]:
    """How to write each covariate term of one of the fit's formulas, by its name in results."""
    recipe = _recipe(fit)
    terms = parse(recipe.aliased[formula], with_outcome=formula == recipe.specification.formula)
    return {
        display(":".join(term)): ":".join(as_term(with_values(recipe, part)) for part in term)
        for term in terms.covariates
    }


@dataclass(frozen=True)
class LagCall:
    """A `dl(...)` and the text of the formula around it, with awkward names aliased."""

    before: str
    node: ast.Call
    after: str

    @staticmethod
    def of(fit: "Fit", term: LagTerm) -> "LagCall | None":
        """None for a history, which has no single exposure and no further lags."""
        calls = list(lag_calls(hidden_formula(fit)))
        exposures = list(dict.fromkeys(each.exposure for each in fit.terms))
        if len(calls) != len(exposures) or is_history(fit, term):
            return None
        return calls[exposures.index(term.exposure)]

    def exposure(self, fit: "Fit") -> str:
        """Its source. Text in the place of the exposure names a column."""
        node = argument(ast.unparse(self.node), "x", 0)
        source = ast.unparse(node)
        value = node.value if isinstance(node, ast.Constant) else _recipe(fit).constants.get(source)
        return alias(value) if isinstance(value, str) else source

    @property
    def formula(self) -> str:
        return self.before + ast.unparse(self.node) + self.after

    def without(self, option: str) -> "LagCall":
        keywords = [each for each in self.node.keywords if each.arg != option]
        return replace(self, node=ast.Call(self.node.func, self.node.args, keywords))

    def with_max_lag(self, max_lag: int) -> "LagCall":
        node, value = self.without("max_lag").node, ast.Constant(max_lag)
        arguments, keywords = list(node.args), node.keywords
        if arguments:
            arguments[1:2] = [value]
        else:
            keywords.append(ast.keyword("max_lag", value))
        return replace(self, node=ast.Call(node.func, arguments, keywords))


def lag_calls(formula: str) -> Iterator[LagCall]:
    for opening in re.finditer(rf"{_STRING}|(?<![\w.])(dl)\s*\(", formula):
        if opening[1] is None:
            continue
        for closing in re.compile(r"\)").finditer(formula, start := opening.start()):
            with suppress(SyntaxError):
                node = ast.parse(formula[start : closing.end()], mode="eval").body
                assert isinstance(node, ast.Call)
                yield LagCall(formula[:start], node, formula[closing.end() :])
                break
