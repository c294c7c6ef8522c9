"""What a column is to a formula, whatever its dtype: numbers, flags, dates, labels or a matrix."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.errors import DataError
from lagwise.tables.table import Table

_LIKE_A_NUMBER = r"\s*[-+−($€£¥]*[\d.,' ]*\d([eE][-+]?\d+)?\s*[-%)$€£]?"  # noqa: RUF001
_CODE = r"0\d+"  # such as a postal code


def formula_column(table: Table, name: str) -> Any:
    """Numbers become float64, so that arithmetic in a formula cannot overflow a small integer."""
    values = table.column(name)
    if isinstance(values.dtype, pd.CategoricalDtype | pd.PeriodDtype) or values.dtype.kind in "mM":
        return values
    if values.dtype.kind == "b":
        return values if values.dtype == bool else values.astype("boolean")
    if values.dtype.kind not in "iufc":
        present = values.dropna()
        if len(present) and np.ndim(present.iloc[0]) == 1:
            return _matrix(name, values, len(present.iloc[0]))
        distinct = pd.Series(present.unique(), dtype=object)
        if pd.api.types.infer_dtype(distinct) == "boolean":
            return values.astype("boolean")
        # One stray word must not turn a column of numbers into hundreds of categories.
        text = distinct.astype(str).str.normalize("NFKC").str
        if text.fullmatch(_LIKE_A_NUMBER).mean() <= 0.5 or text.fullmatch(_CODE).any():
            return values
    return pd.Series(table.numbers(name, values), copy=False)


def _matrix(name: str, cells: "pd.Series[Any]", width: int) -> Any:
    blank = np.full(width, np.nan)
    try:
        return np.array([cell if np.ndim(cell) else blank for cell in cells], dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError(f"each cell of {name!r} must hold a list of {width} numbers") from None


def from_outside(table: Table, name: str, value: Any) -> Any:
    """A value of the caller's in the order of the table's rows, or None if it is not per row."""
    if isinstance(value, list | tuple) and value and hasattr(value[0], "__array__"):
        parts = [from_outside(table, name, part) for part in value if np.ndim(part)]
        if len(parts) == len(value) and all(part is not None for part in parts):
            return parts
    is_array = isinstance(value, list) or (hasattr(value, "__array__") and np.ndim(value) > 0)
    if not is_array or len(value) != len(table.frame):
        return None
    if np.ndim(value) == 1:
        return table.align(name, value)
    places = np.arange(len(value))
    if isinstance(value, pd.DataFrame):
        rows = table.align(name, pd.Series(places, value.index))
        return value.to_numpy(np.float64, na_value=np.nan)[rows]
    return np.asarray(value, dtype=np.float64)[table.arrange(places)]
