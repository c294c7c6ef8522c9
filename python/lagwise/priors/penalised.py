"""Models M1 to M4 of Rushworth (2018): cubic B-splines whose coefficients b are N(0, Q^-1).

D takes first differences, and e is the last unit vector. Each prior rotates the splines to
coordinates d in which Q is diagonal.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import whole_number
from lagwise.priors.prior import Prior

Pair = tuple[float, float]

_WIDE_NORMAL = (10.0, 10.0)  # the mean and standard deviation of a log precision
_INVERSE_GAMMA = (1.0, 0.5)  # the shape and scale of a variance
_LARGEST_LOG = 50


@dataclass(frozen=True, kw_only=True)
class SplinePrior(Prior):
    """Also holds the splines as published, which the Gibbs sampler uses."""

    splines: Floats


def bsplines(lags: Integers, df: int | None) -> tuple[Floats, Floats]:
    """Evenly spaced cubic B-splines, by default two for every three lags, and where each peaks."""
    from scipy.interpolate import BSpline

    if len(lags) < 2:
        raise ValueError("a penalised spline needs at least two lags; for one, use prior='free'")
    default = max(4, round(2 * len(lags) / 3))
    size = whole_number(default if df is None else df, "df", 4, limits.LAG_COEFFICIENTS)
    knots = lags[0] + (len(lags) - 1) * np.arange(-3, size + 1) / (size - 3)
    return BSpline.design_matrix(lags.astype(float), knots, 3).toarray(), knots[2:-2]


def pspline(
    lags: Integers,
    df: int | None = None,
    log_lambda: Pair = _WIDE_NORMAL,
    log_rho: Pair = _WIDE_NORMAL,
    sigma_squared: Pair = _INVERSE_GAMMA,
) -> Prior:
    """M1: Q = lambda D'D + rho e e'."""
    given = _checked(log_lambda=log_lambda, log_rho=log_rho, sigma_squared=sigma_squared)
    splines, peaks = bsplines(lags, df)
    is_last = peaks == peaks[-1]
    core = _penalty_sum(given, log_lambda=~is_last, log_rho=is_last)
    return _in_differences(splines, peaks, core)


def muggeo(
    lags: Integers,
    df: int | None = None,
    log_lambda: Pair = _WIDE_NORMAL,
    sigma_squared: Pair = _INVERSE_GAMMA,
) -> Prior:
    """M2: Q = lambda diag(1, ..., K)."""
    given = _checked(log_lambda=log_lambda, sigma_squared=sigma_squared)
    splines, peaks = bsplines(lags, df)
    core = _penalty_sum(given, log_lambda=np.arange(1, len(peaks) + 1))
    return SplinePrior(splines, core, splines=splines)


def rushworth(
    lags: Integers,
    df: int | None = None,
    log_lambda: Pair = _WIDE_NORMAL,
    log_rho: Pair = _WIDE_NORMAL,
    zeta_squared: Pair = _INVERSE_GAMMA,
    sigma_squared: Pair = _INVERSE_GAMMA,
) -> Prior:
    """M3: Q = D' diag(exp(tau)) D + rho e e', where tau is a random walk with mean log lambda."""
    given = _checked(
        log_lambda=log_lambda,
        log_rho=log_rho,
        zeta_squared=zeta_squared,
        sigma_squared=sigma_squared,
    )
    splines, peaks = bsplines(lags, df)
    core = {"kind": "rushworth", "size": len(peaks), **given}
    return _in_differences(splines, peaks, core)


def obermeier(
    lags: Integers,
    df: int | None = None,
    log_lambda: Pair = _WIDE_NORMAL,
    log_rho: Pair = _WIDE_NORMAL,
    sigma_squared: Pair = _INVERSE_GAMMA,
) -> Prior:
    """M4: Q = lambda D'D + rho I."""
    given = _checked(log_lambda=log_lambda, log_rho=log_rho, sigma_squared=sigma_squared)
    splines, peaks = bsplines(lags, df)
    # The eigenvectors of D'D are cosines. In closed form, the constant's eigenvalue is exactly 0.
    order = np.arange(len(peaks))
    frequencies = np.pi * order / len(peaks)
    cosines = np.cos(np.outer(order + 0.5, frequencies))
    core = {"kind": "obermeier", "eigenvalues": 4 * np.sin(frequencies / 2) ** 2, **given}
    basis = splines @ (cosines / np.linalg.norm(cosines, axis=0))
    return SplinePrior(basis, core, splines=splines)


def noise_prior(cores: Iterable[Mapping[str, Any]]) -> Pair | None:
    """The inverse gamma prior of sigma^2, in a model where any term is one of M1 to M4."""
    asked = {core["sigma_squared"] for core in cores if "sigma_squared" in core}
    if len(asked) > 1:
        raise ValueError(
            f"the dl() terms share one sigma, so need the same sigma_squared=, not {sorted(asked)}"
        )
    return asked.pop() if asked else None


def _penalty_sum(given: Mapping[str, Pair], **weights: Any) -> dict[str, Any]:
    return {
        "kind": "penalty_sum",
        "weights": np.column_stack(list(weights.values())).astype(float),
        "priors": [given[name] for name in weights],
        "names": [name.removeprefix("log_") for name in weights],
        **given,
    }


def _in_differences(splines: Floats, peaks: Floats, core: Mapping[str, Any]) -> SplinePrior:
    """d_k = b_k - b_(k+1), where b is zero beyond the last spline."""
    places = peaks + (peaks[1] - peaks[0]) / 2
    return SplinePrior(splines.cumsum(axis=1), core, places, splines=splines)


def _checked(**given: Any) -> dict[str, Pair]:
    pairs = {}
    for name, value in given.items():
        pair = np.asarray(value)
        valid = pair.shape == (2,) and pair.dtype.kind in "iuf" and np.isfinite(pair).all()
        if name.startswith("log_"):
            valid = valid and pair[1] > 0 and np.abs(pair).max() <= _LARGEST_LOG
            form = f"the (mean, sd) of a normal, with sd > 0 and neither beyond {_LARGEST_LOG}"
        else:
            valid = valid and pair.min() > 0
            form = "the positive (shape, scale) of an inverse gamma"
        if not valid:
            raise ValueError(f"{name} must be {form}, not {value!r}")
        pairs[name] = float(pair[0]), float(pair[1])
    return pairs
