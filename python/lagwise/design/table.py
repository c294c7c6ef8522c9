"""The caller's table: its columns by name, and errors that point at a cell."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from lagwise import limits
from lagwise.arrays import Flags, Floats, Integers
from lagwise.errors import DataError


def as_frame(table: object) -> pd.DataFrame:
    """Accept pandas, a mapping of columns, or anything with the Arrow interface, such as Polars."""
    if isinstance(table, pd.DataFrame):
        frame = table
    elif isinstance(table, Mapping):
        frame = _from_columns(table)
    elif hasattr(table, "__arrow_c_stream__"):
        frame = pd.DataFrame.from_arrow(table)  # type: ignore[attr-defined]
    else:
        raise DataError(
            f"the table must be a data frame or a dict of columns, not {type(table).__name__}"
        )
    if not 0 < len(frame) <= limits.ROWS:
        raise DataError(f"the table has {len(frame):,} rows; it needs from 1 to {limits.ROWS:,}")
    return frame


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    for name, values in columns.items():
        if np.ndim(values) != 1:
            raise DataError(f"{name!r} must have one dimension, not {np.ndim(values)}")
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name!r} has {length:,}" for name, length in lengths.items())
        raise DataError(f"the columns have unequal lengths: {listed}")
    indexes = [values.index for values in columns.values() if isinstance(values, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DataError("the Series have different indexes; align them, or pass arrays")
    return pd.DataFrame(dict(columns), copy=False)


@dataclass(frozen=True)
class Table:
    """A selection of the frame's rows, in some order. Columns come back indexed from zero."""

    frame: pd.DataFrame
    positions: Integers | None = None  # None selects every row, as given

    def __len__(self) -> int:
        return len(self.frame if self.positions is None else self.positions)

    @property
    def names(self) -> list[str]:
        """The columns, then the named levels of the index."""
        levels = [name for name in self.frame.index.names if name not in (None, *self.frame)]
        return [str(name) for name in (*self.frame.columns, *levels)]

    @property
    def index(self) -> "pd.Index[Any]":
        """The caller's labels."""
        return self.frame.index if self.positions is None else self.frame.index[self.positions]

    def column(self, name: str) -> "pd.Series[Any]":
        names = self.names
        if name not in names:
            close = get_close_matches(str(name), names, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(names[:30])}"
            raise DataError(f"the table has no column {name!r}; {hint}")
        if names.count(name) > 1:
            raise DataError(f"the table has {names.count(name)} columns named {name!r}")
        if (place := names.index(name)) < self.frame.shape[1]:
            return self.arrange(self.frame.iloc[:, place])
        return self.arrange(self.frame.index.get_level_values(name))

    def arrange(self, values: Any) -> "pd.Series[Any]":
        """Select from values that have one entry for each row of the frame."""
        series: pd.Series[Any] = pd.Series(values, copy=False).reset_index(drop=True)
        if self.positions is None:
            return series
        return series.take(self.positions).reset_index(drop=True)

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
        label = f"row {self.frame.index[position]}"
        return label if self.frame.index.is_unique else f"{label} (position {position})"

    def refuse(self, name: str, faulty: Flags, values: Any, cause: str) -> NoReturn:
        row = int(np.argmax(faulty))
        value = pd.Series(values).iloc[row]
        shown = repr(value) if isinstance(value, str) else str(value)
        others = int(faulty.sum()) - 1
        more = f" (and in {others:,} more)" if others else ""
        raise DataError(f"{name!r} is {shown} in {self.label(row)}{more}: {cause}")

    def require(self, name: str, valid: Flags, values: Any, cause: str) -> None:
        if not valid.all():
            self.refuse(name, ~valid, values, cause)

    def numbers(self, name: str, values: Any) -> Floats:
        """One number for each row, with NaN where it is missing."""
        if np.shape(values) != (len(self),):
            raise DataError(f"{name!r} must give one number for each row of the table")
        series = pd.Series(values, copy=False)
        if series.dtype.kind in "mMc":
            raise DataError(f"{name!r} must hold real numbers, not {series.dtype}")
        if series.dtype.kind not in "biuf":
            text = series.astype(object)
            series = pd.to_numeric(text, errors="coerce")
            readable = series.notna() | text.isna()
            self.require(name, readable.to_numpy(), text, "that is text, not a number")
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
