"""How much the sites differ, beyond what the predictors explain."""

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.pooling.hierarchy import Hierarchy
from lagwise.pooling.names import listed
from lagwise.pooling.posterior import PooledPosterior
from lagwise.pooling.totals import exposure_change
from lagwise.results.amounts import Per, amount
from lagwise.results.effects import effect_table
from lagwise.results.surfaces import Exposure
from lagwise.terms.lags import LagTerm

_RIDGE = 1e-10  # of a component's information over all sites, so that every site's has an inverse
_LEAST_WEIGHT = 1e-8  # of the largest, for a site to count as having an estimate


def spread(
    fit: PooledPosterior,
    term: str | None = None,
    per: Per = 1,
    level: float = 0.95,
    *,
    at: Exposure = None,
    reference: Exposure = None,
    between: str | None = None,
) -> pd.DataFrame:
    """The standard deviation of the sites' random effects, beyond what the predictors explain: of
    the effect at each lag, and in the last row of the total.

    With `levels=` it includes that between the larger units. `between` picks one part, by the name
    of the units' column or of the sites'.
    """
    found, parts = fit.term(term), fit.variances
    if between is not None and between not in parts:
        raise ValueError(f"between must be one of {listed(parts)}, not {between!r}")
    variances = sum(parts.values()) if between is None else parts[between]
    effects = _effects(fit, found, amount(fit, found, per), at, reference)
    index = pd.Index([*found.shown_lags.tolist(), "total"], name=found.unit)
    return effect_table(fit, np.sqrt(variances @ effects**2), index, level, False)


def heterogeneity(
    fit: PooledPosterior,
    term: str | None = None,
    level: float = 0.95,
    *,
    at: Exposure = None,
    reference: Exposure = None,
) -> pd.DataFrame:
    """I² of the effect over all lags: the share of the variance of the sites' own estimates that
    is real and not sampling error. With `levels=`, two more rows divide it between the levels."""
    totals = _effects(fit, fit.term(term), 1, at, reference)[:, -1]
    if not totals.any():
        raise ValueError(f"the shape of {fit.term(term).name!r} makes this effect zero everywhere")
    between = {name: variances @ totals**2 for name, variances in fit.variances.items()}
    real = np.sum([*between.values()], axis=0)
    rows = [(f"between {name}", part) for name, part in between.items() if len(between) > 1]
    names, parts = zip(*rows, ("total", real), strict=True)
    shares = np.array(parts) / (real + _typical_variance(fit.hierarchy, totals))
    return effect_table(fit, shares.T, pd.Index(names, name="I²"), level, False)


def _effects(
    fit: PooledPosterior, term: LagTerm, per: float, at: Exposure, reference: Exposure
) -> Floats:
    """Each component's, at each lag and then in total."""
    curves = fit.hierarchy.curves(term, fit.hierarchy.deviations.T)
    change, _ = exposure_change(fit, term, per, at, reference)
    curves = change @ curves.reshape(len(curves), len(change), -1)
    return np.asarray(np.c_[curves, curves[:, term.counted].sum(axis=1)])


def _typical_variance(hierarchy: Hierarchy, totals: Floats) -> float:
    """Higgins and Thompson's, of estimates in which each site fits all the components freely."""
    informations = hierarchy.couplings[..., :-1] @ hierarchy.deviations
    sizes = np.diagonal(informations.sum(axis=0))
    ridge = _RIDGE * np.diag(np.maximum(sizes, _RIDGE * sizes.max()))
    weights = 1 / (np.linalg.inv(informations + ridge) @ totals @ totals)
    count = np.count_nonzero(weights > _LEAST_WEIGHT * weights.max())
    if count < 2:
        return np.inf
    return float((count - 1) * weights.sum() / (weights.sum() ** 2 - weights @ weights))
