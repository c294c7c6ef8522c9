"""A likelihood's scalar parameters: unconstrained in the core, named in a posterior."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from lagwise.base.arrays import Floats
from lagwise.engines.draws import Draws
from lagwise.families import Family

_LARGEST_COUNT_AR = 0.98  # as in cpp/families/rate_filter.cpp


def label_scalars(draws: Draws, family: Family, order: int, scalars: Floats) -> None:
    """`scalars` is (chain, iteration, scalar)."""
    if family.shape == "nu":
        draws.posterior.add("nu", 1 + np.exp(scalars[..., 0]))
    elif family.counts and (family.shape or order):
        draws.posterior.add("shape", np.exp(-2 * scalars[..., 0]))
    if order and family.counts:
        draws.posterior.add("ar", _LARGEST_COUNT_AR * expit(scalars[..., 1]))
        if family.shape:
            draws.posterior.add("ar_share", expit(scalars[..., 2]))
    elif order:
        draws.add_autoregression(_coefficients(np.tanh(scalars[..., -order:] / 2)))


def unconstrained(named: Mapping[str, Floats], family: Family, order: int) -> list[Floats]:
    """The inverse of `label_scalars`, for arrays whose first axis is the draws."""
    scalars = []
    if family.shape == "nu":
        scalars.append(np.log(named["nu"] - 1))
    elif family.counts and (family.shape or order):
        scalars.append(-0.5 * np.log(named["shape"]))
    if order and family.counts:
        scalars.append(log_odds(named["ar"] / _LARGEST_COUNT_AR))
        if family.shape:
            scalars.append(log_odds(named["ar_share"]))
    elif order:
        scalars += list(2 * np.arctanh(partial_autocorrelations(named["ar"].reshape(-1, order))).T)
    return scalars


def log_odds(probability: Floats) -> Floats:
    """Finite even for a draw that was rounded to 0 or 1."""
    return np.asarray(logit(probability.clip(0, 1)).clip(-700, 700))


def _coefficients(partials: Floats) -> Floats:
    """The Durbin-Levinson recursion, along the last axis."""
    result = partials.copy()
    for m in range(1, result.shape[-1]):
        result[..., :m] -= result[..., m, None] * result[..., m - 1 :: -1]
    return result


def partial_autocorrelations(coefficients: Floats) -> Floats:
    result = coefficients.copy()
    for m in range(result.shape[-1] - 1, 0, -1):
        last = result[..., m, None]
        result[..., :m] = (result[..., :m] + last * result[..., m - 1 :: -1]) / (1 - last**2)
    return result
