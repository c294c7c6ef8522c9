"""Leave-one-out predictions by Pareto-smoothed importance sampling (Vehtari et al. 2024).

This matches arviz-stats, which takes one row at a time and is ten times as slow.
"""

import math

import numpy as np
from scipy import special

from lagwise.base.arrays import Floats

FEWEST_DRAWS = 25
_PRIOR_SHAPE, _PRIOR_WEIGHT = 0.5, 10
_SMALLEST_QUARTILE = 1e-30  # with the largest at 1; it keeps products of eight factors finite
_FACTORS = 8
_ROUNDING = 1e-9


def reliable_shape(draws: int) -> float:
    """A row whose Pareto k is above this has an unreliable estimate."""
    return min(1 - 1 / math.log10(draws), 0.7)


def leave_one_out(log_likelihood: Floats) -> Floats:
    """From (rows, draws) to three numbers for each row: its log predictive density when left out,
    the same when not, and the Pareto k of its importance weights."""
    count = log_likelihood.shape[1]
    length = int(min(count / 5, 3 * math.sqrt(count)))
    # A weight is 1 / likelihood, so the lowest likelihoods are the tail.
    work = np.array(log_likelihood, order="C")
    work.partition(length, axis=1)
    lowest = np.sort(work[:, : length + 1], axis=1)[:, ::-1]
    least, most = lowest[:, -1:], work.max(axis=1, keepdims=True)
    log_tail, cutoff = least - lowest[:, 1:], np.exp(least - lowest[:, :1])

    scratch = np.subtract(least, work[:, length:])
    body = np.exp(scratch, out=scratch).sum(axis=1)
    work -= most
    within = np.log(np.exp(work, out=work).mean(axis=1)) + most[:, 0]

    shape, quantiles = _pareto_quantiles(np.exp(log_tail) - cutoff)
    smoothed = np.minimum(cutoff + quantiles, 1)
    with np.errstate(divide="ignore"):
        log_changes = np.log(smoothed) - log_tail
    # Outside the tail, weight times likelihood is the same in every draw.
    top = log_changes.max(axis=1, initial=0)
    weighted = np.exp(log_changes - top[:, None]).sum(axis=1) + (count - length) * np.exp(-top)
    left_out = least[:, 0] + top + np.log(weighted / (body + smoothed.sum(axis=1)))
    return np.column_stack([left_out, within, shape])


def _pareto_quantiles(excess: Floats) -> tuple[Floats, Floats]:
    """Fit a generalised Pareto distribution to each sorted row, as Zhang and Stephens (2009) do.
    Returns its shape and its expected order statistics. Where there is no fit, the row is returned
    as it is, and the shape is -inf for equal weights and inf for a few that dwarf the rest."""
    length = excess.shape[1]
    largest = excess[:, -1:]
    values = excess / np.where(largest > 0, largest, 1)
    quartile = np.maximum(values[:, int(length / 4 + 0.5) - 1, None], _SMALLEST_QUARTILE)
    points = 30 + math.isqrt(length)
    grid = 1 + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)

    # The mean of log(1 - grid * value), with one logarithm for several values.
    shapes, by_point = np.zeros(grid.T.shape), np.ascontiguousarray(grid.T)
    for first in range(0, length, _FACTORS):
        factors = values.T[first : first + _FACTORS, None].copy() * by_point
        shapes += np.log(np.subtract(1, factors, out=factors).prod(axis=0))
    shapes = shapes.T / length

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        profile = np.nan_to_num(np.log(-grid / shapes) - shapes, nan=-1e300, posinf=-1e300)
        rate = (grid * special.softmax(length * profile, axis=1)).sum(axis=1, keepdims=True)
        fitted = np.log1p(-rate * values).mean(axis=1, keepdims=True)
        shape = (length * fitted + _PRIOR_WEIGHT * _PRIOR_SHAPE) / (length + _PRIOR_WEIGHT)
        log_survival = np.log1p(-(np.arange(length) + 0.5) / length)
        quantiles = -largest * fitted / rate * np.expm1(-shape * log_survival) / shape
    is_level = largest < _ROUNDING
    failed = (quartile == _SMALLEST_QUARTILE) | ~np.isfinite(quantiles[:, :1])
    shape = np.select([is_level, failed], [-np.inf, np.inf], shape)
    return shape[:, 0], np.where(is_level | failed, excess, quantiles)
