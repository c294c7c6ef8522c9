"""Ratios on a log scale, where halving and doubling are equally far from 1."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.ticker import Locator, MaxNLocator, NullLocator, StrMethodFormatter

from lagwise.results.posterior import Posterior

LARGEST_RATIO = 1e100  # an axis that reached further would overflow in its margins
_MOST_TICKS = 7
_NEARLY_LINEAR = 5  # the largest ratio shown over the smallest


class _RoundRatios(Locator):
    """Matplotlib's own would leave an axis from 0.98 to 1.03 with one tick."""

    def __call__(self) -> Any:
        assert self.axis is not None
        return self.tick_values(*sorted(self.axis.get_view_interval()))

    def tick_values(self, vmin: float, vmax: float) -> Any:
        steps = [1, 2, 5, 10]
        if vmax < _NEARLY_LINEAR * vmin:
            ticks = np.asarray(MaxNLocator(_MOST_TICKS, steps=steps).tick_values(vmin, vmax))
            return ticks[ticks > 0]
        low, high = np.log10([vmin, vmax])
        for digits in ([1, 2, 3, 5], [1, 2, 5], [1, 3]):
            ticks = np.outer(10 ** np.arange(np.floor(low), high + 1), digits).ravel()
            if len(ticks := ticks[(vmin <= ticks) & (ticks <= vmax)]) <= _MOST_TICKS:
                return ticks
        powers = MaxNLocator(_MOST_TICKS, steps=steps, integer=True).tick_values(low, high)
        return 10.0 ** np.asarray(powers)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        """A curve that is 1 throughout still needs an axis."""
        low, high = sorted((v0, v1))
        return (low, high) if 0 < low < high < np.inf else (0.5, 2)


def label_ratios(axis: Axis) -> None:
    """For an axis with a log scale: plain round numbers, and no powers of ten where they fit."""
    axis.set_major_locator(_RoundRatios())
    axis.set_major_formatter(StrMethodFormatter("{x:,.9g}"))
    axis.set_minor_locator(NullLocator())


def drawable(table: pd.DataFrame, ratio: bool) -> pd.DataFrame:
    """A log axis has no place for a ratio that has overflowed, or underflowed to zero."""
    estimates = table[["mean", "lower", "upper"]]
    return estimates.clip(1 / LARGEST_RATIO, LARGEST_RATIO) if ratio else estimates


def measure_name(fit: Posterior, ratio: bool) -> str:
    return fit.family.ratio_name if ratio else "Effect"
