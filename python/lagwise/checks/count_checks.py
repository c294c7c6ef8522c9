"""Whether counts vary as much, and are zero as often, as counts simulated from the fit."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.checks.finding import Finding, check, standard_score
from lagwise.checks.formula_text import rewritten
from lagwise.checks.replicates import Sample
from lagwise.formula.parsing import alias
from lagwise.results.posterior import RegressionPosterior
from lagwise.tables.rows import NO_TRIALS

_LARGEST_Z = 3.0
_SMALLEST_Z = -3.5  # no zero where 5.5 are expected, which has a chance of 0.4%
_FEWEST_ZEROS = 0.5  # of the expected odds
_MATERIAL_RATIO = 1.1
_SMALLEST_VARIANCE = 0.5  # keeps one count with a tiny mean from deciding the sum
_RATES = "This remedy changes the question, from ratios of odds to ratios of rates."


@check(rank=1)
def overdispersion(sample: Sample) -> Iterator[Finding]:
    """Pearson's statistic. With zero inflation it leaves out the zeros, which would swamp it."""
    family, has_trials = sample.fit.family, "trials" in sample.fit.family.arguments
    # Serial dependence brings its own overdispersion, and a lone trial can have none.
    if not family.overdispersed or sample.fit.plan.order or has_trials > sample.has_trials:
        return
    is_inflated = family.side == "zero"
    mean, variance = (sample.rate,) * 2 if is_inflated else (sample.expected, sample.variance)
    weights = 1 / np.maximum(variance, _SMALLEST_VARIANCE)

    def dispersion(counts: Floats) -> Floats:
        used = (counts > 0) | (not is_inflated)
        rows = np.maximum(used.sum(axis=0), 1)
        # Plain counts have their own mean, so that a prior's pull is not taken for spread.
        centre = counts.sum(axis=0) / rows if sample.is_plain else mean
        return np.asarray(((counts - centre) ** 2 * weights * used).sum(axis=0) / rows)

    observed, replicated = dispersion(sample.outcome), dispersion(sample.replicates)
    z = standard_score(np.sqrt(observed) - np.sqrt(replicated))
    ratio = observed.mean() / replicated.mean()
    changes = _without_trials(sample.fit) if has_trials else {"family": family.overdispersed}
    yield Finding(
        "overdispersion",
        observed.mean(),
        replicated.mean(),
        z,
        z > _LARGEST_Z and ratio > _MATERIAL_RATIO,
        f"The counts are overdispersed: they vary {ratio:,.1f} times as much as the model allows, "
        f"so {sample.about_intervals('its intervals are too narrow')}",
        changes,
        caveat=_RATES * ("trials" in changes),
    )


def _without_trials(fit: RegressionPosterior) -> dict[str, Any]:
    if fit.design.is_time_series:
        return {"ar": 1}  # which makes each row's probability uncertain
    formula = fit.recipe.source
    if isinstance(column := fit.model.trials, str):
        trials = fit.recipe.aliased.get(column, alias(column))
        if NO_TRIALS in fit.rows.lost:
            trials = f"np.where(({trials}) > 0, {trials}, np.nan)"
        formula += f" + offset(log({trials}))"
    formula = rewritten(fit.recipe, formula)
    return {"formula": formula, "family": fit.family.overdispersed, "trials": None}


@check(rank=2)
def zeros(sample: Sample) -> Iterator[Finding]:
    fit, family = sample.fit, sample.fit.family
    has_counts = family.link == "log" or sample.has_trials
    if sample.is_plain or not (family.has_frequencies and has_counts):
        return
    observed, replicated = (sample.outcome == 0).sum(), (sample.replicates == 0).sum(axis=0)
    # A count's square root has a variance of at least 1/4, also where no replicate has a zero.
    roots = np.sqrt(replicated + 3 / 8)
    spread = max(roots.std(ddof=1), 0.5 * (replicated.mean() < 5), 1e-9)
    z = (np.sqrt(observed + 3 / 8) - roots.mean()) / spread
    rows = len(sample.outcome)
    odds_ratio = observed * (rows - replicated.mean()) / (replicated.mean() * (rows - observed))
    shares = observed / rows, replicated.mean() / rows
    amounts = "{:.3g}% of the counts, where the model expects {:.3g}%".format(
        *(100 * share for share in shares)
    )
    if z < 0:
        failed = z < _SMALLEST_Z and odds_ratio < _FEWEST_ZEROS
        # Counts that never vary have few zeros for no worse reason than that.
        has_blanks = f"missing {fit.outcome_name}" in fit.rows.lost
        has_gaps = not fit.model.group and bool(np.any(np.diff(fit.design.keys) > 1))
        failed &= np.ptp(sample.outcome) > 0 or has_blanks or has_gaps
        fault = (
            f"There are too few zeros: {amounts}. If days (or other steps) with no case are blank "
            "or absent from the table, the estimates are biased; give each a row with a count of 0"
        )
        predictors = fit.recipe.source.partition("~")[2]
        filled = f"np.nan_to_num({fit.recipe.formula.outcome}) ~{predictors}"
        # A lagged outcome would keep its blanks, and no longer be the outcome.
        can_fill = has_blanks and fit.feedback is None
        changes = {"formula": rewritten(fit.recipe, filled)} if can_fill else {}
        yield Finding("zeros", *shares, z, failed, fault, changes)
        return
    inflated = None if fit.design.strata is not None else family.zero_inflated
    failed = inflated is not None and z > _LARGEST_Z and odds_ratio > _MATERIAL_RATIO
    fault = f"There are too many zeros: {amounts}"
    yield Finding("zeros", *shares, z, failed, fault, {"family": inflated})
