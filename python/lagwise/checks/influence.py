"""Whether one wild value decides an effect. A quick screen picks suspects, and a refit judges."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError
from lagwise.checks.finding import Finding, check
from lagwise.checks.outliers import Outlier, find_outliers
from lagwise.checks.replicates import Sample, few_draws
from lagwise.engines import choice
from lagwise.mcmc.sampling import Sampling
from lagwise.mcmc.variables import pooled
from lagwise.model.design import Design
from lagwise.results.curves import Curve
from lagwise.results.likelihood import Likelihood
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.surfaces import Surface

_SCREENING_DRAWS = 400
_LARGE_SHARE = 0.25  # beyond it the fit may have bent to the value, and the screen is blind
_LARGE_PULL = 2  # standard deviations; an interval is four wide
_MOST_REFITS = 3
_REFIT: Any = {"chains": 2, "draws": 300, "progress": False}
_CHANCE = 0.001

_Effects = dict[str, Floats]  # draws, by what to call them


@check(rank=0)
def wild_values(sample: Sample) -> Iterator[Finding]:
    if not sample.is_plain and (found := wild_value(sample.fit)):
        yield found


def wild_value(fit: RegressionPosterior) -> Finding | None:
    if not (outliers := find_outliers(fit.design, _residuals(fit))):
        return None
    shares = np.array([outlier.share for outlier in outliers])
    scores = np.maximum(_pulls(fit, outliers) / _LARGE_PULL, shares / _LARGE_SHARE)
    worst = None
    suspects = np.argsort(-scores)[: min(_MOST_REFITS, np.sum(scores > 1))]
    # The largest first, since a curve that bends to meet it makes sound rows look wild.
    for place in suspects[np.argsort(-shares[suspects], kind="stable")]:
        for finding in _judge(fit, outliers[place]):
            if worst is None or (finding.failed, finding.observed) > (worst.failed, worst.observed):
                worst = finding
        if worst and worst.failed:
            break
    return worst


def _residuals(fit: RegressionPosterior) -> Floats:
    design, model = fit.design, Likelihood(fit, None, few_draws(fit.posterior.head(chain=1), 1))
    expected = np.empty(design.rows.used)
    for rows in model.blocks():
        expected[rows] = model.expected(rows, given_past=True)[:, 0]
    if fit.family.is_discrete:
        return np.sqrt(design.observed) - np.sqrt(expected)
    weights = 1 / fit.family.variance(expected, None) if design.weights is None else design.weights
    return (design.observed - expected) * np.sqrt(weights)


def _effects(
    fit: Posterior, like: Posterior, column: str | None, feedback: bool | None = None
) -> _Effects:
    """Each term's total, at exposures that `like` sets, and the slope of a suspect covariate."""
    found = {}
    for term in like.lag_terms:
        if term.basis is None:
            totals = Curve.of(fit, term.name, feedback=feedback).totals
            found[f"the total effect of {term.name}"] = totals
            continue
        base = Surface.of(like, term.name).reference("50%")
        for at in term.basis.locate(["1%", "99%"], "at"):
            totals = Curve.of(fit, term.name, 1, at, base, feedback).totals
            found[f"the effect of {term.name} at {at:.4g} against {base:.4g}"] = totals
    for name, variable in fit.posterior.items():
        is_slope = variable.attrs.get("predictor") == "mean" and variable.ndim == 2
        if is_slope and name != "Intercept" and (column in (None, name) or not like.lag_terms):
            found[f"the coefficient of {name}"] = pooled(variable)
    return found


def _pulls(fit: RegressionPosterior, outliers: list[Outlier]) -> Floats:
    """To first order, how many standard deviations each outlier moves an effect: leaving rows out
    moves a mean by its covariance with their log likelihood."""
    design, few = fit.design, replace(fit, posterior=few_draws(fit.posterior, _SCREENING_DRAWS))
    if not (effects := [each for each in _effects(few, fit, None, False).values() if np.ptp(each)]):
        return np.zeros(len(outliers))
    scores = np.array([(each - each.mean()) / each.std() for each in effects])
    units = np.arange(design.rows.used) if design.strata is None else design.strata
    involved = np.unique(units[np.concatenate([outlier.rows for outlier in outliers])])
    part = design.select(np.flatnonzero(np.isin(units, involved)), "unsuspected")
    model = Likelihood(few, part)
    pulls = np.concatenate([model.log_likelihood(rows) @ scores.T for rows in model.blocks()])
    sums = [pulls[np.isin(involved, units[outlier.rows])].sum(axis=0) for outlier in outliers]
    return np.asarray(np.nan_to_num(np.abs(sums).max(axis=1) / scores.shape[1], nan=np.inf))


def _refitted(fit: RegressionPosterior, left_out: Integers) -> Posterior:
    model = replace(fit.model, ar=fit.plan.order, background=fit.background is not None)
    options: Any = {"seed": fit.sampling.seed, "threads": fit.sampling.threads, **_REFIT}
    sampling = Sampling.of(options, choice.warmups(model))
    rest = fit.design.select(np.setdiff1d(np.arange(fit.rows.used), left_out), "suspect")
    for term in fit.lag_terms:  # a wild exposure has stretched an adaptive surface's knots too
        if term.basis and term.basis.is_adaptive:
            rest = rest.with_term(replace(term, basis=None))
    draws, rest, _ = choice.sample(rest, model, sampling)
    return RegressionPosterior.of(rest, **fit.shared(**draws.parts(sampling)))


def _judge(fit: RegressionPosterior, outlier: Outlier) -> Iterator[Finding]:
    """An effect must move by more than its interval. A real extreme carries much of the evidence,
    and leaving it out moves the effect too, so the move must also be beyond chance."""
    try:
        without = _effects(_refitted(fit, outlier.rows), fit, outlier.column)
    except DataError:  # too little is left to estimate anything
        return
    for name, draws in _effects(fit, fit, outlier.column).items():
        if name not in without or not np.ptp(draws):
            continue
        both = draws, without[name]
        shift = abs(draws.mean() - without[name].mean())
        ends = [np.quantile(each, [0.025, 0.975]) for each in both]
        widths = shift / min(upper - lower for lower, upper in ends)
        z = shift / np.sqrt(max(both[1].var() - both[0].var(), 0.01 * both[1].var()))
        chance = 2 * special.ndtr(-z) * outlier.rarity
        with_it, otherwise = (
            f"{each.mean():.4g} ({lower:.4g} to {upper:.4g})"
            for each, (lower, upper) in zip(both, ends, strict=True)
        )
        yield Finding(
            "wild value",
            widths,
            0,
            z,
            bool(widths > 1 and chance < _CHANCE),
            f"A wild value decides the result: {outlier}. With it {name} is {with_it}, and without "
            f"it {otherwise}. Check it against its source, and correct or blank it if it is wrong",
            _leaving_out(fit.design, outlier.rows),
        )


def _leaving_out(design: Design, rows: Integers) -> dict[str, Any]:
    """By position, which suits any kind of table. The caller's own subset cannot be added to."""
    if design.rows.has_subset:
        return {}
    places = np.sort(design.positions[rows]).tolist()
    is_run = len(places) > 2 and places[-1] - places[0] == len(places) - 1
    listed = f"range({places[0]}, {places[-1] + 1})" if is_run else places
    return {"subset": f"[row not in {listed} for row in range({design.rows.total})]"}
