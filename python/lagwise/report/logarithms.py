"""Which of a formula's variables are logarithms, whose changes are best told in per cent."""

import ast
import math
from dataclasses import dataclass

from lagwise.formula.parsing import argument, display
from lagwise.results.posterior import Posterior
from lagwise.terms.lags import LagTerm

_BASES = {"log": math.e, "log1p": math.e, "log2": 2, "log10": 10}


@dataclass(frozen=True)
class Logarithm:
    text: str  # such as "log10(price)"
    quantity: str  # such as "price"
    unit: float  # one of it, in natural logarithms


def logged_outcome(fit: Posterior) -> Logarithm | None:
    return _from_node(ast.parse(str(fit.recipe.formula.outcome), mode="eval").body)


def logged_exposure(term: LagTerm) -> Logarithm | None:
    """It is read from the term's call, since `name=` can give the term any name."""
    return _from_node(argument(term.text, "x", 0))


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
