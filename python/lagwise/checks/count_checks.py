"""Whether counts vary as much, and are zero as often, as counts simulated from the fit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.checks.finding import Finding, standard_score
from lagwise.checks.formula_text import formula_terms, hidden_formula, shown, with_values
from lagwise.checks.remedies import specification_of
from lagwise.checks.replicates import PlainSample, Sample
from lagwise.formula.parsing import alias

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_LARGEST_Z = 3.0
_SMALLEST_Z = -3.5  # no zero where 5.5 are expected, which has a chance of 0.4%
_FEWEST_ZEROS = 0.5  # of the expected odds
_MATERIAL_RATIO = 1.1
_INFLATED = {"poisson": "zip", "negbin": "zinb"}
_SMALLEST_VARIANCE = 0.5  # keeps one count with a tiny mean from deciding the sum


def overdispersion(fit: "Fit", sample: Sample | PlainSample) -> Finding:
    """Pearson's statistic. With zero inflation it leaves out the zeros, which would swamp it."""
    specification = specification_of(fit)
    if specification.family == "zip" or isinstance(sample, PlainSample):
        mean = variance = sample.rate
    else:
        mean, variance = sample.expected, sample.count_variance
    weights = 1 / np.maximum(variance, _SMALLEST_VARIANCE)

    def dispersion(counts: Floats) -> Floats:
        used = (counts > 0) | (specification.family != "zip")
        rows = np.maximum(used.sum(axis=0), 1)
        # Plain counts have their own mean, so that a prior's pull is not taken for spread.
        centre = counts.sum(axis=0) / rows if isinstance(sample, PlainSample) else mean
        return np.asarray(((counts - centre) ** 2 * weights * used).sum(axis=0) / rows)

    observed, replicated = dispersion(sample.outcome), dispersion(sample.replicates)
    z = standard_score(np.sqrt(observed) - np.sqrt(replicated))
    ratio = observed.mean() / replicated.mean()
    changes: dict[str, Any] = {"family": "zinb" if specification.family == "zip" else "negbin"}
    if specification.family == "binomial" and isinstance(sample, Sample):
        changes = _binomial_remedy(fit, sample)
    return Finding(
        "overdispersion",
        observed.mean(),
        replicated.mean(),
        z,
        z > _LARGEST_Z and ratio > _MATERIAL_RATIO,
        f"The counts are overdispersed: they vary {ratio:,.1f} times as much as the model allows, "
        "so its intervals are too narrow",
        changes,
    )


def _binomial_remedy(fit: "Fit", sample: Sample) -> dict[str, Any]:
    if sample.design.is_time_series:
        return {"ar": 1}  # which makes each row's probability uncertain
    formula = hidden_formula(fit)
    if fit.recipe and isinstance(trials := fit.recipe.specification.trials, str):
        source = fit.recipe.aliased.get(trials)  # an expression, and not a column
        trials = with_values(fit.recipe, source) if source else alias(trials)
        if "with no trials" in fit.rows.lost:
            trials = f"np.where(({trials}) > 0, {trials}, np.nan)"
        formula += f" + offset(log({trials}))"
    return {"formula": shown(formula), "family": "negbin", "trials": None}


def zeros(fit: "Fit", sample: Sample) -> Finding:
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
        failed &= np.ptp(sample.outcome) > 0 or _lacks_rows(fit, sample)
        fault = (
            f"There are too few zeros: {amounts}. If days (or other steps) with no case are blank "
            "or absent from the table, the estimates are biased; give each a row with a count of 0"
        )
        return Finding("zeros", *shares, z, failed, fault, _blanks_as_zeros(fit, sample))
    inflated = None if sample.design.strata is not None else _INFLATED.get(fit.family)
    failed = inflated is not None and z > _LARGEST_Z and odds_ratio > _MATERIAL_RATIO
    fault = f"There are too many zeros: {amounts}"
    return Finding("zeros", *shares, z, failed, fault, {"family": inflated})


def _has_blanks(fit: "Fit", sample: Sample) -> bool:
    return f"missing {sample.design.outcome_name}" in fit.rows.lost


def _lacks_rows(fit: "Fit", sample: Sample) -> bool:
    has_gaps = not specification_of(fit).group and not sample.design.continues[1:].all()
    return has_gaps or _has_blanks(fit, sample)


def _blanks_as_zeros(fit: "Fit", sample: Sample) -> dict[str, Any]:
    # A lagged outcome would keep its blanks, and no longer be the outcome.
    if not _has_blanks(fit, sample) or fit.feedback is not None:
        return {}
    terms = hidden_formula(fit).partition("~")[2]
    return {"formula": shown(f"np.nan_to_num({formula_terms(fit).outcome}) ~{terms}")}
