"""The parts of a fit's formula, as text that can go into another formula."""

import ast
import keyword
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.formula.functions import FUNCTION_NAMES
from lagwise.formula.parsing import (
    RANDOM,
    STRING,
    Formula,
    alias,
    argument,
    called_function,
    display,
)
from lagwise.formula.recipe import Recipe
from lagwise.terms.lags import LagTerm

_LONGEST_VALUE = 200  # characters; a caller's variable that needs more keeps its name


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

    return re.sub(rf"{STRING}|(?<![\w.])(\w+)(?![\w.]|\s*\(|\s*=[^=])", value, source)


def restated(recipe: Recipe, given: Any) -> Any:
    """An argument of the fit, in the user's own spelling unless it names a variable of theirs."""
    source = recipe.aliased.get(given)
    is_same = source is None or with_values(recipe, source) == source
    return given if is_same else rewritten(recipe, str(source))


def rewritten(recipe: Recipe, source: str) -> str:
    return shown(with_values(recipe, source))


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
    node: Any = ast.parse(source, mode="eval").body
    if called_function(source) == RANDOM:
        return f"(1 | {':'.join(as_term(ast.unparse(each)) for each in node.args)})"
    is_plain = isinstance(node, ast.Name | ast.Call)
    return shown(source if is_plain else f"I({source})")


def covariate_sources(recipe: Recipe, formula: Formula) -> dict[str, str]:
    """How to write each term of one of a fit's formulas, by its name in results."""
    return {
        display(":".join(term)): ":".join(as_term(with_values(recipe, part)) for part in term)
        for term in formula.terms
    }


def exposure_source(recipe: Recipe, term: LagTerm) -> str:
    """Text in the place of the exposure names a column."""
    source = ast.unparse(node := argument(term.text, "x", 0))
    value = node.value if isinstance(node, ast.Constant) else recipe.constants.get(source)
    return alias(value) if isinstance(value, str) else with_values(recipe, source)


def with_options(recipe: Recipe, terms: Sequence[LagTerm], **options: Any) -> str:
    """The formula with these options of the terms changed, or left out where they are None."""

    def changed(text: str) -> str:
        call: Any = ast.parse(text, mode="eval").body
        call.keywords = [each for each in call.keywords if each.arg not in options]
        for name, value in options.items():
            if name == "max_lag" and call.args:
                call.args[1:2] = [ast.Constant(value)]
            elif value is not None:
                call.keywords.append(ast.keyword(name, ast.Constant(value)))
        return ast.unparse(call)

    formula, texts = recipe.formula, {term.text for term in terms}
    parts = [(changed(term[0]),) if term[0] in texts else term for term in formula.terms]
    parts += [(offset,) for offset in formula.offsets]
    right = covariate_sources(recipe, replace(formula, terms=tuple(parts))).values()
    left = as_term(with_values(recipe, str(formula.outcome)))
    return f"{left} ~ {' + '.join(right)}" + " - 1" * (not formula.intercept)
