"""Which of a formula's variables are logarithms, whose changes are best told in per cent."""

import ast
import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lagwise.formula.parsing import Formula, alias, argument, display, hide_awkward_names, parse
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_BASES = {"log": math.e, "log1p": math.e, "log2": 2, "log10": 10}


@dataclass(frozen=True)
class Logarithm:
    text: str  # such as "log10(price)"
    quantity: str  # such as "price"
    unit: float  # one of it, in natural logarithms


def outcome_name(fit: "Fit") -> str:
    if fit.design is not None:
        return fit.design.outcome_name
    if fit.recipe is None:
        return "the counts"
    return fit.recipe.specification.formula.partition("~")[0].replace("`", "").strip()


def logged_outcome(fit: "Fit") -> Logarithm | None:
    if (terms := _terms(fit)) is None:
        return _from_name(outcome_name(fit))
    return _from_node(ast.parse(str(terms.outcome), mode="eval").body)


def logged_exposure(fit: "Fit", term: LagTerm) -> Logarithm | None:
    """It is read from the formula, since `name=` can give the term any name."""
    if (terms := _terms(fit)) is None:
        return _from_name(term.exposure)
    place = list(dict.fromkeys(each.exposure for each in fit.terms)).index(term.exposure)
    return _from_node(argument(terms.lags[place], "x", 0))


def _terms(fit: "Fit") -> Formula | None:
    if fit.recipe is None:
        return None
    formula = fit.recipe.specification.formula
    try:
        hidden = fit.recipe.aliased.get(formula) or hide_awkward_names(formula, (), ())
        return parse(hidden, with_outcome=True)
    except ValueError:  # a pooled fit has no table, without which a bare pm2.5 cannot be read
        return None


def _from_name(name: str) -> Logarithm | None:
    found = re.fullmatch(r"(?:np\.)?(log\w*)\(([^()]+)\)", name)
    if found is None:
        return None
    return _from_node(ast.Call(ast.Name(found[1]), [ast.Name(alias(found[2]))], []))


def _from_node(node: ast.expr) -> Logarithm | None:
    if not isinstance(node, ast.Call) or len(node.args) != 1:
        return None
    function = ast.unparse(node.func).removeprefix("np.")
    if function == "I":
        return _from_node(node.args[0])
    if function not in _BASES:
        return None
    quantity = "1 + " * (function == "log1p") + display(ast.unparse(node.args[0]))
    return Logarithm(display(ast.unparse(node)), quantity, math.log(_BASES[function]))
