"""How a lagged outcome passes an effect on to later steps."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.families.parameters import partial_autocorrelations
from lagwise.mcmc.variables import pooled
from lagwise.model.design import Design
from lagwise.model.feedback import Feedback
from lagwise.results.predictor import coefficients, term_variable

_MOST_UNSTABLE = 0.025  # of the draws
_FADED = 1e-3  # of an impulse
_LONGEST_RESPONSE = 1000


@dataclass(frozen=True)
class Dynamics:
    """In each stable draw, the outcome gains `weights` times its own values at `lags`."""

    lags: Integers
    weights: Floats  # (lags, stable draws)
    is_stable: Flags

    @staticmethod
    def of(feedback: Feedback, posterior: xr.Dataset, design: Design) -> "Dynamics | None":
        """None where an effect has no limit that can be worked out."""
        if not feedback.is_linear:
            return None
        slopes = coefficients(posterior, design.covariates, "mean")
        parts = [
            (lag, weight * slopes[column])
            for column, weights in feedback.columns.items()
            for lag, weight in weights.items()
        ]
        for term in (term for term in design.terms if term.name in feedback.terms):
            by_lag = pooled(term_variable(posterior, term.name)).T
            curve = zip(term.labels["lag"], by_lag, strict=True)
            weights = feedback.terms[term.name].items()
            parts += [(at + lag, weight * draws) for at, draws in curve for lag, weight in weights]
        lags = np.unique([lag for lag, _ in parts])
        by_lag = np.zeros((lags[-1], slopes.shape[1]))
        for lag, draws in parts:
            by_lag[lag - 1] += draws
        with np.errstate(all="ignore"):
            is_stable = np.abs(partial_autocorrelations(by_lag.T)).max(axis=1) < 1
        if np.mean(~is_stable) > _MOST_UNSTABLE:
            return None
        return Dynamics(lags, by_lag[lags - 1][:, is_stable], is_stable)

    @cached_property
    def memory(self) -> int:
        """The steps after which an impulse has faded, in all but the slowest draws."""
        follower, quiet = Follower(self), 0
        follower.step(np.ones(self.weights.shape[1]))
        for steps in range(1, _LONGEST_RESPONSE + self.lags[-1]):
            is_quiet = bool(np.mean(np.abs(follower.step(0.0)) > _FADED) <= _MOST_UNSTABLE)
            if (quiet := (quiet + 1) * is_quiet) == self.lags[-1]:
                return int(steps - quiet + 1)
        return _LONGEST_RESPONSE

    def response(self, direct: Floats) -> Floats:
        """From (stable draws, ..., lags) to the same with `memory` more lags."""
        follower, by_lag = Follower(self), [*direct.T, *[np.zeros_like(direct.T[0])] * self.memory]
        return np.array([follower.step(effect) for effect in by_lag]).T

    def long_run(self, direct: Floats) -> Floats:
        """The limit of the running sum of `response`."""
        return np.asarray((direct.sum(axis=-1).T / (1 - self.weights.sum(axis=0))).T)


class Follower:
    """Follows a change in the outcome from step to step. The draws are the last axis."""

    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics
        self._past: deque[Floats] = deque(maxlen=int(dynamics.lags[-1]))

    def step(self, direct: Floats | float) -> Floats:
        change = direct + np.zeros(self._dynamics.weights.shape[1])
        for lag, weights in zip(self._dynamics.lags, self._dynamics.weights, strict=True):
            if lag <= len(self._past):
                change = change + weights * self._past[-lag]
        self._past.append(change)
        return change

    def skip(self, steps: int) -> None:
        """Passes over steps that have no direct effect."""
        if steps > self._dynamics.memory:
            self._past.clear()
            return
        for _ in range(steps):
            self.step(0.0)
