"""The larger units, such as countries, that the sites lie in."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from lagwise.base.arrays import Integers
from lagwise.base.errors import DataError
from lagwise.base.records import saved
from lagwise.pooling.names import listed, text
from lagwise.tables.levels import Level, as_levels


@saved("nesting", "column names places")
@dataclass(frozen=True, eq=False)
class Nesting:
    column: str
    names: tuple[str, ...]
    places: Integers  # each site's among the names

    def place(self, name: object) -> int:
        if text(name) not in self.names:
            raise ValueError(f"{self.column} must be one of {listed(self.names)}, not {name!r}")
        return self.names.index(text(name))


def read_nesting(frame: pd.DataFrame | None, levels: object, sites: Sequence[Level]) -> Nesting:
    """`frame` has a row for each site, in their order."""
    if not isinstance(levels, str):
        raise ValueError(f"levels must be the name of one column, not {levels!r}")
    if frame is None or levels not in frame:
        has = "" if frame is None else f"; it has {listed(frame.columns) or 'no other'}"
        raise DataError(
            f"levels={levels!r} must be a column of the predictors, a table with a row for each "
            f"site{has}"
        )
    if (is_missing := frame[levels].isna()).any():
        raise DataError(f"the site {sites[int(is_missing.argmax())]!r} has no {levels!r}")
    found = as_levels(frame[levels]).remove_unused_categories()
    if len(found.categories) in (1, len(sites)):
        how = "is the same" if len(found.categories) == 1 else "differs"
        raise DataError(
            f"{levels!r} {how} at every site, so its variation cannot be told from the sites'"
        )
    return Nesting(levels, tuple(map(text, found.categories)), found.codes.astype(int))
