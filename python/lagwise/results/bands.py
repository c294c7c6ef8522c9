"""Intervals that hold at all lags at once."""

import numpy as np
from scipy.special import ndtri

from lagwise.base.arrays import Floats
from lagwise.results.intervals import tail_shares


def simultaneous_band(draws: Floats, level: float) -> tuple[Floats, Floats]:
    """Equal-tailed intervals, all at the level that has this share of whole draws inside.

    A multiple of the sd would not do: the long tails of lags that are shrunk to zero would set it.
    """
    tail, count = tail_shares(level)[0], len(draws)
    ordered, ranks = np.sort(draws, axis=0), draws.argsort(axis=0).argsort(axis=0)
    depths = np.minimum(ranks, count - 1 - ranks)[:, ordered[-1] > ordered[0]]
    depth = int(np.quantile(depths.min(axis=1, initial=count // 2), 2 * tail, method="lower"))
    lower, upper = ordered[depth], ordered[-1 - depth]
    if depth:
        return lower, upper
    # Too few draws lie that far out, so normal tails that share the allowed error must agree.
    means, reach = draws.mean(axis=0), -ndtri(tail / draws.shape[1]) * draws.std(axis=0)
    return np.minimum(lower, means - reach), np.maximum(upper, means + reach)


def clear_signs(draws: Floats, level: float) -> Floats:
    """Each column's sign, or 0 where the band includes zero."""
    lower, upper = simultaneous_band(draws, level)
    return np.asarray(1.0 * (lower > 0) - (upper < 0))
