"""The further values that the caller says mean missing."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags
from lagwise.files.grid import TEXT
from lagwise.files.values import as_floats

Missing = str | float | Iterable[str | float] | None

_NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
_MAYBE_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"


@dataclass(frozen=True)
class MissingCodes:
    """Words match as they are written, and numbers by value."""

    words: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()

    @staticmethod
    def of(given: Missing) -> "MissingCodes":
        is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
        values: Any = [] if given is None else [given] if is_one else given
        words, numbers = [], []
        for value in values:
            if isinstance(value, str):
                words.append(value.strip())
            elif isinstance(value, Real) and not isinstance(value, bool):
                numbers.append(float(value))
            else:
                raise ValueError(f"missing= takes numbers and words, not {value!r}")
        # As in Python, the point in a code such as "-9.999" is a decimal mark.
        padded = [re.sub(r"(\.[0-9]{3})$", r"\g<1>0", word) for word in words]
        spelt = _plain_numbers(pd.Series(padded, dtype=TEXT))
        return MissingCodes(tuple(words), tuple(n for n in (*numbers, *spelt) if not np.isnan(n)))

    def blank_text(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Before a file's text is read, so that a code has no say in what its column holds."""
        if self == MissingCodes():
            return cells
        return cells.mask(np.column_stack([self._among(text) for _, text in cells.items()]), "NaN")

    def blank(self, table: pd.DataFrame) -> pd.DataFrame:
        """For columns of any type."""
        if self == MissingCodes():
            return table
        table = table.copy(deep=False)
        for place in range(table.shape[1]):
            table.isetitem(place, self._blank_column(table.iloc[:, place]))
        return table

    def _blank_column(self, column: "pd.Series[Any]") -> Any:
        if column.dtype == object and column.map(np.ndim).any():  # a history in each cell
            return column.map(self._blank_history)
        return column.mask(found) if (found := self._among(column)).any() else column

    def _blank_history(self, cell: Any) -> Any:
        return self._blank_column(pd.Series(cell)).to_numpy() if np.ndim(cell) else cell

    def _among(self, column: "pd.Series[Any]") -> Flags:
        if column.dtype.kind in "iuf":
            # In single precision, -999.9 is another number.
            precision = column.dtype.type if column.dtype.kind == "f" else np.float64
            with np.errstate(over="ignore"):
                return column.isin(np.array(self.numbers, precision)).to_numpy(bool)
        text = column.astype(TEXT).str.strip()
        return (text.isin(self.words) | _plain_numbers(text).isin(self.numbers)).to_numpy(bool)


def _plain_numbers(text: "pd.Series[str]") -> "pd.Series[float]":
    """NaN unless the value is the same under either decimal mark."""
    text = text.str.replace("\N{MINUS SIGN}", "-")
    is_plain = text.str.fullmatch(_NUMBER, na=False) & ~text.str.fullmatch(_MAYBE_THOUSANDS)
    return as_floats(text.where(is_plain).str.replace(",", "."))
