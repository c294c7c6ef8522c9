"""The main ways in which the surface of a site may depart from the common one.

Sites differ in how steep each arm of the response is, and in where it begins. Such a change is a
fixed mixture of all the functions of a basis, so independent changes of those functions describe
it badly. Each shape here is an arm or a bump in the exposure, times a broad or a brief lag curve.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.priors.adaptive import hats, sides
from lagwise.terms.exposure_basis import ExposureBasis
from lagwise.terms.lags import LagTerm

_ARMS = (10, 50, 90)  # the percentiles from which a parabola rises, on either side
_BUMPS = (55, 75, 90)  # where the least risk usually lies
_BUMP_WIDTH = 0.08  # of the range
_BRIEF_LAGS = 3

# Means and standard deviations: of the log of the level, and of the parts of a log variance.
_LOG_LEVEL, _COMMON_LOG_LEVEL = (-1.75, 1.5), (-0.75, 1.25)
_OF_BUMPS, _OWN_SD = (-3.0, 2.0), 1.5


def has_arms(term: LagTerm) -> bool:
    """A line or a threshold has too few functions to need them."""
    return term.basis is not None and term.basis.size > 2


def arms(term: LagTerm, at: Integers) -> tuple[Floats, dict[str, Any]]:
    """(functions x knots `at`, shapes), each with an effect of about one over all lags, and the
    core's prior of their sizes."""
    shapes, is_bump = _shapes(term, at)
    loadings = np.c_[_OF_BUMPS[1] * is_bump, _OWN_SD * np.eye(len(is_bump))]
    return shapes, _prior(_LOG_LEVEL, np.where(is_bump, _OF_BUMPS[0], 0.0), loadings)


def common_arms(term: LagTerm, at: Integers) -> tuple[Floats, dict[str, Any]]:
    """The same without the bumps, to add to the common surface. Under its own prior alone, an arm
    that a few sites all have would sooner pass for a departure of each."""
    shapes, is_bump = _shapes(term, at)
    count = int(np.count_nonzero(~is_bump))
    return shapes[:, ~is_bump], _prior(_COMMON_LOG_LEVEL, np.zeros(count), _OWN_SD * np.eye(count))


def _prior(log_level: tuple[float, float], means: Floats, loadings: Floats) -> dict[str, Any]:
    named = {"kind": "log_linear", "name": "arm_level"}
    return {**named, "log_level": log_level, "means": means, "loadings": loadings}


def _shapes(term: LagTerm, at: Integers) -> tuple[Floats, Flags]:
    """And which are bumps."""
    assert term.basis is not None
    timings, in_exposure = [*_timings(term.lags, at)], [*_exposure_shapes(term.basis)]
    shapes = [np.kron(shape, timing) for shape, _ in in_exposure for timing in timings]
    return np.column_stack(shapes), np.repeat([each for _, each in in_exposure], len(timings))


def _timings(lags: Integers, at: Integers) -> Iterator[Floats]:
    """Lines that fall to zero, over all the lags and over the first few. Leads have one."""
    widths = hats(lags, at).sum(axis=0)
    for side in sides(lags):
        brief = [min(_BRIEF_LAGS, len(side) // 2)] * bool(side[0] >= 0 and len(side) > 1)
        for end in (len(side), *brief):
            timing = np.isin(at, side) * np.maximum(1 - np.abs(at - side[0]) / end, 0)
            yield timing / (widths @ timing)


def broad_bump(term: LagTerm, at: Integers, centre: float, width: float) -> Floats:
    """One more shape, around this exposure. Its `width` is a share of their range."""
    assert term.basis is not None
    x, nearest = _projection(term.basis)
    shape = nearest @ _bump(term.basis, x, centre, width)
    return np.outer(shape, next(_timings(term.lags, at))).ravel()


def _exposure_shapes(basis: ExposureBasis) -> Iterator[tuple[Floats, bool]]:
    """As mixtures of the functions, and whether each is a bump."""
    (x, nearest), starts = _projection(basis), np.unique(basis.percentiles[[*_ARMS]])
    for end in _ends(basis):
        for start in starts[starts != end]:
            yield nearest @ np.maximum((x - start) / (end - start), 0) ** 2, False
    for centre in np.unique(basis.percentiles[[*_BUMPS]]):
        yield nearest @ _bump(basis, x, centre, _BUMP_WIDTH), True


def _projection(basis: ExposureBasis) -> tuple[Floats, Floats]:
    """Exposures, and the matrix that takes values there to the nearest mixture of the functions."""
    x = np.r_[np.quantile(basis.percentiles, np.linspace(0, 1, 201)), basis.span(100)]
    return x, np.linalg.pinv(np.c_[basis(x), np.ones(len(x))])[:-1]


def _ends(basis: ExposureBasis) -> Floats:
    percentiles = basis.percentiles
    return percentiles[[1, 99] if percentiles[1] < percentiles[99] else [0, 100]]


def _bump(basis: ExposureBasis, x: Floats, centre: float, width: float) -> Floats:
    return np.asarray(np.exp(-0.5 * ((x - centre) / (width * np.ptp(_ends(basis)))) ** 2))
