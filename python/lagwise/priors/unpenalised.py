"""Curves in a fixed basis with no penalty: log knots, Almon's polynomial and free lags."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import whole_number
from lagwise.formula.splines import natural_basis
from lagwise.priors.prior import Prior

# Of each standardised coefficient: wide enough to give the maximum likelihood fit, yet proper.
_PRIOR_SD = 100.0
_MOST_DEGREE = 30


def log_knots(lags: Integers, count: int) -> Floats:
    """Interior knots, equally spaced in the log of the lag, as dlnm's `logknots` places them."""
    shares = np.arange(1, count + 1) / (count + 1)
    return np.asarray(lags[0] + np.exp(shares * (1 + np.log(max(len(lags) - 1, 1))) - 1))


def logknots(lags: Integers, lag_knots: int | Sequence[float] | None = None) -> Prior:
    """A natural spline. A fit that lacks `lag_knots` gets their number from `choose_lag_knots`."""
    if lag_knots is None:
        raise ValueError("prior='logknots' needs lag_knots= here: a number, or the knots")
    if isinstance(lag_knots, Real):
        knots = log_knots(lags, whole_number(lag_knots, "lag_knots", 0, limits.LAG_COEFFICIENTS))
    else:
        knots = _given_knots(lag_knots, lags)
    if len(lags) == 1:
        return free(lags)
    return _spanning(natural_basis(lags.astype(float), np.r_[lags[0], knots, lags[-1]]).toarray())


def almon(lags: Integers, degree: int | None = None) -> Prior:
    """A polynomial in the lag, by default cubic."""
    most = min(len(lags) - 1, _MOST_DEGREE)
    degree = whole_number(min(3, most) if degree is None else degree, "degree", 0, most)
    polynomials = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(lags)), degree)
    return _spanning(polynomials.astype(float))


def free(lags: Integers) -> Prior:
    """One unconstrained coefficient for each lag."""
    limits.require_lag_coefficients(len(lags))
    return wide(np.eye(len(lags)))


def _given_knots(given: object, lags: Integers) -> Floats:
    knots = np.asarray(given)
    if knots.ndim != 1 or knots.dtype.kind not in "iuf" or len(knots) > limits.LAG_COEFFICIENTS:
        raise ValueError(f"lag_knots must be a number of knots or a list of lags, not {given!r}")
    if not ((lags[0] < knots) & (knots < lags[-1])).all():
        raise ValueError(
            f"lag_knots must lie strictly between lags {lags[0]} and {lags[-1]}, which are the "
            f"boundary knots, not at {knots.tolist()}"
        )
    return np.unique(knots.astype(float))


def _spanning(functions: Floats) -> Prior:
    """An orthonormal basis, so that the prior depends only on which curves the functions span.
    Several knots between the same two lags add functions that span nothing new."""
    directions, sizes, _ = np.linalg.svd(functions, full_matrices=False)
    return wide(directions[:, sizes > 1e-10 * sizes[0]])


def wide(basis: Floats) -> Prior:
    return Prior(basis, {"kind": "fixed", "size": basis.shape[1], "variance": _PRIOR_SD**2})
