"""What a cell looks like, before its column is read."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags
from lagwise.files.grid import TEXT
from lagwise.files.values import FOOTNOTE_MARKS, MISSING_NUMBERS

EDGE_ROWS = 500  # enough to show what a table's rows are like
NUMBER_OR_DATE = rf"[-+−(]?[.,]?\d[\d\s.,:/+\-TZeEQ)%]*{FOOTNOTE_MARKS}*"  # noqa: RUF001


def _by_cell(cells: pd.DataFrame, test: Callable[["pd.Series[str]"], Any]) -> Flags:
    """In one call, however many columns there are."""
    flat = pd.concat([column for _, column in cells.items()], ignore_index=True).astype(TEXT)
    return np.asarray(test(flat), bool).reshape(cells.shape[::-1]).T


def matches(cells: pd.DataFrame, pattern: str) -> Flags:
    return _by_cell(cells, lambda text: text.str.fullmatch(pattern))


def are_numbers(cells: pd.DataFrame) -> Flags:
    """Or dates."""
    return matches(cells, NUMBER_OR_DATE)


def are_words(cells: pd.DataFrame) -> Flags:
    """Neither numbers nor missing."""
    is_missing = _by_cell(cells, lambda text: text.str.lower().isin(MISSING_NUMBERS))
    return np.asarray(~(is_missing | are_numbers(cells)))


def numeric_columns(rows: pd.DataFrame) -> Flags:
    """Judged by the rows that have some number."""
    numbers = are_numbers(rows)
    return np.asarray(2 * numbers.sum(axis=0) > numbers.any(axis=1).sum())


def mention(rows: pd.DataFrame, kind: str) -> None:
    """That these were left out."""
    if len(rows):
        text = " ".join(filter(None, rows.iloc[0]))[:60]
        more = f", and {len(rows) - 1:,} more after it" * (len(rows) > 1)
        message = f"{rows.index.name} {rows.index[0]} was left out as {kind}: {text!r}{more}"
        warnings.warn(message, stacklevel=5)
