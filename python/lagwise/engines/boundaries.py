"""Remarks on parameters that the data push to the edge of their range."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from lagwise.base.arrays import Floats, slices
from lagwise.base.notes import Note, Wording
from lagwise.engines.problem import Fields, Problem
from lagwise.engines.regression import Regression
from lagwise.terms.scaled_covariates import ScaledCovariates

# One event gives a log rate a standard deviation of 1.3. With none, only the prior stops it.
_UNBOUNDED_SD = 1.7
_DRAWS = 200
_FEWEST_DRAWS = 20
_MOST_NAMES = 6

_EDGES = {
    "logit": "the probability is at the boundary of 0 or 1 (separation)",
    "log": "the rate is at the boundary of 0, or too few counts inform it",
    "never_zero": "the probability of a structural zero is at the boundary of 0",
    "always_zero": "the probability of a structural zero is at the boundary of 1",
}
_UNBOUNDED = Wording(
    "unbounded",
    lambda rows, edge, names, more: (
        f"In {rows:,} rows {_EDGES[edge]}. The prior, not the data, "
        f"limits {', '.join(names)}{f' and {more:,} more' * (more > 0)} on that side."
    ),
)
_NO_OVERDISPERSION = Wording(
    "no_overdispersion",
    "The counts show no clear overdispersion, so the shape has no upper bound but the prior's; "
    "family={family!r} would serve.",
)
_NO_EXCESS_ZEROS = Wording(
    "no_excess_zeros",
    "The counts show no clear excess of zeros: theta is near its boundary of 0, and "
    "family={family!r} would serve.",
)


def boundary_notes(problem: Problem, regression: Regression, fields: Fields) -> Iterator[Note]:
    family = regression.family
    if not family.is_discrete or fields["covariates"].shape[1] < _FEWEST_DRAWS:
        return
    if "shape" in family.without and _reaches_zero(np.exp(fields["scalars"][..., 0])):
        yield _NO_OVERDISPERSION(family=family.without["shape"])
    if regression.observations.constant_side and _reaches_zero(expit(fields["side"])):
        yield _NO_EXCESS_ZEROS(family=family.without["theta"])
    yield from _unbounded(problem.covariates, fields["covariates"], "", (family.link,) * 2)
    if (side := regression.side_covariates) is not None:
        yield from _unbounded(side, fields["side"], "zero:", ("never_zero", "always_zero"))


def _reaches_zero(draws: Floats) -> bool:
    """Roughly, whether an estimate that cannot be negative is within two standard errors of 0."""
    lowest, middle = np.quantile(draws, [0.025, 0.5])
    return bool(lowest < 0.25 * middle)


def _unbounded(
    scaled: ScaledCovariates, coefficients: Floats, prefix: str, edges: tuple[str, str]
) -> Iterator[Note]:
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
            more = columns.size - len(names)
            yield _UNBOUNDED(rows=int(chosen.sum()), edge=edge, names=names, more=more)
