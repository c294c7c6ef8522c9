"""Whether the exposures trend or cycle, and so could be mistaken for a background that does.

The outcome has no say in this, so a prior may depend on it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import legendre

from lagwise.base.arrays import Floats
from lagwise.model.design import Design
from lagwise.terms.lags import LagTerm
from lagwise.terms.windows import Windows

TRENDING_SHARE = 0.1  # of a variable's variance
_USUAL_PERIODS = (4.0, 7.0, 12.0, 24.0, 52.1775, 365.2425)  # in steps
_NEIGHBOURS = np.r_[-8:-1, 2:9]  # frequencies, in cycles over the whole series
_MOST_COLUMNS = 12  # of a factor
_ENOUGH_TIMES = 50_000
_CLEAR_PEAK = 12  # times their mean power, which noise reaches once in 5,000 series


def _exposures(design: Design) -> Iterator[Floats]:
    """Without a lag term, any smooth or covariate may be the one in question."""
    terms = [term for term in design.terms if isinstance(term, LagTerm)]
    for windows in map(design.windows_of, terms) if terms else design.windows:
        if windows.width:
            yield windows.series[windows.starts]
    for block, span in design.covariates.spans() if not terms else ():
        if block.kind in ("numbers", "indicators"):
            yield from design.covariates.matrix[:, span][:, :_MOST_COLUMNS].toarray().T


class ExposuresInTime:
    def __init__(self, design: Design, times: Windows) -> None:
        places, groups = np.asarray(times.levels), design.groups
        groups = np.zeros_like(places) if groups is None else groups
        self._times, self._counts = times.series - times.series[0], np.bincount(places)
        self._sums = []  # at each time, of each exposure within groups and with a unit norm
        for values in _exposures(design):
            if np.ptp(values):
                values = values / np.ptp(values)
                values -= (np.bincount(groups, values) / np.bincount(groups).clip(1))[groups]
                self._sums.append(np.bincount(places, values) / (np.linalg.norm(values) or 1))

    def may_trend(self) -> bool:
        """Whether a quartic in time explains much of one."""
        curves = legendre.legvander(2 * self._times / self._times[-1] - 1, 4)
        inverse = np.linalg.pinv(curves.T * self._counts @ curves)
        shares = [(sums @ curves) @ inverse @ (sums @ curves) for sums in self._sums]
        return bool(max(shares, default=0) > TRENDING_SHARE)

    def follow(self, period: float) -> bool:
        """Whether a wave of this period explains much of one."""
        wave = np.exp(2j * np.pi * self._times / period)
        shares = [2 * abs(sums @ wave) ** 2 / self._counts.sum() for sums in self._sums]
        return bool(max(shares, default=0) > TRENDING_SHARE)

    def cycles(self, step: float) -> Iterator[tuple[str, float]]:
        """Among the usual ones, for times that have no calendar. `step` is in their unit."""
        times = self._times[:_ENOUGH_TIMES]
        turn, sums = -2j * np.pi * times, np.reshape(self._sums, (-1, len(self._times)))
        shifts, sums = np.exp(np.outer(turn / times[-1], _NEIGHBOURS)), sums[:, : len(times)]
        for period in _USUAL_PERIODS:
            waves = sums * np.exp(turn / (period * step))
            around = np.mean(np.abs(waves @ shifts) ** 2, axis=1)
            if (np.abs(waves.sum(axis=1)) ** 2 > _CLEAR_PEAK * around).any():
                yield f"a cycle of {period:.4g} steps", period * step
