"""The default prior: a curve that learns how smooth it is and where it bends.

cpp/priors/adaptive.hpp has the distribution for a series, and gated.hpp for a history. This file
lays their coefficients along the lags.
"""

from collections.abc import Sequence

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Floats, Integers
from lagwise.priors.prior import Prior, side_by_side

_MOST_KNOTS = 63  # on each side of lag 0
_MOST_SPARSE_KNOTS = 23


def default_knots(lags: Integers, most: int = _MOST_KNOTS, is_history: bool = False) -> Integers:
    """The lags at which the curve may bend. A history's are the same from either end."""
    if not is_history or len(lags) <= most:
        return _thinned(sides(lags), most)
    half = np.round(np.linspace(0, len(lags) - 1, most - 1)[: most // 2]).astype(np.int64)
    return np.union1d(lags[half], lags[::-1][half])


def sparse_knots(lags: Integers) -> Integers:
    """For a surface, whose cost is the cube of several curves' knots: the first four lags, then
    every other one."""
    fewer = [np.append(side[:3], side[3::2]) for side in sides(lags)]
    return _thinned(fewer, _MOST_SPARSE_KNOTS)


def _thinned(runs: list[Integers], most: int) -> Integers:
    return np.sort(np.concatenate([side[_widening(len(side), most)] for side in runs]))


def sides(lags: Integers) -> list[Integers]:
    """The lags and the leads, each running away from lag 0."""
    return [side for side in (lags[lags >= 0], lags[lags < 0][::-1]) if side.size]


def _widening(count: int, most: int) -> Integers:
    """Places among `count` lags: one at each of the first, then ever wider steps up to the last."""
    if count <= most:
        return np.arange(count)
    close = most // 2
    far = np.round(np.geomspace(close, count - 1, most - close)).astype(np.int64)
    return np.append(np.arange(close), np.maximum(far, np.arange(close, most)))


def hats(lags: Integers, knots: Integers) -> Floats:
    """(lags, knots): the curve that joins its values at the knots by straight lines."""
    return np.column_stack([np.interp(lags, knots, values) for values in np.eye(len(knots))])


def adaptive(
    lags: Integers, lag_knots: Sequence[int] | None = None, *, is_history: bool = False
) -> Prior:
    """`lag_knots` are the lags at which the curve may bend, besides the first and the last.

    Leads get a curve of their own, so that an effect at lag 0 cannot leak into the placebo test.
    """
    given = (
        default_knots(lags, is_history=is_history) if lag_knots is None else np.asarray(lag_knots)
    )
    if given.ndim != 1 or not np.isin(given, lags).all():
        raise ValueError(f"lag_knots must list lags from {lags[0]} to {lags[-1]}, not {lag_knots}")
    limits.require_lag_coefficients(len(np.unique(given)))
    kind = "gated" if is_history else "adaptive"
    return side_by_side([_outwards(kind, lags, side, given) for side in sides(lags)])


def _outwards(kind: str, lags: Integers, side: Integers, given: Integers) -> Prior:
    """The prior on the lags of `side`, which run away from lag 0."""
    knots = np.union1d([0, len(side) - 1], np.flatnonzero(np.isin(side, given)))
    slow = np.full(len(side), 1 / len(side))
    basis = np.zeros((len(lags), len(knots) + 1))
    basis[side - lags[0]] = np.column_stack([hats(np.arange(len(side)), knots), slow])
    places = np.append(side[knots], np.nan)
    places[max(len(knots) - 3, 1) :] = np.nan  # the last three start the curve, and do not bend it
    return Prior(basis, {"kind": kind, "knots": len(knots)}, places)
