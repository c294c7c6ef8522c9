"""Evaluates a formula's expressions on the sorted rows."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues
from formulaic.utils.stateful_transforms import stateful_eval

from lagwise.arrays import Flags, Floats
from lagwise.design.calendar import Calendar
from lagwise.design.formula import display
from lagwise.design.functions import formula_functions
from lagwise.design.recipe import Recipe
from lagwise.design.splines import Spline
from lagwise.errors import DataError


def is_missing(value: Any) -> Flags:
    """Which rows of a factor's value are missing."""
    if isinstance(value, FactorValues):
        value = value.__wrapped__
    if isinstance(value, Spline):
        value = value.values
    if isinstance(value, dict):
        value = pd.DataFrame(value)
    missing = np.asarray(pd.isna(value))
    return np.asarray(missing.any(axis=1)) if missing.ndim > 1 else missing


class Evaluator:
    """Names are looked up in the table, then among our functions, then in the caller's scope."""

    def __init__(self, calendar: Calendar, recipe: Recipe, scope: Mapping[str, Any]) -> None:
        self.calendar, self.table, self.recipe = calendar, calendar.table, recipe
        self._scope = scope
        self._functions = formula_functions(calendar)

    def value(self, expression: str) -> Any:
        tree = ast.parse(expression, mode="eval")
        names = self._look_up(tree)
        undefined = []
        try:
            with np.errstate(all="ignore", invalid="call", call=lambda *_: undefined.append(True)):
                value = stateful_eval(expression, names, None, self.recipe.transforms, None)
        except Exception as error:
            raise DataError(f"in {display(expression)}: {display(str(error))}") from error
        if undefined:
            self._refuse_undefined(tree, names)
        return value

    def numbers(self, expression: str) -> Floats:
        values = self.table.numbers(display(expression), self.value(expression))
        unknown = self.compares_missing(expression)
        return np.where(unknown, np.nan, values) if unknown.any() else values

    def compares_missing(self, expression: str) -> Flags:
        """Rows where a comparison has a missing side, which NumPy would call false."""
        unknown = np.zeros(len(self.table), dtype=bool)
        for node in ast.walk(ast.parse(expression, mode="eval")):
            if isinstance(node, ast.Compare):
                for side in (node.left, *node.comparators):
                    unknown |= is_missing(self.value(ast.unparse(side)))
        return unknown

    def _look_up(self, tree: ast.Expression) -> dict[str, Any]:
        names, columns = dict(self._functions), set(self.table.names)
        labels = _names_used_as_labels(tree)
        for name in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}:
            if name in self._functions:
                continue
            if name in self.recipe.constants:
                names[name] = self.recipe.constants[name]
            elif display(name) in columns or name not in self._scope:
                names[name] = self._column(display(name), is_label=name in labels)
            else:
                names[name] = self._from_scope(name)
        return names

    def _from_scope(self, name: str) -> Any:
        value = self._scope[name]
        if isinstance(value, pd.Series | np.ndarray | list) and len(value) == len(self.table.frame):
            return self.table.align(name, value)
        self.recipe.constants[name] = value
        return value

    def _column(self, name: str, *, is_label: bool) -> "pd.Series[Any]":
        if name == self.recipe.specification.time and self.calendar.times is not None:
            return self.calendar.times
        values = self.table.column(name)
        if is_label or isinstance(values.dtype, pd.CategoricalDtype | pd.PeriodDtype):
            return values
        if values.dtype.kind in "mM" or values.dtype == bool:
            return values
        if values.dtype.kind not in "biuf":
            # One stray word must not turn a column of numbers into hundreds of categories.
            distinct = pd.Series(values.dropna().unique()).astype(object)
            if pd.to_numeric(distinct, errors="coerce").notna().mean() <= 0.5:
                return values
        return pd.Series(self.table.numbers(name, values), copy=False)

    def _refuse_undefined(self, tree: ast.Expression, names: Mapping[str, Any]) -> None:
        """A logarithm of a negative number is a mistake to report, not a missing value."""
        for node in ast.walk(tree):
            if isinstance(node, ast.BinOp):
                inputs = [node.left, node.right]
            elif isinstance(node, ast.Call) and isinstance(self._run(node.func, names), np.ufunc):
                inputs = node.args
            else:
                continue
            result = self._run(node, names)
            undefined = is_missing(result)
            for argument in inputs:
                undefined = undefined & ~is_missing(self._run(argument, names))
            if undefined.ndim and undefined.any():
                self.table.refuse(display(ast.unparse(node)), undefined, result, "it is undefined")

    def _run(self, node: ast.expr, names: Mapping[str, Any]) -> Any:
        with np.errstate(all="ignore"):
            return stateful_eval(ast.unparse(node), names, None, self.recipe.transforms, None)


def _names_used_as_labels(tree: ast.Expression) -> set[str]:
    """Columns inside C(...) or by=, or compared with text, keep their text."""
    nodes: list[ast.expr] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "C":
            nodes += node.args[:1]
        elif isinstance(node, ast.keyword) and node.arg == "by":
            nodes.append(node.value)
        elif isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            if any(isinstance(getattr(side, "value", None), str) for side in sides):
                nodes += sides
    return {node.id for node in nodes if isinstance(node, ast.Name)}
