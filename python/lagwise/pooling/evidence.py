"""What a site's data say about its curves: the log likelihood, with no prior on the lags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.base.arrays import Floats, spans
from lagwise.base.native import core
from lagwise.base.records import saved
from lagwise.engines.problem import Problem
from lagwise.engines.regression import Regression
from lagwise.mcmc.variables import pooled
from lagwise.pooling.common_terms import interpolation, size
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.predictor import Predictor, as_draws
from lagwise.results.widening import added_spread
from lagwise.terms.block import Block
from lagwise.terms.columns import LagColumns
from lagwise.terms.lags import LagTerm
from lagwise.terms.sparse_block import SparseBlock
from lagwise.terms.term import Term


@saved("evidence", "terms products units")
@dataclass(frozen=True)
class Evidence:
    """The log likelihood is s'b - b'S b / 2, where b holds each term's curves at its knots, in the
    user's units. S may be singular."""

    terms: tuple[LagTerm, ...]
    products: Floats  # [S s]
    units: tuple[float, ...]  # for each term, the effect that is 1 on the scale of the priors


def evidence(
    fit: RegressionPosterior, terms: Sequence[LagTerm], around: Floats | None = None
) -> Evidence:
    """Expands the fit's likelihood around its posterior mean, or around the curves `around`, and
    integrates out all else. For independent Gaussian errors that is exact, given sigma.

    `terms` take the places of the fit's own, and may have other bases.
    """
    for each in fit.variations():
        raise ValueError(
            f"pooling takes one curve from each site, and that of {each.curve.name} varies with "
            f"{each.variable}; leave out modifier= and vary=, or fit all sites at once with vary="
        )
    others = tuple(term for term in fit.terms if not isinstance(term, LagTerm))
    windows = tuple(map(fit.design.windows_of, [*terms, *others]))
    problem = Problem.of(replace(fit.design, terms=(*terms, *others), windows=windows))
    curves = [
        replace(block, prior=replace(block.prior, basis=interpolation(term)))
        for block, term in zip(problem.blocks, terms, strict=False)
    ]
    problem = replace(problem, blocks=(*curves, *problem.blocks[len(curves) :]))
    regression = Regression.of(problem, fit.family, fit.plan.order)
    units = [regression.unit / block.spread for block in curves]

    predictor = Predictor.at_mean(fit)
    fitted, effect = predictor.whole(), _effect(predictor, fit.terms)
    if around is not None:
        change = _effect_of(curves, around) - _effect(predictor, terms)
        effect += change  # the covariates make up for as much of that as they can
        fitted += _centred(
            problem, change - problem.covariates.matrix @ problem.covariates.least_squares(change)
        )
    effect = _centred(problem, effect)
    offset = fitted - effect
    if fit.family.is_additive:
        offset = regression.observations.outcome - (fit.design.observed - offset) / regression.unit
        effect /= regression.unit

    # The fit's effects need not lie in the new bases. So they are one more column, whose
    # coefficient is 1 at the centre of the expansion and 0 in the result.
    mean, side = regression.mean, regression.side
    errors = _unmodelled_errors(fit, problem) / (regression.unit if fit.family.is_additive else 1)
    extra = np.column_stack([errors, effect])
    width = extra.shape[1]
    own = LagColumns(extra.ravel(), width * np.arange(len(extra)), np.eye(width))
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
    scalars = [np.median(each) for each in regression.observations.parameters.free(fit.posterior)]
    centre = np.r_[mean.prior_means, side_centre, scalars, np.zeros(problem.size + width - 1), 1]
    centre = np.append(centre, np.zeros(sum(block.size for block in problem.sparse_blocks)))
    expanded = replace(regression, mean=mean, side=side)
    products = core.lag_products(
        expanded,
        centre,
        regression.effects,
        _variances(fit, problem.sparse_blocks) if regression.effects else None,
    )
    products = np.delete(products[:-2], -2, axis=1)

    scales = np.repeat(units, [size(term) for term in terms])
    variances = np.append(_variances(fit, problem.blocks[len(curves) :]), np.ones(width - 1))
    if variances.size:
        rest = slice(len(scales), len(products))
        precision = products[rest, rest] + np.diag(1 / variances)
        products = products - products[:, rest] @ np.linalg.solve(precision, products[rest])
        products = np.delete(products[: rest.start], rest, axis=1)
    return Evidence(tuple(terms), products / scales[:, None] / np.append(scales, 1), tuple(units))


def _variances(fit: Posterior, blocks: Sequence[Block | SparseBlock]) -> Floats:
    """Terms without lags are integrated out under their priors, with these typical variances."""
    draws = [pooled(fit.smoothness[f"{block.name}_variances"]) for block in blocks]
    return np.median(np.hstack(draws), axis=0) if draws else np.empty(0)


def _unmodelled_errors(fit: RegressionPosterior, problem: Problem) -> Floats:
    """Columns whose standard normal coefficients add the variance that the robust step found."""
    if fit.widening is None:
        return np.empty((fit.rows.used, 0))
    predictor = Predictor.of(as_draws(added_spread(fit.widening)), fit.design)
    parts = [predictor.effects[term.name] for term in fit.lag_terms]
    columns = np.concatenate([sum(part(rows) for part in parts) for rows in predictor.blocks()])
    return np.asarray(columns - columns.mean(axis=0) * problem.covariates.can_centre)


def _effect(predictor: Predictor, terms: Sequence[Term]) -> Floats:
    """These terms' part of each row's predictor."""
    parts = [predictor.effects[term.name] for term in terms]
    sums = [sum(part(rows) for part in parts) for rows in predictor.blocks()]
    return np.asarray(np.concatenate(sums)[:, 0])


def _effect_of(blocks: Sequence[Block], curves: Floats) -> Floats:
    """The same, up to a constant, for other curves at the blocks' knots."""
    total = np.zeros(len(blocks[0].starts))
    for block, span in zip(blocks, spans(each.size for each in blocks), strict=True):
        at_knots = block.spread * curves[span].reshape(len(block.series), -1)
        for series, curve in zip(block.series, at_knots @ block.prior.basis.T, strict=True):
            total += np.convolve(series, curve, "valid")[block.starts]
    return total


def _centred(problem: Problem, values: Floats) -> Floats:
    return values - float(values.mean()) * problem.covariates.can_centre


def _side(fit: Posterior, predictor: Predictor, regression: Regression) -> Floats | None:
    """The log odds of a structural zero or log sigma, as the core has it: one, or one a row."""
    shift = np.log(regression.unit) * (fit.family.side == "scale")
    if (by_row := predictor.side(slice(None))) is not None:
        return np.asarray(by_row[:, 0] - shift)
    if (constant := regression.observations.parameters.side) is None:
        return None
    # A probability that may vanish has a long tail of log odds, so its own mean is taken.
    draws = fit.posterior if fit.family.side == "scale" else fit.posterior[[constant.name]].mean()
    return np.asarray(constant.free(draws).mean() - shift)
