"""The shapes that a term can have in the exposure, by the name that `shape=` takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError, whole_number
from lagwise.tables.magnitudes import require_variation
from lagwise.terms.exposure_basis import ExposureBasis, locate

_THRESHOLDS = ("above", "below", "outside")
SHAPES = ("linear", "spline", "bs", "ns", *_THRESHOLDS)
_INTERVALS = 12  # on each side of the median, in each of which the slope can change
_FUNCTIONS = 4  # kept of each side's bends
_FINE_INTERVALS = 36
_MOST_X_KNOTS = 50
_SHARES = (np.arange(1000) + 0.5) / 1000


def choose_basis(
    name: str, shape: str, options: dict[str, Any], exposures: Floats
) -> ExposureBasis:
    """Takes the options that it reads out of `options`."""
    if not isinstance(shape, str) or shape not in SHAPES:
        raise ValueError(f"shape must be one of {', '.join(SHAPES)}, not {shape!r}")
    require_variation(name, exposures := np.sort(exposures))
    if len(distinct := np.unique(exposures)) < 3:
        raise DataError(
            f"the exposure {name!r} has {len(distinct)} distinct values in the rows used, "
            f"and shape={shape!r} needs at least 3"
        )
    degree = options.pop("x_degree", 3) if shape == "bs" else 3
    if (given := options.pop("x_knots", None)) is not None:
        return _fixed(shape, exposures, _inner_knots(given, exposures, shape), degree)
    if shape != "spline":
        raise ValueError(f"shape={shape!r} needs x_knots=, as exposures or such as '90%'")
    return _adaptive(exposures)


def linear_basis(exposures: Floats) -> ExposureBasis:
    """The exposure itself, so that a linear term can answer the questions put to a surface."""
    percentiles = np.percentile(exposures, np.arange(101))
    ends = percentiles[[0, -1]]
    nearest_zero = float(np.clip(0, *ends))
    return ExposureBasis(ends.repeat(2), ends[:, None], 1, {"": 1}, percentiles, nearest_zero)


def fine_basis(basis: ExposureBasis) -> ExposureBasis:
    """Lines between many knots, which come close to any shape on the same exposures."""
    from scipy.interpolate import make_interp_spline

    knots = _spread_out(basis.percentiles)(np.linspace(0, 1, _FINE_INTERVALS + 1))
    knots = np.unique(knots if basis.degree > 1 else np.r_[knots, basis.knots])
    spline = make_interp_spline(knots, np.eye(len(knots))[:, 1:], 1)
    return _mixed(spline, np.eye(len(knots) - 1), {"": len(knots) - 1}, basis.percentiles)


def _inner_knots(given: object, exposures: Floats, shape: str) -> Floats:
    """A spline's percentiles that tie are taken among the distinct exposures. A threshold's are
    not, as that would change what it means."""
    knots = np.unique(locate(given, exposures, "x_knots"))
    spread_out = np.unique(locate(given, np.unique(exposures), "x_knots"))
    if shape not in _THRESHOLDS and len(np.setdiff1d(knots, exposures[[0, -1]])) < len(spread_out):
        knots = spread_out
    if knots[0] <= exposures[0] or knots[-1] >= exposures[-1] or len(knots) > _MOST_X_KNOTS:
        raise ValueError(
            f"x_knots must be at most {_MOST_X_KNOTS} exposures strictly between {exposures[0]:g} "
            f"and {exposures[-1]:g}, the range of the data, not {knots.tolist()}"
        )
    return knots


def _fixed(shape: str, exposures: Floats, inner: Floats, degree: object) -> ExposureBasis:
    from scipy.interpolate import BSpline, make_interp_spline

    knots = np.r_[exposures[0], inner, exposures[-1]]
    if shape in _THRESHOLDS:
        if len(inner) != (needed := 2 if shape == "outside" else 1):
            raise ValueError(f"shape={shape!r} needs {needed} x_knots=, not {len(inner)}")
        ends = {"below": {"low": 0}, "above": {"high": -1}, "outside": {"low": 0, "high": -1}}
        spline = make_interp_spline(knots, np.eye(len(knots))[:, [*ends[shape].values()]], 1)
        sample = np.quantile(exposures, _SHARES)
        mixing = np.diag(1 / np.maximum(spline(sample).std(axis=0), 1e-3))
        groups = dict.fromkeys(ends[shape], 1)
        return replace(_mixed(spline, mixing, groups, exposures), threshold=float(inner[0]))
    if shape == "bs":
        order = whole_number(degree, "x_degree", 1, 3)
        spline = BSpline(np.pad(knots, order, "edge"), np.eye(len(knots) + order - 1), order)
    else:
        spline = make_interp_spline(knots, np.eye(len(knots)), 3, bc_type="natural")
    # Uncorrelated functions, so that the prior depends only on the shapes that the spline spans.
    values = spline(_spread_out(exposures)(_SHARES))
    _, sizes, directions = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    kept = sizes > 1e-8 * sizes[0]
    mixing = directions[kept].T / sizes[kept] * np.sqrt(len(values) / kept.sum())
    return _mixed(spline, mixing, {"": int(kept.sum())}, exposures)


def _adaptive(exposures: Floats) -> ExposureBasis:
    """A line, and on each side of the median the main ways in which a slope that takes a random
    walk bends away from it. The three groups shrink separately, and have their own timing."""
    from scipy.interpolate import make_interp_spline
    from scipy.linalg import block_diag

    pivot = float(np.median(exposures))
    sides = {"low": exposures[exposures <= pivot], "high": exposures[exposures >= pivot]}
    shares = np.linspace(0, 1, _INTERVALS + 1)
    knots = np.unique([_spread_out(side)(shares) for side in sides.values()])
    places, centre = np.arange(len(knots))[:, None], int(np.abs(knots - pivot).argmin())
    slopes = {
        "line": np.ones((len(knots), 1)),
        "low": -1.0 * (places <= np.arange(centre)),
        "high": 1.0 * (places > np.arange(centre, len(knots) - 1)),
    }
    spline = make_interp_spline(knots, np.hstack([*slopes.values()]), 1).antiderivative()
    values = spline(_spread_out(exposures)(_SHARES)) - spline(pivot)
    parts = np.split(values, np.cumsum([slope.shape[1] for slope in slopes.values()])[:-1], axis=1)
    mixings = {}
    for name, part in zip(slopes, parts, strict=True):
        if part.size:
            _, sizes, directions = np.linalg.svd(part, full_matrices=False)
            mixings[name] = directions[:_FUNCTIONS].T * np.sqrt(len(part)) / np.linalg.norm(sizes)
    groups = {name: mixing.shape[1] for name, mixing in mixings.items()}
    return _mixed(spline, block_diag(*mixings.values()), groups, exposures)


def _spread_out(ordered: Floats) -> Callable[[Floats], Floats]:
    """The quantiles of an even mixture of the exposures and a uniform distribution on their range,
    which reach both the crowded middle and the thin tails."""
    distinct = np.unique(np.quantile(ordered, np.linspace(0, 1, 201)))
    if len(distinct) == 1:
        return lambda shares: np.full(len(shares), distinct[0])
    mixed = (np.linspace(0, 1, len(distinct)) + (distinct - distinct[0]) / np.ptp(distinct)) / 2
    return lambda shares: np.interp(shares, mixed, distinct)


def _mixed(spline: Any, mixing: Floats, groups: dict[str, int], exposures: Floats) -> ExposureBasis:
    """Combinations of the splines, centred on the data. B-splines sum to one."""
    means = spline(np.quantile(exposures, _SHARES)).mean(axis=0)
    coefficients = (spline.c[: len(spline.t) - spline.k - 1] - means) @ mixing
    percentiles = np.percentile(exposures, np.arange(101))
    return ExposureBasis(spline.t, coefficients, int(spline.k), groups, percentiles)
