"""Lag terms: what `dl(...)` asks for, and the windows of exposure that each row sees."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import whole_number
from lagwise.terms.exposure_basis import ExposureBasis


@dataclass(frozen=True)
class LagRequest:
    """The value of `dl(...)` in a formula."""

    exposure: Any
    max_lag: int | None
    min_lag: int
    prior: str
    shape: str
    by: Any
    name: str | None
    options: dict[str, Any]

    @staticmethod
    def of(
        x: Any,
        max_lag: int | None = None,
        min_lag: int = 0,
        prior: str = "adaptive",
        shape: str = "linear",
        by: Any = None,
        name: str | None = None,
        **options: Any,
    ) -> "LagRequest":
        min_lag = whole_number(min_lag, "min_lag", -limits.LAG, limits.LAG)
        if max_lag is not None:
            max_lag = whole_number(max_lag, "max_lag", min_lag, limits.LAG)
        if not isinstance(name, str | None):
            raise ValueError(f"name must be text, not {type(name).__name__}")
        return LagRequest(x, max_lag, min_lag, prior, shape, by, name, options)


@dataclass(frozen=True)
class LagTerm:
    """One curve or surface of the model."""

    name: str
    exposure: str  # the name that the subgroups of a `by=` term share
    min_lag: int
    max_lag: int
    prior: str
    shape: str
    options: Mapping[str, Any]
    subgroup: str | None = None
    basis: ExposureBasis | None = None  # of a non-linear term

    @property
    def lags(self) -> Integers:
        return np.arange(self.min_lag, self.max_lag + 1)

    @property
    def counted(self) -> Flags:
        """The lags of the total. Leads are a placebo test, unless there is nothing else."""
        return (self.lags >= 0) | (self.max_lag < 0)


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
