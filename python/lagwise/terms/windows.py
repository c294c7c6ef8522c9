"""What each row sees of a term's variable."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.records import saved

_BY_ROW = ("starts", "active", "levels", "modifier", "elapsed", "keys")


@saved("windows", "series starts width active positions levels modifier elapsed keys")
@dataclass(frozen=True)
class Windows:
    """Row t sees series[starts[t] : starts[t] + width], longest lag first, in the user's units.

    Entries that no row sees are zero. Rows outside `active` belong to another subgroup.
    """

    series: Floats
    starts: Integers
    width: int
    active: Flags | None = None
    positions: Integers | None = None  # of the entries in the caller's table, or -1
    levels: Integers | None = None  # each row's, for a term with coefficients by level
    modifier: Floats | None = None  # each row's, for a curve that changes with it
    elapsed: Integers | None = None  # each row's steps since its series began, with `before=`
    keys: Integers | None = None  # each row's on the calendar of `exposures=`, if it is from there

    def histories(self, rows: slice = slice(None)) -> Floats:
        """The series at each lag, shortest first along the last axis, for each of `rows`."""
        if len(self.series) < self.width:  # then no row is usable
            return np.empty((0, *self.series.shape[1:], self.width))
        return sliding_window_view(self.series, self.width, axis=0)[self.starts[rows], ..., ::-1]

    def effect(self, rows: slice, curves: Floats) -> Floats:
        """(rows, draws). `curves` has a column for each draw, and if the series has several
        columns, their curves one below another."""
        effects: Floats = self.histories(rows).reshape(-1, len(curves)) @ curves
        return effects if self.active is None else effects * self.active[rows, None]

    def select(self, rows: Integers) -> "Windows":
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        return replace(self, **{k: each[rows] for k, each in by_row.items() if each is not None})

    def seen(self) -> Floats:
        """The values that some row of the term sees, each once."""
        starts = self.starts if self.active is None else self.starts[self.active]
        return self.series[covered(starts, self.width, len(self.series))]


def covered(starts: Integers, width: int, size: int) -> Flags:
    """Which entries of a series lie in some window."""
    opened = np.zeros(size + width, dtype=np.int32)
    opened[starts + width] = 1
    np.cumsum(opened, out=opened)
    return opened[width:] > opened[:-width]
