"""Refuses formulas that the algebra of terms would read as something other than was meant."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term, Token

from lagwise.base.errors import DataError
from lagwise.formula.covariates import is_categorical
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import (
    STRING,
    Formula,
    argument,
    called_function,
    display,
    parse,
    without_bars,
)
from lagwise.formula.syntax import name_called

Node = Any  # formulaic's ASTNode or Token

_MOST_CROSSINGS = 1_000_000  # formulaic lists them all before it merges any
_POWERS = ("**", "^")
_SUMS = ("+", "-")
_PRODUCTS = ("*", ":", "/", "in")
_OF_OWN_ROW = ("by", "modifier", "vary")
_SUMMARIES = ("len", "max", "mean", "median", "min", "quantile", "std", "sum", "var")


def refuse_misreadings(formula: str, side_formula: str | None, evaluator: Evaluator) -> None:
    """The formulas have their awkward names hidden. The second is that of `zero=` or `scale=`."""
    columns = evaluator.names
    for text in filter(None, [formula, side_formula]):
        _require_backticks(text, columns)
        try:
            _check_operators(DefaultFormulaParser().get_ast(without_bars(text)), evaluator)
        except (FormulaicError, SyntaxError):
            continue  # `parse` says what is wrong
    terms = parse(formula, with_outcome=True)
    side = parse(side_formula, with_outcome=False).factors if side_formula else []
    _refuse_outcome_as_predictor(terms, side, columns)


def _require_backticks(formula: str, columns: Collection[str]) -> None:
    bare = re.sub(STRING, "", formula)
    for name in columns:
        is_like_terms = re.fullmatch(r"[^\W\d][\w. ]*([-+*/:^][\w. ]+)+", name)
        if is_like_terms and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.(])", bare):
            raise ValueError(
                f"{name} could be the column of that name or an operation; write `{name}`, in "
                "backticks, for the column, or change the spaces in it for the operation"
            )


def _check_operators(tree: Node, evaluator: Evaluator) -> None:
    if _symbol(tree) == "~":
        *outcome, tree = tree.args
        if outcome and isinstance(outcome[0], ASTNode):
            _refuse(outcome[0], "a formula must have one outcome")
    if _symbol(tree) == "|":
        return  # `parse` refuses it
    summands = _summands(tree)
    calls = Counter(part.token for sign, part in summands if sign == "+" and not _symbol(part))
    for call, count in calls.items():
        if count > 1 and re.match(r"(dl|offset)\(", call):
            raise ValueError(f"{display(call)} is in the formula twice, and would count once")
    # Only the outermost sum may hold the intercept.
    _check_sum([pair for pair in summands if not _is_number(pair[1], "1")], evaluator)


def _summands(node: Node) -> list[tuple[str, Node]]:
    """The parts of `a + b - c`, each with its sign. A loop, as a formula may have thousands."""
    parts = []
    while (sign := _symbol(node)) in _SUMS:
        parts.append((sign, node.args[-1]))
        node = node.args[0] if len(node.args) == 2 else None
    return (parts if node is None else [*parts, ("+", node)])[::-1]


def _check_sum(summands: list[tuple[str, Node]], evaluator: Evaluator) -> None:
    present: set[Term] = set()
    for sign, part in summands:
        _check_part(part, evaluator)
        if sign == "+":
            present |= _terms(part)
        elif not _terms(part) <= present:
            raise ValueError(
                f"- {_text(part)} would remove a term that is not there; arithmetic goes inside "
                f"I(...), as in I(a - {_text(part)})"
            )


def _check_part(node: Node, evaluator: Evaluator) -> None:
    symbol = _symbol(node)
    if symbol in _SUMS:
        summands = _summands(node)
        if any(_is_number(part) for _, part in summands[1:]):
            _refuse(node, "a number is not a term")
        _check_sum(summands, evaluator)
    elif symbol in _POWERS:
        base, power = node.args
        if len(_terms(base)) < 2 or not (_is_number(power) and power.token.isdigit()):
            _refuse(node, "a power in a formula crosses terms, and raises no number")
        if any(_is_number(part) for _, part in _summands(base)):
            _refuse(node, "a number is not a term")
        if float(power.token) * np.log(len(_terms(base))) > np.log(_MOST_CROSSINGS):
            raise ValueError(f"{_text(node)} crosses terms in over {_MOST_CROSSINGS:,} ways")
        _check_part(base, evaluator)
    elif symbol in _PRODUCTS:
        if any(map(_is_number, node.args)):
            _refuse(node, "a number is not a term")
        for operand in node.args:
            _check_part(operand, evaluator)
        left, right = map(_terms, node.args)
        if min(len(left), len(right)) == 1 and _factors(left) & _factors(right):
            _refuse(node, "a term crossed with itself is only that term")
        if symbol == "/" and _is_ratio(_factors(left), _factors(right), evaluator):
            _refuse(node, "/ in a formula nests one term in another, and does not divide")


def _is_ratio(above: set[Factor], below: set[Factor], evaluator: Evaluator) -> bool:
    """Nesting needs levels, which a number with two values may stand for."""

    def distinct_numbers(factor: Factor) -> int:
        value = evaluator.value(factor.expr)
        is_numbers = isinstance(value, pd.Series | np.ndarray) and not is_categorical(value)
        return int(pd.Series(np.ravel(value)).nunique()) if is_numbers else 0

    return all(distinct_numbers(each) > 2 for each in above) and all(map(distinct_numbers, below))


def _refuse(node: Node, cause: str) -> NoReturn:
    arithmetic = _text(node, {"^": "**", ":": "*"})
    raise ValueError(f"{_text(node)}: {cause}; for arithmetic, write I({arithmetic})")


def _symbol(node: Node) -> str:
    """Empty for a name, call or number."""
    return node.operator.symbol if isinstance(node, ASTNode) else ""


def _is_number(node: Node, spelling: str | None = None) -> bool:
    return (
        isinstance(node, Token) and node.kind is Token.Kind.VALUE and spelling in (None, node.token)
    )


def _terms(node: Node) -> set[Term]:
    return set(node.to_terms(context={"__formulaic_variables_used_lhs__": []}))


def _factors(terms: set[Term]) -> set[Factor]:
    return {factor for term in terms for factor in term.factors}


def _text(node: Node, spellings: dict[str, str] | None = None) -> str:
    if not (symbol := _symbol(node)):
        return display(node.token)
    operands = [
        f"({_text(part, spellings)})"
        if _symbol(part) and part.operator.precedence < node.operator.precedence + bool(place)
        else _text(part, spellings)
        for place, part in enumerate(node.args)
    ]
    symbol = (spellings or {}).get(symbol, symbol)
    return f" {symbol} ".join(operands) if len(operands) > 1 else symbol + "".join(operands)


def _refuse_outcome_as_predictor(terms: Formula, side: list[str], columns: Collection[str]) -> None:
    """An outcome made of several columns, such as a change from baseline, may use each of them."""
    outcome = ast.parse(str(terms.outcome), mode="eval").body
    names = {part.id for part in _in_own_row(outcome) if isinstance(part, ast.Name)}
    names = {name for name in names if display(name) in columns}
    if name_called(outcome) == "I":
        outcome = argument(str(terms.outcome), "data", 0)
    spellings = {ast.unparse(outcome), *(names if len(names) == 1 else ())}
    for expression in (*terms.expressions, *side):
        parts = _in_own_row(ast.parse(expression, mode="eval").body)
        if any(ast.unparse(part) in spellings for part in parts):
            is_lag_term = called_function(expression) == "dl"
            advice = "give dl() min_lag=1" if is_lag_term else "lag(column, 1) gives its last value"
            raise DataError(
                f"{display(expression)} uses the outcome itself to explain it; {advice}"
            )


def _in_own_row(node: ast.expr) -> Iterator[ast.expr]:
    """The parts of an expression that it reads in the row that it gives a value to."""
    yield node
    parts: list[ast.AST] = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):
        parts = [*node.args, *(keyword.value for keyword in node.keywords)]
        if name_called(node) in _SUMMARIES:
            parts = []
        elif isinstance(node.func, ast.Attribute):
            parts.append(node.func.value)
        elif not _includes_lag_zero(node):
            parts = [keyword.value for keyword in node.keywords if keyword.arg in _OF_OWN_ROW]
    for part in parts:
        if isinstance(part, ast.expr):
            yield from _in_own_row(part)


def _includes_lag_zero(call: ast.Call) -> bool:
    """A lag that is not written as a number gets the benefit of the doubt."""

    def lag(name: str, place: int, default: int) -> float:
        try:
            value = ast.literal_eval(argument(ast.unparse(call), name, place))
            return default if value is None else float(value)
        except (TypeError, ValueError):
            return np.nan

    match name_called(call):
        case "lag":
            return lag("k", 1, 1) == 0
        case "rolling":
            return lag("first", 1, 1) <= 0 and not lag("last", 2, 0) < 0
        case "dl":
            return lag("min_lag", 2, 0) <= 0 and not lag("max_lag", 1, 0) < 0
    return True
