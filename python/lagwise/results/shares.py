"""Sums of events times their attributable share, 1 - exp(-h), where h is a log relative risk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers, evenly, slices
from lagwise.results.counted_rows import CountedRows
from lagwise.results.own_curves import OwnCurves
from lagwise.results.surfaces import Surface
from lagwise.terms.windows import Windows

_NODES = 800  # of each of two kinds
_BLOCK = 1 << 17  # numbers, which stay in the cache


@dataclass(frozen=True)
class Shares:
    surface: Surface
    posterior: xr.Dataset
    references: Floats  # one for each draw
    between: tuple[float, float] | None
    is_forward: bool
    own: OwnCurves

    def summed(self, rows: CountedRows, weights: sparse.csr_array) -> Floats:
        """From (rows of the windows, sums) to (sums, parts, draws). The parts are the total, below
        and above, or else the one range `between`."""
        if not self.is_forward:
            return self._backward(rows, rows.windows, weights)
        if not self.own.variations:
            return self._forward(rows.windows, weights)
        # The share is no function of one number, so each lag's exposure is taken in turn.
        width = min(rows.windows.width, int(self.surface.term.counted.sum()))
        lags = (
            replace(rows.windows, starts=rows.windows.starts + k, width=1) for k in range(width)
        )
        return reduce(np.add, (self._backward(rows, each, weights) / width for each in lags))

    def _backward(
        self, counted: CountedRows, windows: Windows, weights: sparse.csr_array
    ) -> Floats:
        """From each row's past exposures. A row is skipped for a range that it does not see."""
        sums, values = self._empty(weights), self.surface.basis(windows.series)
        has_events, risks = weights.sum(axis=1) > 0, counted.risks
        for reference, draws in self._by_reference():
            ranges = self.ranges(windows.series, reference)
            changes = values - self.surface.basis(np.array([reference]))
            logs = [
                self._log_risks(counted, replace(windows, series=changes * each[:, None]), draws)
                for each in ranges
            ]
            seen = [_sees(windows, each) for each in ranges]
            found = np.zeros((*sums.shape[:2], len(draws)))
            width = max(len(draws), self.surface.draws[0].size)
            for pattern in [*product([False, True], repeat=len(ranges))][1:]:
                rows = np.flatnonzero(has_events & (np.transpose(seen) == pattern).all(axis=1))
                for block in (rows[each] for each in slices(len(rows), width, _BLOCK)):
                    ratios = {k: np.exp(logs[k](block)) for k in np.flatnonzero(pattern).tolist()}
                    self._add(found, weights[block].T, ratios, risks, block)
            sums[..., draws] = found
        return sums

    def _log_risks(
        self, counted: CountedRows, changes: Windows, draws: Integers
    ) -> Callable[[Any], Floats]:
        """From rows to the log of the reference's risk over theirs, (rows, draws). `changes` has
        the exposure's functions less those of the reference, so the term must not apply its own.
        Forward, its one exposure has the effect of all the lags."""
        term, is_counted = self.surface.term, self.surface.term.counted.astype(np.float64)
        lags = -(is_counted[:, None] if self.is_forward else np.diag(is_counted))
        curves = (self.surface.draws[draws] @ lags).reshape(len(draws), -1)
        common = replace(term, basis=None).effects(changes, curves, self.posterior)
        own = [*self.own.effects(counted, changes, draws, lags)]
        return lambda rows: sum((each(rows) for each in own), common(rows))

    def _add(
        self, sums: Floats, weights: Any, ratios: dict[int, Floats], risks: Any, rows: Integers
    ) -> None:
        def summed(ratio: Floats) -> Any:
            shares = 1 - ratio
            if risks is not None:  # from a ratio of odds to a ratio of risks
                shares *= (1 - risks[rows, None]) / (1 - risks[rows, None] * shares)
            return weights @ shares

        has_total = self.between is None
        for part, ratio in ratios.items():
            sums[:, part + has_total] += (last := summed(ratio))
        if has_total:
            sums[:, 0] += last if len(ratios) == 1 else summed(ratios[0] * ratios[1])

    def _forward(self, windows: Windows, weights: sparse.csr_array) -> Floats:
        """Each exposure's effect over all lags, on the mean events of the rows that see it.

        The share is then a function of one number, so the weights are moved onto a grid of
        exposures, and the cost in draws does not grow with the rows.
        """
        series, sums = windows.series, self._empty(weights)
        width = min(windows.width, int(self.surface.term.counted.sum()))
        nodes = _nodes(windows.seen(), np.r_[np.unique(self.references), self.between or ()])
        onto = _interpolation(series, nodes)
        if self.between is not None:
            onto = sparse.diags_array(self.ranges(series, np.nan)[0] * 1.0) @ onto
        by_sum = weights.T.tocsr() / width
        on_nodes = sum(by_sum @ onto[windows.starts + lag] for lag in range(width)).toarray()  # type: ignore[union-attr]
        values = self.surface.basis(nodes)
        for reference, draws in self._by_reference():
            split = int(np.searchsorted(nodes, reference))
            changes = values - self.surface.basis(np.array([reference]))
            shares = 1 - np.exp(changes @ -self.surface.totals[draws].T)
            below, above = (
                on_nodes[:, :split] @ shares[:split],
                on_nodes[:, split:] @ shares[split:],
            )
            parts = np.stack([below + above, below, above], axis=1)
            sums[..., draws] = parts[:, : sums.shape[1]]
        return sums

    def _empty(self, weights: sparse.csr_array) -> Floats:
        return np.zeros((weights.shape[1], 1 if self.between else 3, len(self.references)))

    def _by_reference(self) -> Iterator[tuple[float, Integers]]:
        for reference in np.unique(self.references):
            yield reference, np.flatnonzero(self.references == reference)

    def ranges(self, exposures: Floats, reference: float) -> list[Flags]:
        if self.between is None:
            return [exposures < reference, exposures > reference]
        return [(self.between[0] <= exposures) & (exposures <= self.between[1])]


def _sees(windows: Windows, flags: Flags) -> Flags:
    before = np.append(0, np.cumsum(flags))
    return np.asarray(before[windows.starts + windows.width] > before[windows.starts])


def _nodes(exposures: Floats, corners: Floats) -> Floats:
    """The distinct exposures if they are few. Otherwise even in rank, and also in value."""
    distinct = np.unique(exposures)
    if len(distinct) > 2 * _NODES:
        spaced = np.linspace(distinct[0], distinct[-1], _NODES)
        distinct = np.r_[distinct[evenly(len(distinct), _NODES)], spaced]
    corners = corners[np.isfinite(corners)]
    return np.unique(np.r_[distinct, corners, np.nextafter(distinct.max(), np.inf)])


def _interpolation(exposures: Floats, nodes: Floats) -> sparse.csr_array:
    """(exposures, nodes), linear between the two nearest."""
    left = np.clip(np.searchsorted(nodes, exposures, side="right") - 1, 0, len(nodes) - 2)
    along = (np.clip(exposures, nodes[0], nodes[-1]) - nodes[left]) / np.diff(nodes)[left]
    entries = np.c_[1 - along, along].ravel(), np.c_[left, left + 1].ravel()
    return sparse.csr_array((*entries, 2 * np.arange(len(left) + 1)), (len(left), len(nodes)))
