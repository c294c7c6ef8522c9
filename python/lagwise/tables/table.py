"""The caller's table: its columns by name, and errors that point at a cell."""

import os
import shlex
import unicodedata
from collections.abc import Mapping, Sized
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.tables.keys import joint_labels, key_columns


class MissingColumn(DataError):
    """The table lacks a column that was named."""


class MergedNumber(float):
    """A number that a workbook's merged cell repeats in a further row. It serves as a label or a
    key, but as a quantity it may be counted several times. Being the cell's own type, the mark
    survives renaming, joining and selecting."""


def as_frame(table: object) -> pd.DataFrame:
    """Accept pandas, a mapping of columns, or anything with the Arrow interface, such as Polars."""
    if isinstance(table, Mapping):
        return _from_columns(table)
    if not isinstance(table, pd.DataFrame):
        table = _from_arrow(table)
    _check_length(len(table))
    return table


def _check_length(rows: int) -> None:
    if not 0 < rows <= limits.ROWS:
        raise DataError(f"the table has {rows:,} rows; it needs from 1 to {limits.ROWS:,}")


def _from_arrow(table: Any) -> pd.DataFrame:
    if not hasattr(table, "__arrow_c_stream__") or len(getattr(table, "shape", "..")) != 2:
        hint = "; lw.read_table reads a file" if isinstance(table, str | os.PathLike) else ""
        raise DataError(
            f"the table must be a data frame or a dict of columns, not {type(table).__name__}{hint}"
        )
    import pyarrow as pa

    if isinstance(table, Sized):
        _check_length(len(table))
    frame: pd.DataFrame = pa.table(table).to_pandas()
    for place, dtype in enumerate(frame.dtypes):
        # Arrow lists such categories as they first appear, which the order of the rows decides.
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            column = frame.iloc[:, place].cat.reorder_categories(dtype.categories.sort_values())
            frame.isetitem(place, column.array)
    return frame


def _from_columns(given: Mapping[Any, Any]) -> pd.DataFrame:
    """A matrix becomes a column that has a row of it in each cell."""
    columns = dict(given)
    for name, values in given.items():
        if not isinstance(values, Sized) or isinstance(values, str | Mapping | set):
            raise DataError(f"{name!r} must be a column of values, not {type(values).__name__}")
        _check_length(len(values))
        if (dimensions := getattr(values, "ndim", 1)) > 2:
            raise DataError(f"{name!r} must have one or two dimensions, not {dimensions}")
        if dimensions == 2:
            matrix = np.asarray(values)
            columns[name] = matrix[:, 0] if matrix.shape[1] == 1 else list(matrix)
            if isinstance(values, pd.DataFrame):
                columns[name] = pd.Series(columns[name], values.index)
    if not columns:
        raise DataError("the table has no columns")
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name!r} has {length:,}" for name, length in lengths.items())
        raise DataError(f"the columns have unequal lengths: {listed}")
    indexes = [values.index for values in columns.values() if isinstance(values, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DataError("the Series have different indexes; align them, or pass arrays")
    return pd.DataFrame(columns, copy=False)


@dataclass(frozen=True)
class Table:
    """A selection of the frame's rows, in some order. Columns come back indexed from zero."""

    frame: pd.DataFrame
    positions: Integers | None = None  # None selects every row, as given

    def __len__(self) -> int:
        return len(self.frame if self.positions is None else self.positions)

    @cached_property
    def names(self) -> list[str]:
        """The columns, then the named levels of the index."""
        columns = self.frame.columns.tolist()
        levels = [name for name in self.frame.index.names if name not in (None, *columns)]
        return [str(name) for name in (*columns, *levels)]

    @property
    def index(self) -> "pd.Index[Any]":
        """The caller's labels."""
        return self.frame.index if self.positions is None else self.frame.index[self.positions]

    def parts(self, key: str | None) -> list[str]:
        """The columns that a key names."""
        return key_columns(key, self.names)

    def has(self, key: str | None) -> bool:
        return key is not None and all(name in self.names for name in self.parts(key))

    def column(self, name: str) -> "pd.Series[Any]":
        """For a key in several columns, their combinations as labels."""
        names = self.names
        if len(parts := self.parts(name)) > 1:
            return joint_labels(name, [*map(self.column, parts)])
        if name not in names:
            if name == "index" and self.frame.index.names == [None]:
                return self.arrange(self.frame.index)
            folded = {unicodedata.normalize("NFC", known).casefold(): known for known in names}
            hint = f"it has {', '.join(names[:30])}"
            if close := get_close_matches(str(name).casefold(), folded, n=1):
                hint = f"did you mean {folded[close[0]]!r}?"
            raise MissingColumn(f"the table has no column {name!r}; {hint}")
        if names.count(name) > 1:
            raise DataError(f"the table has {names.count(name)} columns named {name!r}")
        if (place := names.index(name)) < self.frame.shape[1]:
            return self.arrange(self.frame[self.frame.columns[place]])
        return self.arrange(self.frame.index.get_level_values(name))

    def arrange(self, values: Any) -> "pd.Series[Any]":
        """Select from values that have one entry for each row of the frame."""
        series: pd.Series[Any] = pd.Series(values, copy=False)
        if self.positions is not None:
            series = series.take(self.positions)
        return series.reset_index(drop=True)

    def align(self, name: str, values: Any) -> "pd.Series[Any]":
        """As `arrange`, for values from outside the frame. A Series is matched by its index."""
        index = self.frame.index
        if np.shape(values) != (len(index),):
            raise DataError(f"{name} must have one entry for each of the {len(index):,} rows")
        if isinstance(values, pd.Series) and not values.index.equals(index):
            if not (values.index.is_unique and index.isin(values.index).all()):
                raise DataError(f"the index of {name} differs from the table's")
            values = values.reindex(index)
        return self.arrange(values)

    def select(self, rows: Integers) -> "Table":
        return Table(self.frame, rows if self.positions is None else self.positions[rows])

    def label(self, row: int) -> str:
        """The caller's name for a row."""
        position = row if self.positions is None else int(self.positions[row])
        word = "line" if self.frame.index.name == "line" else "row"
        label = f"{word} {self.frame.index[position : position + 1].tolist()[0]}"
        return label if self.frame.index.is_unique else f"{label} (position {position})"

    def first(self, flags: Flags) -> int:
        """The flagged row that comes first in the caller's table."""
        rows = np.flatnonzero(flags)
        return int(rows[0] if self.positions is None else rows[self.positions[rows].argmin()])

    def refuse(
        self, name: str, faulty: Flags, values: Any, cause: str, kind: type[DataError] = DataError
    ) -> NoReturn:
        row = self.first(faulty)
        value = pd.Series(values).iloc[row]
        shown = repr(value) if isinstance(value, str) else str(value)
        others = int(faulty.sum()) - 1
        more = f" (and in {others:,} more)" if others else ""
        raise kind(f"{name!r} is {shown} in {self.label(row)}{more}: {cause}")

    def require(self, name: str, valid: Flags, values: Any, cause: str) -> None:
        if not valid.all():
            self.refuse(name, ~valid, values, cause)

    def require_unmerged(self, name: str, values: "pd.Series[Any]") -> None:
        if values.dtype == object:
            cause = (
                "that cell is merged with the one above, so its number could be each row's or "
                "their total; unmerge it and give each row its own value, or use C() for a label"
            )
            self.require(name, (values.map(type) != MergedNumber).to_numpy(), values, cause)

    def numbers(self, name: str, values: Any) -> Floats:
        """One number for each row, with NaN where it is missing."""
        if np.shape(values) != (len(self),):
            raise DataError(f"{name!r} must give one number for each row of the table")
        if type(values) is np.ndarray and values.dtype == np.float64:
            return values
        series = pd.Series(values, copy=False)
        if series.dtype.kind in "mMc":
            raise DataError(f"{name!r} must hold real numbers, not {series.dtype}")
        if series.dtype.kind not in "biuf":
            self.require_unmerged(name, series)
            text = series.astype(object)
            series = pd.to_numeric(text, errors="coerce")
            if (unreadable := (series.isna() & text.notna()).to_numpy()).any():
                cause = "that is text, not a number"
                # Neither a column of labels nor a value such as "<5" stands for a missing one.
                word = str(text.iloc[self.first(unreadable)])
                if series.notna().any() and not any(map(str.isdigit, word)):
                    cause += (
                        f"; if it means missing, use read_table(..., missing=[{word!r}]) or "
                        f"--missing-code {shlex.quote(word)}"
                    )
                self.refuse(name, unreadable, text, cause)
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
