"""What a site's data say about its curves: the log likelihood, with no prior on the lags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.api.fit import Fit
from lagwise.base.arrays import Floats
from lagwise.base.native import core
from lagwise.engines.problem import Problem
from lagwise.engines.regression import Regression
from lagwise.families import FAMILIES
from lagwise.families.parameters import log_odds, unconstrained
from lagwise.mcmc.variables import pooled
from lagwise.pooling.common_terms import interpolation, size
from lagwise.results.predictor import Predictor
from lagwise.terms.columns import LagColumns
from lagwise.terms.lags import LagTerm


@dataclass(frozen=True)
class Evidence:
    """The log likelihood is s'b - b'S b / 2, where b holds each term's curves at its knots, in the
    user's units. S may be singular."""

    terms: tuple[LagTerm, ...]
    products: Floats  # [S s]
    units: tuple[float, ...]  # for each term, the effect that is 1 on the scale of the priors


def evidence(fit: Fit, terms: Sequence[LagTerm], around: Floats | None = None) -> Evidence:
    """Expands the fit's likelihood around its posterior mean, or around the curves `around`, and
    integrates out all else. For independent Gaussian errors that is exact, given sigma.

    `terms` take the places of the fit's own, and may have other bases.
    """
    assert fit.design is not None
    assert fit.recipe is not None
    design, order = fit.design, fit.recipe.specification.ar or 0
    problem = Problem.of(replace(design, terms=tuple(terms)))
    on_knots = [
        replace(t, prior=replace(t.prior, basis=interpolation(t.term))) for t in problem.terms
    ]
    problem = replace(problem, terms=tuple(on_knots))
    regression = Regression.of(problem, fit.family, order)
    units = [regression.unit / scaled.spread for scaled in problem.terms]

    means = fit.posterior.mean(("chain", "draw"), keepdims=True, keep_attrs=True)
    predictor = Predictor.of(means, design)
    fitted = np.concatenate([predictor.mean(rows)[:, 0] for rows in predictor.blocks()])
    effect = _effect(predictor)
    if around is not None:
        change = _effect_of(problem, around) - effect
        effect += change  # the covariates make up for as much of that as they can
        fitted += _centred(
            problem, change - problem.covariates.matrix @ problem.covariates.least_squares(change)
        )
    effect = _centred(problem, effect)
    offset = fitted - effect
    if not FAMILIES[fit.family].counts:
        offset = regression.observations.outcome - (design.observed - offset) / regression.unit
        effect /= regression.unit

    # The fit's lag effect need not lie in the new bases. So it is one more column, whose
    # coefficient is 1 at the centre of the expansion and 0 in the result.
    mean, side = regression.mean, regression.side
    own = LagColumns(effect, np.arange(len(effect)), np.ones((1, 1)))
    mean = replace(
        mean,
        columns=replace(mean.columns, lags=[*mean.columns.lags, own]),
        offset=offset,
        prior_means=np.zeros_like(mean.prior_means),
    )
    side_centre = np.zeros(len(side.prior_means))
    if (side_fitted := _side(fit, predictor, regression)) is not None:
        if regression.observations.constant_side:
            side_centre += side_fitted
        else:
            side = replace(side, offset=side.offset + side_fitted, prior_means=side_centre)
    centre = np.r_[mean.prior_means, side_centre, _scalars(fit), np.zeros(problem.lag_size), 1]
    products = core.lag_products(replace(regression, mean=mean, side=side), centre)

    scales = np.repeat(units, [size(term) for term in terms])
    products = np.delete(products[:-2], -2, axis=1) / scales[:, None] / np.append(scales, 1)
    return Evidence(tuple(terms), products, tuple(units))


def _effect(predictor: Predictor) -> Floats:
    """The lag terms' part of each row's predictor."""
    pairs = list(zip(predictor.windows, predictor.curves, strict=True))
    parts = [sum(w.effect(rows, curves) for w, curves in pairs) for rows in predictor.blocks()]
    return np.asarray(np.concatenate(parts)[:, 0])


def _effect_of(problem: Problem, curves: Floats) -> Floats:
    """The same, up to a constant, for other curves at the problem's knots."""
    total = np.zeros(problem.design.rows.used)
    for scaled, span, _ in problem.spans():
        at_knots = scaled.spread * curves[span].reshape(len(scaled.series), -1)
        for series, curve in zip(scaled.series, at_knots @ scaled.prior.basis.T, strict=True):
            total += np.convolve(series, curve, "valid")[scaled.starts]
    return total


def _centred(problem: Problem, values: Floats) -> Floats:
    return values - float(values.mean()) * problem.covariates.can_centre


def _side(fit: Fit, predictor: Predictor, regression: Regression) -> Floats | None:
    """The log odds of a structural zero or log sigma, as the core has it: one, or one a row."""
    shift = np.log(regression.unit) * (FAMILIES[fit.family].side == "scale")
    if (by_row := predictor.side(slice(None))) is not None:
        return np.asarray(by_row[:, 0] - shift)
    if "sigma" in fit.posterior:
        return np.asarray(np.log(fit.posterior["sigma"].values).mean() - shift)
    if "theta" in fit.posterior:
        return log_odds(fit.posterior["theta"].values.mean())
    return None


def _scalars(fit: Fit) -> list[float]:
    names = ("shape", "nu", "ar", "ar_share")
    named = {name: pooled(fit.posterior[name]) for name in names if name in fit.posterior}
    order = named["ar"][0].size if "ar" in named else 0
    return [float(np.median(draws)) for draws in unconstrained(named, FAMILIES[fit.family], order)]
