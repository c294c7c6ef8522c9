"""Evaluates a formula's expressions on the sorted rows, one operation at a time.

Each step is seen, so that a comparison with a missing value stays missing, an undefined value is
reported where it arises, and a summary such as `x.mean()` keeps its value for later tables.
"""

import ast
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import DataError
from lagwise.formula.allowed import require_allowed
from lagwise.formula.functions import BUILTINS, Functions
from lagwise.formula.parsing import argument, display
from lagwise.formula.recipe import Recipe, Unsaved, is_plain
from lagwise.formula.splines import Spline
from lagwise.formula.syntax import free_names, is_label_in, name_called, with_operands
from lagwise.tables.calendar import Calendar
from lagwise.tables.columns import formula_column, from_outside
from lagwise.tables.joining import JoinedCalendar, about_exposures
from lagwise.tables.levels import Categories
from lagwise.tables.table import MissingColumn

_TESTS_FOR_MISSING = {"isna", "isnull", "notna", "notnull", "isnan", "isfinite", "fillna"}
_GUARDS = {"where", "select", "nan_to_num"}  # these may discard an undefined value
_ACROSS_ROWS = {
    *("shift", "diff", "pct_change", "rolling", "roll", "ewm", "expanding", "cumsum", "cumprod"),
    *("ffill", "bfill", "interpolate", "rank", "groupby"),
}
_OWN_NAMES = (ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp, ast.JoinedStr)
_COPIED = (list, dict, np.ndarray)  # the caller may change these after the fit
_LARGEST_SUMMARY = 1000


def is_missing(value: Any) -> Flags:
    """Which rows of a factor's value are missing."""
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, Spline | Categories):
        value = value.values
    if isinstance(value, dict):
        value = pd.DataFrame(value)
    missing = np.asarray(pd.isna(value))
    return np.asarray(missing.any(axis=1)) if missing.ndim > 1 else missing


@dataclass(frozen=True)
class _Value:
    data: Any
    from_table: bool = False
    unknown: Flags | None = None  # rows that are missing, although `data` does not show it
    owner: Any = None  # the column whose method this is

    @staticmethod
    def of_column(values: Any) -> "_Value":
        if values.dtype != "boolean":
            return _Value(values, True)
        return _Value(values.fillna(False).astype(bool), True, _any([is_missing(values)]))

    def masked(self) -> Any:
        if self.unknown is None or np.shape(self.data) != self.unknown.shape:
            return self.data
        series = pd.Series(self.data)
        return (series.astype("boolean") if series.dtype == bool else series).mask(self.unknown)


class Evaluator:
    """Names are looked up in the table, then among our functions, then in the caller's scope."""

    def __init__(
        self,
        calendar: Calendar,
        recipe: Recipe,
        scope: Mapping[str, Any],
        blanked: Mapping[str, Floats] = {},
    ) -> None:
        """`blanked` has values to take as missing, by the names of `numbers_read`."""
        self.calendar, self.table, self.recipe = calendar, calendar.table, recipe
        self.functions = Functions(calendar)
        self._scope = {} if recipe.is_complete or not recipe.is_trusted else scope
        self._columns: dict[tuple[str, bool], _Value] = {}
        self._blanked = blanked
        self.numbers_read: dict[str, Floats] = {}  # the columns that serve as amounts, not as keys
        self.matched: set[float] = set()  # the numbers in tests such as `x == -999`
        self.series: Evaluator | None = None  # of `exposures=`
        self._joined_names: list[str] = []
        if isinstance(calendar, JoinedCalendar):
            self.series = Evaluator(calendar.series, recipe, scope, blanked)
            model = recipe.specification
            keys = *self.table.parts(model.time), *self.table.parts(model.group)
            keys += (str(model.time),)
            self._joined_names = [name for name in self.series.table.names if name not in keys]
        self.names = [*self.table.names, *self._joined_names]

    @property
    def columns_read(self) -> list[str]:
        return sorted({name for name, _ in self._columns})

    def lagging(self, node: ast.expr) -> "Evaluator":
        """The one whose rows give an expression its lags."""
        is_joined = any(display(name) in self._joined_names for name in free_names(node))
        return self.series if self.series and is_joined else self

    def with_recipe(self, recipe: Recipe) -> "Evaluator":
        """One that remembers its constants elsewhere, and shares all else."""
        other = copy(self)
        other.recipe, other.series = recipe, self.series and self.series.with_recipe(recipe)
        return other

    def value(self, expression: str, function: Callable[..., Any] | None = None) -> Any:
        """If the expression is a call, `function` may stand for its name."""
        try:
            tree = ast.parse(expression.strip(), mode="eval")
        except SyntaxError as error:
            raise ValueError(f"cannot read {display(expression)!r}: {error.msg}") from None
        try:
            if function is not None:
                return self._operate(tree.body, expression, False, function).data
            return self._run(tree.body, is_label=display(expression) in self.recipe.levels).masked()
        except MissingColumn as error:
            if isinstance(tree.body, ast.Name):
                raise
            raise DataError(f"in {display(expression)}: {error}") from None

    def callers(self, expression: str) -> Any:
        """A value made of the caller's variables alone. The recipe does not keep it."""
        node = ast.parse(expression, mode="eval").body
        for name in free_names(node) - {*self._scope, *BUILTINS, "np"}:
            hint = "; on the command line, give --neighbours FILE" * (name == "neighbours")
            raise DataError(f"{display(name)} is not among your variables{hint}")
        names = {name: self._scope[name] for name in free_names(node) if name in self._scope}
        return _evaluate(node, {"np": np, **BUILTINS, **names}, node)

    def numbers(self, expression: str) -> Floats:
        return self.table.numbers(display(expression), self.value(expression))

    def amounts(self, name: str, values: Any) -> Any:
        """Takes note of a column, or of each column of a history, if it holds numbers."""
        if isinstance(values, list):
            return [self.amounts(f"{name}[{lag}]", part) for lag, part in enumerate(values)]
        if values.dtype.kind not in "iuf":
            return values
        if values.ndim == 2:
            columns = self.amounts(name, [*values.T])
            return np.column_stack(columns) if self._blanked else values
        self.numbers_read[name] = numbers = self.table.numbers(name, values)
        if name not in self._blanked:
            return values
        return pd.Series(numbers).mask(np.isin(numbers, self._blanked[name]))

    def _run(self, node: ast.expr, *, is_label: bool = False, guarded: bool = False) -> _Value:
        if isinstance(node, ast.Constant):
            return _Value(node.value)
        source = ast.unparse(node)
        if source in self.recipe.constants:
            return self._constant(source)
        if source in self.recipe.outside_columns and self.recipe.is_complete:
            return self._column(display(source), is_label)
        if not self.recipe.is_trusted:
            require_allowed(node)
        if self._is_callers(node):
            return self._from_scope(node, source, is_label)
        if isinstance(node, ast.Name):
            if node.id in self.functions.by_name:
                return _Value(self.functions.by_name[node.id])
            if node.id in BUILTINS and node.id not in self.names:
                return _Value(BUILTINS[node.id])
            return self._column(display(node.id), is_label)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("lag", "rolling"):
            lagging = self.lagging(argument(source, "values", 0))
            if lagging is not self:
                return self._matched(lambda: lagging._run(node, guarded=guarded))
        result = self._operate(node, source, guarded or name_called(node) in _GUARDS)
        if result.from_table and not self.recipe.is_complete:
            self._remember_summary(source, result.data)
        return result

    def _operate(self, node: ast.expr, source: str, guarded: bool, function: Any = None) -> _Value:
        """Evaluate the operands, then the node with names in their places."""
        called, attribute = name_called(node), getattr(node, "attr", None)
        operands: dict[str, _Value] = {}

        def bind(child: ast.expr) -> ast.expr:
            name = f"_{len(operands)}"
            if isinstance(node, ast.Call) and child is node.func and isinstance(child, ast.Name):
                operands[name] = _Value(function) if function else self._function(child)
            else:
                operands[name] = self._run(
                    child, is_label=is_label_in(child, node), guarded=guarded
                )
            return ast.Name(name, ast.Load())

        if isinstance(node, _OWN_NAMES):
            step = node
            operands = {name: self._run(ast.Name(name)) for name in free_names(node)}
        else:
            step = with_operands(node, bind)
        inputs = list(operands.values())
        from_table = any(value.from_table for value in inputs)
        if called == "isin" or isinstance(getattr(node, "ops", [0])[0], ast.Eq | ast.NotEq):
            self._note_match(source, inputs)
        is_function = isinstance(getattr(node, "func", None), ast.Name)
        if from_table and not is_function and (called or attribute) in _ACROSS_ROWS:
            raise DataError(
                f"{display(source)} depends on which rows the table has, and ignores gaps and "
                "groups; use lag(x, k) or rolling(x, first, last), or compute it as a column"
            )
        sees_missing = (
            (is_function and called != "I")
            or isinstance(node, ast.List | ast.Tuple)
            or (called or attribute) in _TESTS_FOR_MISSING
        )
        names = {name: v.masked() if sees_missing else v.data for name, v in operands.items()}
        if isinstance(step, ast.Call) and hasattr(inputs[0].data, "__is_stateful_transform__"):
            step.keywords.append(ast.keyword("_state", ast.Name("_state", ast.Load())))
            names["_state"] = self.recipe.transforms.setdefault(source, {})
        data = _evaluate(step, names, node)
        is_sum = isinstance(getattr(node, "op", None), ast.Add) and self._is_per_row(data)
        if is_sum and data.dtype.kind == "b" and not self.recipe.is_complete:
            raise DataError(
                f"in {display(source)}, + joins conditions as 'or' and does not count them; "
                "write 1 * (a) + (b) to count, or (a) | (b)"
            )

        unknown = [] if sees_missing else [v.unknown for v in inputs if v.unknown is not None]
        if not self._is_per_row(data):
            owner = None if attribute is None else self._origin(inputs[0])
            return _Value(data, from_table, _any(unknown), owner)
        if data.dtype.kind == "b" and (called or attribute) not in _TESTS_FOR_MISSING:
            unknown += [] if called == "lag" else self._missing_in(inputs)
            if data.dtype != bool:
                unknown.append(is_missing(data))
                data = data.fillna(False).astype(bool)
        elif not guarded and _is_arithmetic(node, inputs) and (blank := is_missing(data)).any():
            expected = np.logical_or.reduce([*self._missing_in(inputs), *unknown])
            self.table.require(display(source), expected | ~blank, data, "it is undefined")
        return _Value(data, from_table, _any(unknown))

    def _note_match(self, source: str, inputs: list[_Value]) -> None:
        """A number equals no text, so testing codes such as "01001" against one finds nothing."""
        given = (v.data if isinstance(v.data, list | tuple) else [v.data] for v in inputs)
        numbers = {each for part in given for each in part if type(each) in (int, float)}
        self.matched |= numbers
        columns = (column for column in map(self._origin, inputs) if column is not None)
        if numbers and any(pd.api.types.infer_dtype(each) == "string" for each in columns):
            raise DataError(
                f"{display(source)} compares text with a number, which never matches; put the "
                "value in quotes, with any leading zeros"
            )

    def _is_per_row(self, data: Any) -> bool:
        return type(data) in (pd.Series, np.ndarray) and data.shape == (len(self.table),)

    def _origin(self, value: _Value) -> Any:
        return value.data if self._is_per_row(value.data) else value.owner

    def _missing_in(self, inputs: list[_Value]) -> list[Flags]:
        columns = [column for column in map(self._origin, inputs) if column is not None]
        return [np.zeros(len(self.table), bool), *map(is_missing, columns)]

    def _function(self, node: ast.Name) -> _Value:
        if node.id in self.functions.by_name:
            return _Value(self.functions.by_name[node.id])
        if node.id in self.recipe.constants:
            return self._constant(node.id)
        if node.id in self._scope:
            return self._from_scope(node, node.id)
        if node.id in BUILTINS:
            return _Value(BUILTINS[node.id])
        hint = "; C(column) makes a factor" if node.id == "factor" else ""
        raise DataError(f"the formula calls {display(node.id)}(), which is not defined{hint}")

    def _constant(self, source: str) -> _Value:
        if isinstance(value := self.recipe.constants[source], Unsaved):
            raise DataError(
                f"the formula uses {source}, which a file cannot hold; "
                f"supply it with lw.load(path, names={{{source!r}: ...}})"
            )
        return _Value(value)

    def _is_callers(self, node: ast.expr) -> bool:
        """Whether an expression, such as `settings["lag"]`, uses the caller's names alone."""
        names = free_names(node) - {"np"} - (BUILTINS.keys() - self._scope.keys())
        if isinstance(node, ast.Name) and node.id in self.functions.by_name:
            return node.id in self._scope and is_plain(self._scope[node.id])  # as in dl(x, lag)
        return bool(names) and all(
            name in self._scope and name not in self.functions.by_name and name not in self.names
            for name in names
        )

    def _from_scope(self, node: ast.expr, source: str, is_label: bool = False) -> _Value:
        value = self.callers(source)
        if (arranged := from_outside(self.table, display(source), value)) is None:
            self.recipe.constants[source] = value.copy() if type(value) in _COPIED else value
            return _Value(value)
        self.recipe.outside_columns.append(source)
        return _Value(arranged if is_label else self.amounts(display(source), arranged), True)

    def _column(self, name: str, is_label: bool) -> _Value:
        if (series := self.series) and name in self._joined_names and name not in self.table.names:
            return self._matched(lambda: series._column(name, is_label))
        if (name, is_label) not in self._columns:
            if name == self.recipe.specification.time and self.calendar.times is not None:
                values = self.calendar.times
            elif is_label:
                values = self.table.column(name)
            else:
                values = self.amounts(name, formula_column(self.table, name))
            self._columns[name, is_label] = _Value.of_column(values)
        return self._columns[name, is_label]

    def _matched(self, in_series: Callable[[], _Value]) -> _Value:
        assert isinstance(self.calendar, JoinedCalendar)
        with about_exposures():
            if np.ndim(values := in_series().masked()) != 1:
                raise DataError("a column must have one value in each row")
        return _Value.of_column(self.calendar.matched(values))

    def _remember_summary(self, source: str, data: Any) -> None:
        if isinstance(data, pd.Series | np.ndarray) and data.ndim:
            if len(data) == len(self.table) or data.size > _LARGEST_SUMMARY:
                return
            data = np.asarray(data)
        if is_plain(data) and not isinstance(data, list | tuple):
            self.recipe.constants[source] = data


def _any(flags: list[Flags]) -> Flags | None:
    found = [rows for rows in flags if rows.any()]
    return np.logical_or.reduce(found) if found else None


def _is_arithmetic(node: ast.expr, inputs: list[_Value]) -> bool:
    return isinstance(node, ast.BinOp) or any(isinstance(v.data, np.ufunc) for v in inputs)


def _evaluate(step: ast.expr, names: dict[str, Any], original: ast.expr) -> Any:
    try:
        code = compile(ast.fix_missing_locations(ast.Expression(step)), "<formula>", "eval")
        with np.errstate(all="ignore"):
            # NumPy's C code imports through the caller's builtins. No formula name reaches them.
            return eval(code, {"__builtins__": {"__import__": __import__}, **names})
    except Exception as error:
        cause = display(str(error)).replace("Functions._", "")
        if isinstance(getattr(original, "op", None), ast.BitXor):
            cause = "a power is written **, not ^"
        elif "truth value" in cause:
            cause = "combine conditions as (a) & (b), (a) | (b), ~(a) or column.isin([...])"
        raise DataError(f"in {display(ast.unparse(original))}: {cause}") from error
