"""Whether counts vary more, or are zero more often, than counts simulated from the fit."""

from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.design.specification import Specification
from lagwise.diagnostics.finding import Finding, standard_score
from lagwise.diagnostics.remedies import quoted
from lagwise.diagnostics.replicates import PlainSample, Sample

_LARGEST_Z = 3.0
_MATERIAL_RATIO = 1.1
_SMALLEST_VARIANCE = 0.5  # keeps one count with a tiny mean from deciding the sum


def overdispersion(sample: Sample | PlainSample, specification: Specification) -> Finding:
    """Pearson's statistic. With zero inflation it leaves out the zeros, which would swamp it."""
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
        changes = _binomial_remedy(sample, specification)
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


def _binomial_remedy(sample: Sample, specification: Specification) -> dict[str, Any]:
    if sample.design.is_time_series:
        return {"ar": 1}  # which makes each row's probability uncertain
    formula, trials = specification.formula, specification.trials
    offset = f" + offset(log({quoted(trials)}))" if isinstance(trials, str) else ""
    return {"formula": formula + offset, "family": "negbin", "trials": None}


def excess_zeros(sample: Sample, specification: Specification) -> Finding:
    observed, replicated = (sample.outcome == 0).sum(), (sample.replicates == 0).sum(axis=0)
    # A count's square root has a variance of at least 1/4, also where no replicate has a zero.
    roots = np.sqrt(replicated + 3 / 8)
    spread = max(roots.std(ddof=1), 0.5 * (replicated.mean() < 5), 1e-9)
    z = (np.sqrt(observed + 3 / 8) - roots.mean()) / spread
    rows = len(sample.outcome)
    odds_ratio = observed * (rows - replicated.mean()) / (replicated.mean() * (rows - observed))
    return Finding(
        "zeros",
        observed / rows,
        replicated.mean() / rows,
        z,
        z > _LARGEST_Z and odds_ratio > _MATERIAL_RATIO,
        f"There are too many zeros: {100 * observed / rows:.3g}% of the counts, where the model "
        f"expects {100 * replicated.mean() / rows:.3g}%",
        {"family": "zip" if specification.family == "poisson" else "zinb"},
    )
