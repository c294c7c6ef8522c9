"""Categories as plain values, which mean the same in any dtype and after saving."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.tables.keys import Level as Level
from lagwise.tables.keys import plain_level
from lagwise.tables.table import Table


@dataclass(frozen=True)
class Categories:
    """The value of `C(...)`. `contrasts` is formulaic's; None compares with the first level."""

    values: "pd.Series[Any]"
    contrasts: Any = None


def _categorical(codes: Any, levels: Sequence[Level]) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(codes, pd.Index(list(levels), dtype=object))


def as_levels(values: Any) -> "pd.Categorical[Any]":
    """The levels that occur: sorted, unless the values are already categorical."""
    codes, found = pd.factorize(pd.Series(values, copy=False), sort=True)
    levels = [plain_level(level) for level in found.tolist()]
    if len(spelt := {str(level): level for level in levels}) < len(levels):  # such as 1 and "1"
        places = {text: place for place, text in enumerate(spelt)}
        codes = np.array([*(places[str(level)] for level in levels), -1])[codes]
    return _categorical(codes, list(spelt.values()))


def known_levels(
    table: Table,
    name: str,
    values: Any,
    levels: Sequence[Level],
    cause: str = "the fit did not see that level",
) -> "pd.Categorical[Any]":
    """The values as members of `levels`. Any other value is refused."""
    found, levels = as_levels(values), [plain_level(level) for level in levels]
    places = {key: place for place, level in enumerate(levels) for key in (level, str(level))}
    known = [places.get(level, places.get(str(level), -1)) for level in found.categories]
    codes = np.array([*known, -1])[found.codes]
    table.require(name, (codes >= 0) | (found.codes < 0), values, cause)
    return _categorical(codes, levels)
