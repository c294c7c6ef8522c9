"""Which columns a formula reads, and at which lags."""

import ast
from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from lagwise.base import limits
from lagwise.base.errors import DataError
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import argument, called_function, display, parse, without_map
from lagwise.formula.recipe import Recipe
from lagwise.tables.calendar import build_calendar
from lagwise.tables.table import Table

Span = tuple[int, int]  # the first and the last lag
NOW: Span = (0, 0)


class Reach:
    """Of a complete recipe. `terms` has the lags of each `dl()` of a series, by its text."""

    def __init__(self, recipe: Recipe, terms: Mapping[str, Span]) -> None:
        self._recipe, self._terms = recipe, terms
        nothing = build_calendar(Table(pd.DataFrame(index=[0])), None, None, None)
        self._evaluator = Evaluator(nothing, recipe, {})

    @property
    def predictors(self) -> dict[str, Span]:
        """The columns of the right side, and of `zero=` or `scale=`."""
        expressions = self._recipe.formula.expressions
        if side := self._recipe.specification.side_formula:
            expressions += parse(self._recipe.aliased[side], with_outcome=False).factors
        return self.of(expressions)

    @property
    def outcome(self) -> dict[str, Span]:
        return self.of([str(self._recipe.formula.outcome)])

    @property
    def whole(self) -> dict[str, Span]:
        return _joined([*self.predictors.items(), *self.outcome.items()])

    def of(self, expressions: Iterable[str]) -> dict[str, Span]:
        return _joined(pair for each in expressions for pair in self._of_expression(each))

    def _of_expression(self, text: str) -> Iterator[tuple[str, Span]]:
        if called_function(text) != "dl" or text not in self._terms:
            yield from self._walk(ast.parse(text, mode="eval").body, NOW)
            return
        yield from self._of_argument(argument(text, "x", 0), self._terms[text])
        for node in argument(text, "by", 5), argument(text, "modifier"), argument(text, "vary"):
            yield from self._of_argument(without_map(node), NOW)

    def _of_argument(self, node: ast.expr, span: Span) -> Iterable[tuple[str, Span]]:
        """Text names a column."""
        name = self._recipe.constants.get(ast.unparse(node), getattr(node, "value", None))
        return [(name, span)] if isinstance(name, str) else self._walk(node, span)

    def _walk(self, node: ast.AST, span: Span) -> Iterator[tuple[str, Span]]:
        source = ast.unparse(node)
        if source in self._recipe.constants or source == "np":
            return
        if isinstance(node, ast.Name) or source in self._recipe.outside_columns:
            yield display(source), span
            return
        parts = [*ast.iter_child_nodes(node)]
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            parts.remove(node.func)
            if node.func.id in ("lag", "rolling"):
                first, last = self._lags(source, node.func.id)
                parts, span = [argument(source, "values", 0)], (span[0] + first, span[1] + last)
        for part in parts:
            yield from self._walk(part, span)

    def _lags(self, call: str, function: str) -> Span:
        places = [("k", 1)] * 2 if function == "lag" else [("first", 1), ("last", 2)]
        try:
            first, last = (self._evaluator.value(ast.unparse(argument(call, *p))) for p in places)
        except DataError:  # such as the variable of a comprehension
            return 1, limits.LAG
        return (1, 1) if first is None else (int(first), int(last))


def _joined(pairs: Iterable[tuple[str, Span]]) -> dict[str, Span]:
    found: dict[str, Span] = {}
    for name, (first, last) in pairs:
        low, high = found.get(name, (first, last))
        found[name] = min(low, first), max(high, last)
    return found
