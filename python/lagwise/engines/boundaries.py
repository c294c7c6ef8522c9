"""Remarks on parameters that the data push to the edge of their range."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from lagwise.base.arrays import Floats, slices
from lagwise.engines.draws import Fields
from lagwise.engines.problem import Problem
from lagwise.engines.regression import Regression
from lagwise.families import FAMILIES
from lagwise.terms.scaled_covariates import ScaledCovariates

# One event gives a log rate a standard deviation of 1.3. With none, only the prior stops it.
_UNBOUNDED_SD = 1.7
_DRAWS = 200
_FEWEST_DRAWS = 20
_MOST_NAMES = 6
_SIMPLER = {
    "shape": {"negbin": "poisson", "zinb": "zip"},
    "theta": {"zip": "poisson", "zinb": "negbin"},
}


def boundary_remarks(problem: Problem, regression: Regression, fields: Fields) -> Iterator[str]:
    name = regression.observations.family
    family = FAMILIES[name]
    if not family.counts or fields["covariates"].shape[1] < _FEWEST_DRAWS:
        return
    if family.shape and _reaches_zero(np.exp(fields["scalars"][..., 0])):
        yield (
            "The counts show no clear overdispersion, so the shape has no upper bound but the "
            f"prior's; family={_SIMPLER['shape'][name]!r} would serve."
        )
    if regression.observations.constant_side and _reaches_zero(expit(fields["side"])):
        yield (
            "The counts show no clear excess of zeros: theta is near its boundary of 0, and "
            f"family={_SIMPLER['theta'][name]!r} would serve."
        )
    edges = (
        ("the probability is at the boundary of 0 or 1 (separation)",) * 2
        if family.link == "logit"
        else ("the rate is at the boundary of 0, or too few counts inform it",) * 2
    )
    yield from _unbounded(problem.covariates, fields["covariates"], "", edges)
    if regression.side_covariates is not None:
        zero = "the probability of a structural zero is at the boundary of"
        edges = (f"{zero} 0", f"{zero} 1")
        yield from _unbounded(regression.side_covariates, fields["side"], "zero:", edges)


def _reaches_zero(draws: Floats) -> bool:
    """Roughly, whether an estimate that cannot be negative is within two standard errors of 0."""
    lowest, middle = np.quantile(draws, [0.025, 0.5])
    return bool(lowest < 0.25 * middle)


def _unbounded(
    scaled: ScaledCovariates, coefficients: Floats, prefix: str, edges: tuple[str, str]
) -> Iterator[str]:
    """`edges` describe rows whose predictor runs off downwards, and upwards."""
    loose = np.flatnonzero(coefficients.std(axis=(0, 1)) > _UNBOUNDED_SD)
    if not loose.size:
        return
    draws = coefficients.reshape(-1, coefficients.shape[-1])
    draws = draws[:: max(1, len(draws) // _DRAWS)].T.copy()
    matrix = scaled.matrix
    is_loose, is_high = np.zeros((2, matrix.shape[0]), bool)
    for rows in slices(matrix.shape[0], draws.shape[1]):
        predictors = matrix[rows] @ draws
        is_loose[rows] = predictors.std(axis=1) > _UNBOUNDED_SD
        is_high[rows] = predictors.mean(axis=1) > 0
    labels = scaled.original.labels
    for edge in dict.fromkeys(edges):
        chosen = is_loose & np.where(is_high, edges[1] == edge, edges[0] == edge)
        columns = loose[abs(matrix[:, loose]).T @ chosen > 0]
        if columns.size:
            names = [prefix + labels[source] for source in scaled.sources[columns[:_MOST_NAMES]]]
            more = f" and {columns.size - len(names):,} more" if columns.size > len(names) else ""
            yield (
                f"In {chosen.sum():,} rows {edge}. The prior, not the data, limits "
                f"{', '.join(names)}{more} on that side."
            )
