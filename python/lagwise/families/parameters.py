"""A likelihood's own parameters: unconstrained in the core, which names them, and named here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import xarray as xr
from scipy.special import expit, logit

from lagwise.base.arrays import Floats
from lagwise.base.native import core


@dataclass(frozen=True)
class Parameter:
    """Its methods work along a last axis of length `size`."""

    name: str
    size: int
    transform: str
    scale: float
    shift: float

    def value(self, free: Floats) -> Floats:
        if self.transform == "exp":
            return self.shift + np.exp(self.scale * free)
        if self.transform == "logistic":
            return np.asarray(self.scale * expit(free))
        return _coefficients(np.tanh(self.scale * free))

    def free(self, posterior: xr.Dataset) -> Floats:
        """The inverse of `value`, as (draws, size)."""
        values = posterior[self.name].values.reshape(-1, self.size)
        if self.transform == "exp":
            return np.asarray(np.log(values - self.shift) / self.scale)
        if self.transform == "logistic":  # finite even for a draw that was rounded to an end
            return np.asarray(logit((values / self.scale).clip(0, 1)).clip(-700, 700))
        return np.arctanh(partial_autocorrelations(values)) / self.scale


@dataclass(frozen=True)
class Parameters:
    side: Parameter | None  # what the side predictor is, where it has no formula
    scalars: tuple[Parameter, ...]

    def named(self, scalars: Floats) -> Iterator[tuple[str, Floats]]:
        end = 0
        for each in self.scalars:
            yield each.name, each.value(scalars[..., end : (end := end + each.size)])

    def free(self, posterior: xr.Dataset) -> list[Floats]:
        """The draws of each unconstrained scalar."""
        return [column for each in self.scalars for column in each.free(posterior).T]


@cache
def parameters(family: str, order: int, is_stratified: bool) -> Parameters:
    found = core.likelihood_parameters(family, order, is_stratified)
    side = found["side"] and Parameter(**found["side"])
    return Parameters(side, tuple(Parameter(**each) for each in found["scalars"]))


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
