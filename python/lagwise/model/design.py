"""A table's usable rows as numbers, in the user's units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.records import saved
from lagwise.formula.covariates import Covariates
from lagwise.formula.splines import as_days
from lagwise.model.kept_series import KeptSeries
from lagwise.model.recent import Recent
from lagwise.model.unused import UnusedRows
from lagwise.tables.levels import Level
from lagwise.tables.rows import Rows
from lagwise.tables.table import Table
from lagwise.terms.term import Term
from lagwise.terms.windows import Windows

_BY_ROW = (
    "positions keys times groups outcome offset trials weights strata clusters covariates side"
)


@saved(
    "data",
    f"{_BY_ROW} rows is_time_series outcome_name terms windows time_zone group_names events stride "
    "recent unused series",
)
@dataclass(frozen=True)
class Design:
    """Every array has one entry for each used row. Rows are sorted by group and then by time."""

    rows: Rows
    positions: Integers  # in the caller's table
    keys: Integers  # rows of a group are as many steps apart as these differ; groups far more
    is_time_series: bool
    outcome_name: str
    outcome: Floats | None  # None in a design made for prediction
    covariates: Covariates
    side: Covariates | None = None  # from `zero=` or `scale=`
    terms: tuple[Term, ...] = ()  # the sparse ones last
    windows: tuple[Windows, ...] = ()  # one for each term
    offset: Floats | None = None
    trials: Floats | None = None
    weights: Floats | None = None
    strata: Integers | None = None  # numbered from zero
    clusters: Integers | None = None  # of `robust=`, likewise
    stride: int = 1  # the usual number of steps from one outcome to the next
    times: Any = None  # numbers, dates (in UTC if they have a zone), or places in the group
    time_zone: str | None = None
    groups: Integers | None = None  # places in `group_names`
    group_names: tuple[Level, ...] = ()
    events: Mapping[str, float] = field(default_factory=dict)  # by term, with the unusable rows'
    past_ends: Mapping[str, Flags] = field(default_factory=dict)  # by curve of time, in prediction
    recent: Recent | None = None  # for forecasts
    unused: UnusedRows | None = None  # for attributable numbers
    series: KeptSeries | None = None  # of `exposures=`
    labels: Table | None = None  # the caller's index

    @property
    def observed(self) -> Floats:
        assert self.outcome is not None
        return self.outcome

    @cached_property
    def continues(self) -> Flags:
        """Whether each row's outcome is the next after that of the row before, with no gap."""
        gaps = np.diff(self.keys, prepend=self.keys[:1])
        return np.asarray((gaps > 0) & (2 * gaps <= 3 * self.stride) & (not self.repeats_times))

    @cached_property
    def repeats_times(self) -> bool:
        """Within a group, as `exposures=` allows. Then no row is the next after another."""
        return self.series is not None and not np.diff(self.keys).all()

    @property
    def has_dates(self) -> bool:
        return bool(self.times.dtype.kind == "M")

    @cached_property
    def moments(self) -> Floats:
        """The times as numbers. Dates count days from 1970."""
        return as_days(pd.Series(self.times)) if self.has_dates else self.times.astype(float)

    @property
    def local_times(self) -> Any:
        """On the clock of their own zone."""
        if self.time_zone is None:
            return self.times
        local = pd.DatetimeIndex(self.times, tz="UTC").tz_convert(self.time_zone)
        return local.tz_localize(None).to_numpy()

    def windows_of(self, term: Term) -> Windows:
        return self.windows[[each.name for each in self.terms].index(term.name)]

    def with_term(self, term: Term) -> "Design":
        """With it in the place of the term of its name."""
        return replace(self, terms=tuple(each.updated(term) for each in self.terms))

    def row_name(self, position: int) -> str:
        if self.labels is None:
            return f"the row at position {position} (counting from 0)"
        return self.labels.label(position)

    def select(self, rows: Integers, cause: str) -> "Design":
        """These rows, in this order. The others are lost to `cause`."""

        def chosen(values: Any) -> Any:
            if isinstance(values, Covariates):
                return replace(values, matrix=values.matrix[rows])
            return None if values is None else values[rows]

        lost = {**self.rows.lost, cause: self.rows.used - len(rows)}
        parts = {name: chosen(getattr(self, name)) for name in _BY_ROW.split()}
        for name in (each for each in ("strata", "clusters") if parts[each] is not None):
            parts[name] = np.unique(parts[name], return_inverse=True)[1]
        return replace(
            self,
            rows=Rows(len(rows), {why: count for why, count in lost.items() if count}),
            past_ends={name: flags[rows] for name, flags in self.past_ends.items()},
            windows=tuple(each.select(rows) for each in self.windows),
            **parts,
        )
