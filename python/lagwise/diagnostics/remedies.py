"""The user's own call, rewritten with a change, so that it can be pasted."""

import ast
import keyword
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from lagwise.design.formula import display, hide_awkward_names, parse
from lagwise.design.lag_terms import LagTerm
from lagwise.design.specification import Specification
from lagwise.families import FAMILIES

if TYPE_CHECKING:
    from lagwise.results.fit import Fit

_FROM_FIT_SERIES = re.compile(r"y ~ dl\(x, (max_lag=\d+, )?min_lag=-?\d+, prior='.*\)")
_DOTTED_NAME = re.compile(r"(?<![\w.])(?!np\.)[^\W\d]\w*(?:\.\w+)+(?![\w.]|\s*\()")
_ALIAS = re.compile(r"_column_[0-9a-f]+_")


def specification_of(fit: "Fit") -> Specification:
    return fit.recipe.specification if fit.recipe else Specification("y ~ 1", fit.family)


def call(fit: "Fit", **changes: Any) -> str:
    """The fit does not know what the user calls the data, so they get their documented names."""
    specification = specification_of(fit)
    table = "table" if fit.recipe else "{'y': counts}"
    if _FROM_FIT_SERIES.fullmatch(specification.formula) and not specification.time:
        table = "{'x': x, 'y': y}"
    settings, defaults = asdict(replace(specification, **changes)), asdict(Specification(""))
    if FAMILIES[fit.family].counts or not (fit.design and fit.design.is_time_series):
        settings["ar"] = settings["ar"] or None  # a zero may have been the default's choice
    arguments = [repr(settings.pop("formula")), table]
    arguments += [f"{key}={value!r}" for key, value in settings.items() if value != defaults[key]]
    if "outside the subset" in fit.rows.lost:
        arguments.append("subset=subset")
    return f"lw.fit({', '.join(arguments)})"


def quoted(column: str) -> str:
    """A column's name as a formula needs it."""
    return column if column.isidentifier() and not keyword.iskeyword(column) else f"`{column}`"


def _readable_formula(fit: "Fit") -> str:
    """The table is gone, so its awkward names are guessed from the terms, and from dots."""
    assert fit.design is not None
    formula = specification_of(fit).formula
    names = [fit.design.outcome_name, *(term.exposure for term in fit.terms)]
    names += [block.name for block in fit.design.covariates.blocks]
    return hide_awkward_names(formula, [*names, *_DOTTED_NAME.findall(formula)], ())


def _show(text: str) -> str:
    return _ALIAS.sub(lambda found: f"`{display(found[0])}`", text)


def covariate_sources(fit: "Fit") -> dict[str, str]:
    """How to write each covariate term, by the name that results give it."""
    try:
        terms = parse(_readable_formula(fit), with_outcome=True).covariates
    except ValueError:  # a name with spaces inside a call can be read only beside its table
        return {}
    return {display(":".join(term)): _show(":".join(term)) for term in terms}


@dataclass(frozen=True)
class LagCall:
    """A `dl(...)` and the text of the formula around it."""

    before: str
    node: ast.Call
    after: str

    @staticmethod
    def of(fit: "Fit", term: LagTerm) -> "LagCall | None":
        """None for a history, which has no single exposure and no further lags."""
        assert fit.design is not None
        calls = list(_lag_calls(_readable_formula(fit)))
        exposures = list(dict.fromkeys(each.exposure for each in fit.terms))
        if len(calls) != len(exposures):
            return None
        found = calls[exposures.index(term.exposure)]
        windows = fit.design.windows[[each.name for each in fit.terms].index(term.name)]
        overlap = windows.width == 1 or (windows.starts % windows.width).any()
        return found if overlap and not isinstance(found._x, ast.List | ast.Tuple) else None

    @property
    def _x(self) -> ast.expr:
        return [*self.node.args, *(k.value for k in self.node.keywords if k.arg == "x")][0]

    @property
    def exposure(self) -> str:
        node = self._x
        return (
            quoted(str(node.value)) if isinstance(node, ast.Constant) else _show(ast.unparse(node))
        )

    @property
    def exposure_as_term(self) -> str:
        """Arithmetic means something else in a formula."""
        is_plain = isinstance(self._x, ast.Name | ast.Call | ast.Constant)
        return self.exposure if is_plain else f"I({self.exposure})"

    def formula_with(self, max_lag: int) -> str:
        arguments, value = list(self.node.args), ast.Constant(max_lag)
        keywords = [keyword for keyword in self.node.keywords if keyword.arg != "max_lag"]
        if arguments:
            arguments[1:2] = [value]
        else:
            keywords.append(ast.keyword("max_lag", value))
        changed = ast.unparse(ast.Call(self.node.func, arguments, keywords))
        return _show(self.before + changed + self.after)


def _lag_calls(formula: str) -> Iterator[LagCall]:
    for opening in re.finditer(r"(?<![\w.])dl\s*\(", formula):
        for closing in re.compile(r"\)").finditer(formula, start := opening.start()):
            with suppress(SyntaxError):
                node = ast.parse(formula[start : closing.end()], mode="eval").body
                assert isinstance(node, ast.Call)
                yield LagCall(formula[:start], node, formula[closing.end() :])
                break
