"""Categories as plain values, which mean the same in any dtype and after saving."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lagwise.design.table import Table

Level = str | int | float | bool


def _plain(value: object) -> Level:
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, Level) else str(value)


def as_levels(values: Any) -> "pd.Categorical[Any]":
    """The levels that occur: sorted, unless the values are already categorical."""
    codes, levels = pd.factorize(pd.Series(values, copy=False), sort=True)
    return pd.Categorical.from_codes(codes, pd.Index([_plain(level) for level in levels]))


def known_levels(
    table: Table, name: str, values: Any, levels: Sequence[Level]
) -> "pd.Categorical[Any]":
    """The values as members of `levels`. Any other value is refused."""
    found, known = as_levels(values), pd.Index(levels)
    codes = np.append(known.get_indexer(found.categories), -1)[found.codes]
    table.require(name, (codes >= 0) | (found.codes < 0), values, "the fit did not see that level")
    return pd.Categorical.from_codes(codes, known)
