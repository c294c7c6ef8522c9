"""The default prior: a curve built from bends, each with its own variance."""

import numpy as np

from lagwise.arrays import Floats, Integers
from lagwise.priors.lag_prior import LagPrior

_MOST_KNOTS = 64
_PERSISTENCE = 0.9  # of the slope from one lag to the next


def knot_places(count: int) -> Integers:
    """One knot at each of the first lags, then ever wider steps up to the last."""
    if count <= _MOST_KNOTS:
        return np.arange(count)
    close = _MOST_KNOTS // 2
    far = np.round(np.geomspace(close, count - 1, _MOST_KNOTS - close)).astype(np.int64)
    return np.append(np.arange(close), np.maximum(far, np.arange(close, _MOST_KNOTS)))


def bend_basis(size: int) -> Floats:
    """Column k is the curve that a unit bend at k makes. It is zero beyond k."""
    distance = np.arange(size) - np.arange(size)[:, None]
    sums = (1 - _PERSISTENCE ** np.maximum(distance + 1, 0)) / (1 - _PERSISTENCE)
    return np.asarray(np.sqrt(1 - _PERSISTENCE) * sums)


def adaptive(lags: Integers) -> LagPrior:
    knots = lags[knot_places(len(lags))]
    basis = np.column_stack([np.interp(lags, knots, bend) for bend in bend_basis(len(knots)).T])
    reported = {"level": 0, "zeta": 1, "drift": 2}
    core = {"kind": "adaptive", "size": len(knots)}
    return LagPrior(basis, core, len(knots) + 2, reported, knots.astype(float))
