"""Finds the parts of a model through which past outcomes act on later ones."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from lagwise.base.notes import Note, Wording
from lagwise.formula.parsing import alias, argument, display, parse
from lagwise.formula.recipe import Recipe
from lagwise.formula.syntax import name_called, with_operands
from lagwise.model.design import Design
from lagwise.terms.lags import LagTerm

Weights = Mapping[int, float]  # of the outcome's lags, in a sum of them

_LONGEST_READY_LAG = 24  # sought in columns that the user lagged beforehand
_FEWEST_PAIRS = 10
_FIRST_ROWS = 200
_SHORT_PANEL = 50  # rows in a group
_NICKELL = Wording(
    "short_panel",
    "Each {kind} has its own baseline and only {rows} rows, so the lagged outcome's coefficient is "
    "too low, by about (1 + its value) / {steps}, and so are long-run effects (Nickell's bias). "
    "More groups do not reduce that.",
)


@dataclass(frozen=True)
class Feedback:
    """If it is linear, the covariates' columns and the lag terms that are sums of past outcomes."""

    is_linear: bool = False
    columns: Mapping[int, Weights] = field(default_factory=dict)
    terms: Mapping[str, Weights] = field(default_factory=dict)


class _NotLinear(Exception):
    pass


def find_feedback(recipe: Recipe, design: Design) -> Feedback | None:
    specification, formula = recipe.specification, recipe.formula
    reader = _Reader(str(formula.outcome), recipe)
    places = {block.name: span for block, span in design.covariates.spans()}
    by_text = {term.text: term for term in design.terms}
    side = specification.zero
    zero = parse(recipe.aliased[side], with_outcome=False).factors if side else []
    columns, terms = dict(_ready_lags(design)), {}
    try:
        if any(map(reader.looks_back, [*formula.offsets, *zero])):
            raise _NotLinear
        for text, *others in (t for t in formula.terms if any(map(reader.looks_back, t))):
            term = by_text.get(text)
            if term is None and not others:
                weights = reader.weights(_tree(text))
                columns[places[display(text)].start] = _past_only(weights, 0)
            elif isinstance(term, LagTerm) and term.shape == "linear" and term.subgroup is None:
                terms[term.name] = _past_only(reader.weights(_exposure(text)), term.min_lag)
            else:
                raise _NotLinear
    except _NotLinear:
        return Feedback()
    is_linear = specification.distribution.is_additive
    return Feedback(is_linear, columns, terms) if columns or terms else None


def short_panel_notes(design: Design) -> Iterator[Note]:
    """Each group's own intercept takes up part of its past errors (Nickell 1981)."""
    kind, count = "group", len(design.group_names)
    if design.strata is not None:
        kind, count = "stratum", int(design.strata.max()) + 1
    if count > 1 and (rows := round(design.rows.used / count)) < _SHORT_PANEL:
        yield _NICKELL(kind=kind, rows=rows, steps=max(rows - 1, 1))


def _tree(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def _exposure(call: str) -> ast.expr:
    node = argument(call, "x", 0)
    return ast.Name(alias(str(node.value))) if isinstance(node, ast.Constant) else node


def _past_only(weights: Weights, first_lag: int) -> Weights:
    if min(weights, default=0) + first_lag < 1:
        raise _NotLinear
    return weights


def _ready_lags(design: Design) -> Iterator[tuple[int, Weights]]:
    """Covariates that repeat an earlier outcome exactly, as one made by `shift` does."""
    spans = (span for block, span in design.covariates.spans() if block.kind == "numbers")
    numeric = np.array([column for span in spans for column in range(span.start, span.stop)], int)
    if not numeric.size:
        return
    matrix, outcome, runs = design.covariates.matrix, design.observed, np.cumsum(~design.continues)
    first = matrix[:_FIRST_ROWS][:, numeric].toarray()
    for lag in range(1, _LONGEST_READY_LAG + 1):
        rows = lag + np.flatnonzero(runs[lag : len(first)] == runs[: max(len(first) - lag, 0)])
        if len(rows) < _FEWEST_PAIRS:
            return
        for column in numeric[(first[rows] == outcome[rows - lag, None]).all(axis=0)]:
            values, paired = matrix[:, [column]].toarray()[lag:, 0], runs[lag:] == runs[:-lag]
            if np.ptp(values) > 0 and np.array_equal(values[paired], outcome[:-lag][paired]):
                yield int(column), {lag: 1.0}


class _Reader:
    """Reads expressions as functions of the outcome."""

    def __init__(self, outcome: str, recipe: Recipe) -> None:
        self._recipe, self._outcome = recipe, _plain(_tree(outcome))
        self._columns = self._read_by(_tree(outcome))

    def looks_back(self, expression: str) -> bool:
        """Whether it has the outcome's columns at other times."""
        moved: set[str] = set()
        for node in ast.walk(_tree(expression)):
            if isinstance(node, ast.Call) and name_called(node) in ("lag", "rolling", "dl"):
                is_term = name_called(node) == "dl"
                moved |= self._read_by(_exposure(expression) if is_term else node)
        return bool(self._columns) and self._columns <= moved

    def weights(self, node: ast.expr) -> Weights:
        if _plain(node) == self._outcome:
            return {0: 1.0}
        if not self._read_by(node) & self._columns:
            return {}
        match node:
            case ast.Call(func=ast.Name(id="I" | "center"), args=[inner]):
                return self.weights(inner)
            case ast.Call(func=ast.Name(id="lag" | "rolling"), args=[inner, *_]):
                lags, total = self._lags(node), Counter[int]()
                for lag, weight in self.weights(inner).items():
                    total.update({lag + each: weight / len(lags) for each in lags})
                return total
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
                one, other = self.weights(left), self.weights(right)
                factor = 1.0 if isinstance(sign, ast.Add) else -1
                return {k: one.get(k, 0) + factor * other.get(k, 0) for k in {*one, *other}}
            case ast.BinOp(left=inner, op=ast.Mult() | ast.Div(), right=ast.Constant() as number):
                factor = self._number(number) ** (1 if isinstance(node.op, ast.Mult) else -1)
                return {lag: factor * weight for lag, weight in self.weights(inner).items()}
        return {self._common_lag(node): 1.0}

    def _common_lag(self, node: ast.expr) -> int:
        """Such as 1, for `log(lag(y, 1))` where the outcome is `log(y)`."""
        lags: set[int] = set()

        def inside(call: ast.Call) -> ast.expr:
            lags.update(self._lags(call))
            return call.args[0]

        is_all_lagged = not self._read_by(_replace_lags(node, lambda _: ast.Constant(0)))
        is_outcome = is_all_lagged and _plain(_replace_lags(node, inside)) == self._outcome
        if is_outcome and len(lags) == 1:
            return lags.pop()
        raise _NotLinear

    def _lags(self, call: ast.Call) -> range:
        source = ast.unparse(call)
        names = ("k", "k") if name_called(call) == "lag" else ("first", "last")
        first, last = (
            int(self._number(argument(source, name, 1 + (name == "last")))) for name in names
        )
        return range(first, last + 1)

    def _number(self, node: ast.expr) -> float:
        try:
            value = self._recipe.constants.get(ast.unparse(node)) or ast.literal_eval(node)
            return 1 if value is None else float(value)  # lag(y) is lag(y, 1)
        except (TypeError, ValueError):
            raise _NotLinear from None

    def _read_by(self, node: ast.AST) -> set[str]:
        source = ast.unparse(node)
        if source in self._recipe.constants or source == "np":
            return set()
        if isinstance(node, ast.Name) or source in self._recipe.outside_columns:
            return {display(source)}
        function = node.func if isinstance(node, ast.Call) else None
        parts = (part for part in ast.iter_child_nodes(node) if part is not function)
        owner = [function.value] if isinstance(function, ast.Attribute) else []
        return {name for part in (*parts, *owner) for name in self._read_by(part)}


def _plain(node: ast.expr) -> str:
    """One spelling for `I(np.log(y))` and `log(y)`."""
    while isinstance(node, ast.Call) and name_called(node) == "I":
        node = node.args[0]
    return display(ast.unparse(node)).replace("np.", "")


def _replace_lags(node: ast.expr, replace: Callable[[ast.Call], ast.expr]) -> ast.expr:
    if isinstance(node, ast.Call) and name_called(node) == "lag" and node.args:
        return replace(node)
    result: ast.expr = with_operands(node, lambda part: _replace_lags(part, replace))
    return result
