"""A bounded sample of a fit's rows and draws, with what the model expects and simulates there."""

from functools import cached_property

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats, Integers
from lagwise.engines.exact_fits import EXACT
from lagwise.results.likelihood import Likelihood
from lagwise.results.pointwise import as_regression
from lagwise.results.posterior import PlainPosterior, Posterior

MOST_ROWS = 20_000
FEWEST_DRAWS = 40
_STRETCHES = 20
_ALL = slice(None)


def spaced(count: int, most: int) -> Integers:
    """Up to `most` places, spread evenly over `count`."""
    kept = min(count, most)
    return (2 * np.arange(kept) + 1) * count // (2 * kept)


def few_draws(posterior: xr.Dataset, count: int) -> xr.Dataset:
    """About `count` draws, from every chain."""
    per_chain = -(-count // posterior.sizes["chain"])
    return posterior.isel(draw=spaced(posterior.sizes["draw"], per_chain))


class Sample:
    """A long table is cut to stretches of consecutive rows, or to whole strata.

    Arrays are (rows, draws), or (rows, 1) for the outcome, and are given the rows before.
    """

    def __init__(self, fit: Posterior, draws: int) -> None:
        counts, self.is_plain = None, isinstance(fit, PlainPosterior)
        if isinstance(fit, PlainPosterior):
            ends, places = fit.frequencies.values.cumsum(), spaced(fit.rows.used, MOST_ROWS)
            counts = fit.frequencies["count"].values[np.searchsorted(ends, places, side="right")]
        self.fit = as_regression(fit, counts).as_sampled()
        self.design = design = self.fit.design
        self.rows: Integers = np.arange(count := design.rows.used)
        if count > MOST_ROWS:
            if design.strata is None:
                length = MOST_ROWS // _STRETCHES
                firsts = np.linspace(0, count - length, _STRETCHES).astype(np.int64)
                self.rows = np.add.outer(firsts, np.arange(length)).ravel()
            else:
                strata = int(design.strata.max()) + 1
                order = np.random.default_rng(fit.sampling.seed).permutation(strata)
                self.rows = np.flatnonzero((order < strata * MOST_ROWS / count)[design.strata])
            design = design.select(self.rows, "not sampled")
        self._model = Likelihood(self.fit, design, few_draws(self.fit.posterior, draws))
        self.outcome: Floats = design.observed[:, None]
        self.predecessors = self._model.observations.predecessors

    @cached_property
    def expected(self) -> Floats:
        return self._model.expected(_ALL, given_past=True)

    @cached_property
    def replicates(self) -> Floats:
        random = np.random.default_rng(self.fit.sampling.seed)
        return self._model.simulate(_ALL, random, given_past=True)

    @cached_property
    def rate(self) -> Floats:
        """The mean of a count that is not a structural zero."""
        return np.exp(self._model.predictor.mean(_ALL))

    @cached_property
    def variance(self) -> Floats:
        trials = self._model.design.trials
        return self.fit.family.variance(self.expected, None if trials is None else trials[:, None])

    def scaled(self, outcomes: Floats) -> Floats:
        """Their errors, in units of each row's sigma, or else of the root of its variance."""
        if self.fit.family.side == "scale" and (log_sigma := self._model.side(_ALL)) is not None:
            return np.asarray((outcomes - self.expected) * np.exp(-log_sigma))
        floor = 0.1 * self.fit.family.is_discrete  # or a count with a tiny mean would decide all
        return np.asarray((outcomes - self.expected) / np.sqrt(self.variance + floor))

    @cached_property
    def residuals(self) -> Floats:
        return self.scaled(self.outcome)

    @property
    def has_noise(self) -> bool:
        """If not, the residuals hold nothing but the estimates' own error."""
        return bool(np.ptp(self.design.observed)) and not EXACT.among(self.fit.notes)

    def about_intervals(self, unadjusted: str) -> str:
        """What a misfit of the errors means for them."""
        is_robust = self.fit.plan.is_robust
        return "the intervals rest on the robust step" if is_robust else unadjusted

    @property
    def has_trials(self) -> bool:
        return self.design.trials is not None and self.design.trials.max() > 1
