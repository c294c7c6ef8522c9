"""How the outcome moves over time for reasons of its own. No formula names this term."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers, evenly, spans
from lagwise.base.records import saved
from lagwise.formula.splines import as_days
from lagwise.terms.background_parts import BackgroundPart, Shocks, wide
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.sparse_block import SparseBlock, picked
from lagwise.terms.term import Term
from lagwise.terms.windows import Windows

_TYPICAL_TIMES = 251
_GOLDEN = (np.sqrt(5) - 1) / 2
_MOST_SLOW_TIMES = 8192
_MOST_SHOWN = 20_000


@saved("background", "name text variable parts times is_date time_zone is_placed")
@dataclass(frozen=True)
class Background(Term):
    """In its windows, the series has the distinct times and the levels are the rows' places among
    them. The series is empty where the rows' times cannot be compared with the fitted ones."""

    parts: tuple[BackgroundPart, ...]
    times: Floats  # the distinct fitted ones
    is_date: bool  # then times count days from 1970
    time_zone: str | None
    is_placed: bool  # by `time=`, and not just by the order of the rows
    is_sparse = True

    @property
    def labels(self) -> dict[str, Any]:
        return {f"{self.name}_function": np.arange(sum(part.size for part in self.parts))}

    def windows(self, times: Floats, positions: Integers) -> Windows:
        """For the rows of another table, which are at these positions in it."""
        if self.is_placed:
            return time_windows(times)
        return Windows(np.empty(0), np.zeros_like(positions), 0, levels=positions)

    def functions(self, times: Floats) -> sparse.csr_array:
        return picked(*self.tabulated(times))

    def tabulated(self, times: Floats) -> tuple[sparse.csr_array, Integers]:
        """Its functions as `picked` takes them. A long series repeats each part's few rows."""
        held = times
        if len(self.times) > _MOST_SLOW_TIMES:  # the core's work grows with the distinct rows
            grid = self.times[evenly(len(self.times), _MOST_SLOW_TIMES)]
            before = grid[np.searchsorted(grid, times, "right") - 1]
            held = np.where((grid[0] <= times) & (times <= grid[-1]), before, times)
        held, slow = np.unique(held, return_inverse=True)
        found = [(p.functions(held), slow) if p.is_slow else p.tabulated(times) for p in self.parts]
        tables, places = zip(*found, strict=True)
        firsts = np.cumsum([0, *(table.shape[0] for table in tables[:-1])])
        return sparse.csr_array(sparse.block_diag(tables)), np.column_stack(places) + firsts

    def spans(self) -> list[tuple[BackgroundPart, slice]]:
        return [*zip(self.parts, spans(part.size for part in self.parts), strict=True)]

    def row_functions(self, windows: Windows) -> sparse.csr_array:
        return self.functions(windows.series)[np.asarray(windows.levels)]

    def block(self, windows: Windows, covariates: ScaledCovariates) -> SparseBlock:
        table, picks = self.tabulated(windows.series)
        own, picks = sparse.eye_array(table.shape[1]).tocsc(), picks[np.asarray(windows.levels)]
        parts = tuple(
            part.prior(own[:, span], table[:, span][rows].mean(axis=0))
            for (part, span), rows in zip(self.spans(), picks.T, strict=True)
        )
        priors = tuple(
            prior(len([*each])) for prior, each in groupby(p.variances for p in self.parts)
        )
        learned = tuple(k for k, part in enumerate(self.parts) if part.variances is not wide)
        block = SparseBlock(self.name, self.labels, table, parts, priors)
        return replace(block, is_latent=True, learned=learned, picks=picks)

    @property
    def independent_levels(self) -> slice | None:
        return next((span for part, span in self.spans() if isinstance(part, Shocks)), None)

    def effects(
        self, windows: Windows, draws: Floats, posterior: xr.Dataset
    ) -> Callable[[slice], Floats]:
        by_column, places = np.ascontiguousarray(draws.T), np.asarray(windows.levels)
        if not windows.series.size:
            return self._at_unknown_times(by_column, places)
        times, (table, picks) = windows.series, self.tabulated(windows.series)
        unseen = [part.unseen(times, self.times) for part in self.parts]
        scales = self.scales(posterior) if np.any(unseen) else {}
        noise = np.random.default_rng(0).standard_normal((len(self.parts), len(draws)))

        def of_rows(rows: slice) -> Floats:
            values: Floats = picked(table, picks[own := places[rows]]) @ by_column
            for k in (k for k in scales if unseen[k][own].any()):
                # Times that are further apart than its memory take the noise of other draws.
                turns = np.floor(times[own] / self.parts[k].memory) * _GOLDEN % 1 * len(draws)
                others = (turns.astype(np.int64)[:, None] + np.arange(len(draws))) % len(draws)
                values += unseen[k][own, None] * scales[k] * noise[k, others]
            return values

        return of_rows

    def scales(self, posterior: xr.Dataset) -> dict[int, Floats]:
        """The draws of those that were learned, by the places of their parts."""
        return {
            int(place): each.values[..., column].ravel()
            for each in posterior.filter_by_attrs(of=self.name).values()
            for column, place in enumerate(each[each.dims[-1]].values)
        }

    def _at_unknown_times(self, by_column: Floats, places: Any) -> Callable[[slice], Floats]:
        """Each row has the value of another fitted time in each draw."""
        times = np.random.default_rng(0).permutation(self.times)[:_TYPICAL_TIMES]
        values, draws = self.functions(times) @ by_column, np.arange(by_column.shape[1])
        return lambda rows: values[(places[rows, None] + draws) % len(times), draws]

    def is_outside(self, windows: Windows) -> Flags:
        return np.zeros(len(windows.starts), bool)

    def weights(self, at: Any) -> tuple["pd.Index[Any]", sparse.csr_array]:
        times = self.times[evenly(len(self.times), _MOST_SHOWN)]
        if at is not None:
            given = pd.Index(at if pd.api.types.is_list_like(at) else [at])
            times = np.array([self._as_number(each) for each in given])
            for each in given[~((self.times[0] <= times) & (times <= self.times[-1]))]:
                first, last = self._index(self.times[[0, -1]])
                raise ValueError(f"the background runs from {first} to {last}, not to {each}")
        return self._index(times), self.functions(times)

    def _index(self, times: Floats) -> "pd.Index[Any]":
        if not self.is_date:
            return pd.Index(times if (times % 1).any() else times.astype(int), name=self.variable)
        dates = pd.to_datetime(times, unit="D", utc=True).round("ms")
        return dates.tz_convert(self.time_zone).rename(self.variable)

    def _as_number(self, given: Any) -> float:
        if isinstance(given, Real) == self.is_date:
            kind = "dates" if self.is_date else "numbers"
            raise ValueError(f"the background's times are {kind}, not such as {given!r}")
        if not self.is_date:
            return float(given)
        date = given.start_time if isinstance(given, pd.Period) else pd.Timestamp(given)
        return float(as_days(pd.Series([date if date.tz else date.tz_localize(self.time_zone)]))[0])

    def prior_in_words(self) -> str:
        parts = "; ".join(part.in_words() for part in self.parts)
        return f"A background of normal terms with learned variances followed time: {parts}."


def time_windows(times: Floats) -> Windows:
    distinct, places = np.unique(times, return_inverse=True)
    return Windows(distinct, np.zeros_like(places), 0, levels=places)
