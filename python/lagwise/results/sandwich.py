"""The robust step: where the rows' pulls vary more than the model allows, it widens the draws."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from lagwise.base.arrays import Floats
from lagwise.base.notes import Wording
from lagwise.mcmc.variables import parameter_names, pooled
from lagwise.results.clusters import UNEVEN, Times, clusterings, squares
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.predictor import regression_on, term_variable
from lagwise.results.pulls import pulls_of_levels, pulls_of_rows
from lagwise.results.widening import DIRECTION, FACTOR, SCORES

_FALSE_ALARMS = 0.04  # for each headline effect, and for all the others together
_MATERIAL_RATIO = 1.2  # of the variances
_MOST_DIRECTIONS = 32  # or two for each lag term
_MOST_COLUMNS = 12  # of a factor that is tested
_DRAWS_FOR_EACH = 20


def _widened(causes: list[str], factors: dict[str, float], largest: float) -> str:
    sizes = [f"that of {name} by a factor of {factor:.2f}" for name, factor in factors.items()]
    if largest > max(factors.values(), default=0):
        sizes.append(f"{'others' if factors else 'some'} by a factor of up to {largest:.2f}")
    return (
        f"The errors {' and '.join(causes)}, beyond what the model allows for. So the intervals "
        f"were widened, and are adjusted rather than exact: {', '.join(sizes)}."
    )


WIDENED = Wording("widened", _widened)
_UNTESTED = Wording(
    "untested",
    lambda first, more: (
        f"The robust step did not test {first}{f' and {more:,} more' * bool(more)}, for there are "
        "too many effects or too few draws."
    ),
)


def with_robust_step(fit: RegressionPosterior) -> RegressionPosterior:
    names, draws, headlines = _effects(fit)
    most = min(max(_MOST_DIRECTIONS, 2 * len(fit.lag_terms)), fit.draw_count // _DRAWS_FOR_EACH)
    if untested := [name for name in names[most:] if name]:
        fit = replace(fit, notes=(*fit.notes, _UNTESTED(first=untested[0], more=len(untested) - 1)))
    if not (names := names[:most]):
        return fit
    draws = draws[:, :most]
    scores, loadings = np.linalg.qr(draws)
    is_new = np.abs(loadings.diagonal()) > 1e-4
    scores = np.linalg.qr(draws[:, is_new])[0] * np.sqrt(len(draws))
    alarms = np.where(np.arange(len(names)) < headlines, 1, max(len(names) - headlines, 1))
    found = [*_factors(fit, scores, _FALSE_ALARMS / alarms[is_new])]
    factors = np.max([np.ones(scores.shape[1]), *(each for _, each in found)], axis=0)
    if not (is_widened := factors > 1).any():
        return fit

    scores = scores[:, is_widened]
    moves = scores * (factors[is_widened] - 1)
    ratios = np.linalg.norm(draws + moves @ (scores.T @ draws) / len(draws), axis=0)
    causes = np.concatenate([why[is_widened & (each == factors)] for why, each in found])
    note = WIDENED(
        causes=[*dict.fromkeys(causes.tolist())],
        factors={n: float(r) for n, r in zip(names[:headlines], ratios, strict=False) if r > 1.01},
        largest=float(ratios.max()),
    )
    by_chain = scores.reshape(fit.posterior.sizes["chain"], -1, scores.shape[1])
    sizes = {FACTOR: (DIRECTION, factors[is_widened])}
    return replace(
        fit,
        widening=regression_on(fit.posterior, scores).assign_coords(sizes),
        sample_stats=fit.sample_stats.assign({SCORES: (("chain", "draw", DIRECTION), by_chain)}),
        notes=(*fit.notes, note),
    )


def _effects(fit: RegressionPosterior) -> tuple[list[str], Floats, int]:
    """What to call each, their centred draws with unit norms, and how many are headlines."""
    headlines, others = list[tuple[str, Floats]](), list[tuple[str, Floats]]()
    for term in fit.terms:
        draws = pooled(term_variable(fit.posterior, term.name)).reshape(fit.draw_count, -1)
        for name, weights in term.directions():
            (headlines if name else others).append((name, draws @ weights))
    (others if fit.lag_terms else headlines).extend(_covariates(fit))
    kept = [(name, each) for name, each in (*headlines, *others) if np.ptp(each) > 0]
    centred = np.array([(each - each.mean()) / np.ptp(each) for _, each in kept]).T
    count = sum(bool(np.ptp(each) > 0) for _, each in headlines)
    return [name for name, _ in kept], centred / np.linalg.norm(centred, axis=0), count


def _covariates(fit: RegressionPosterior) -> Iterator[tuple[str, Floats]]:
    """Those that are read one by one. A baseline is, if the model has nothing else."""
    blocks = fit.design.covariates.blocks
    kinds = np.repeat([block.kind for block in blocks], [len(block.labels) for block in blocks])
    wanted = ["numbers", "indicators", *["baseline"] * (len(blocks) == 1 and not fit.lag_terms)]
    for variable in fit.posterior.filter_by_attrs(predictor="mean").values():
        columns = np.atleast_1d(variable.attrs["columns"])
        if kinds[columns[0]] in wanted and len(columns) <= _MOST_COLUMNS:
            draws = pooled(variable).reshape(fit.draw_count, -1)
            yield from zip(parameter_names(variable), draws.T, strict=True)


def _factors(
    fit: RegressionPosterior, scores: Floats, alarms: Floats
) -> Iterator[tuple[Any, Floats]]:
    """For each way of clustering the rows, why and how much to widen the uncorrelated `scores`."""
    in_half = np.arange(len(scores))[:, None] < len(scores) / 2
    halves = np.hstack(
        [half * scores / np.mean(half * scores**2, 0) for half in (in_half, ~in_half)]
    )
    slopes = regression_on(fit.posterior, halves)
    pulls, of_levels = pulls_of_rows(fit, slopes), [*pulls_of_levels(fit, slopes)]
    of_rows = np.ones(scores.shape[1])
    for clusters in clusterings(fit):
        held = ((rows, each, clusters.holds(rows)) for rows, each in of_levels)
        inner = [rows @ (each * is_held[:, None]) for rows, each, is_held in held if is_held.any()]
        products = squares(clusters.errors(sum(inner, pulls)))
        found = products.sum(axis=0)
        with np.errstate(all="ignore"):  # a few large products make their sum less certain
            freedom = np.fmin(3 * found**2 / np.sum(products**2, axis=0), clusters.freedom).clip(1)
        # The rows' own sandwich lacks the share of a variance that is due to a drift or a prior.
        expected = of_rows.clip(0, 1) if isinstance(clusters, Times) and not inner else 1.0
        ratios = 1 + found - expected
        is_clear = found > expected * (chance := special.chdtri(freedom, alarms) / freedom)
        allowance = special.stdtrit(freedom, 0.975) / special.ndtri(0.975)
        factors = np.sqrt(ratios.clip(1)) * allowance
        if clusters.are_rows:
            of_rows = found
        # Uneven errors raise the variance of any sum, related or not.
        is_uneven = (of_rows > _MATERIAL_RATIO) & (found < of_rows * chance)
        causes = np.where(is_uneven, UNEVEN, clusters.cause)
        yield causes, np.where(is_clear & (ratios > _MATERIAL_RATIO), factors, 1)
