"""A bounded sample of a fit's rows and draws, with what the model expects and simulates there."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats, Integers
from lagwise.engines.observations import Selection, log_scale_offsets
from lagwise.mcmc.variables import pooled
from lagwise.model.design import Design
from lagwise.results.likelihood import Likelihood

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

MOST_ROWS = 20_000
_STRETCHES = 20


def spaced(count: int, most: int) -> Integers:
    """Up to `most` places, spread evenly over `count`."""
    kept = min(count, most)
    return (2 * np.arange(kept) + 1) * count // (2 * kept)


def few_draws(posterior: xr.Dataset, count: int) -> xr.Dataset:
    """About `count` draws, from every chain."""
    return posterior.isel(
        draw=spaced(posterior.sizes["draw"], -(-count // posterior.sizes["chain"]))
    )


class PlainSample:
    """Of `fit_zip`. Arrays are (rows, draws), or (rows, 1) for the outcome."""

    def __init__(self, fit: "Fit", draws: int) -> None:
        assert fit.frequencies is not None
        places = np.searchsorted(
            fit.frequencies.values.cumsum(), spaced(fit.rows.used, MOST_ROWS), side="right"
        )
        posterior = few_draws(fit.posterior, draws)
        theta, rate = pooled(posterior["theta"]), pooled(posterior["lambda"])
        self.outcome: Floats = fit.frequencies["count"].values[places, None].astype(float)
        self.rate: Floats = np.broadcast_to(rate, (len(places), len(rate)))
        random = np.random.default_rng(fit.sampling.seed)
        counts = random.poisson(np.minimum(self.rate, 1e18)).astype(float)
        self.replicates: Floats = counts * (random.random(counts.shape) >= theta)


class Sample:
    """Of a regression. A long table is cut to stretches of consecutive rows, or to whole strata.

    Arrays are (rows, draws), or (rows, 1) for the outcome, and are given the rows before.
    """

    def __init__(self, fit: "Fit", design: Design, draws: int) -> None:
        count = design.rows.used
        blocks: list[Selection] = [slice(0, count)]
        if count > MOST_ROWS and design.strata is None:
            length = MOST_ROWS // _STRETCHES
            firsts = np.linspace(0, count - length, _STRETCHES).astype(np.int64)
            blocks = [slice(first, first + length) for first in firsts.tolist()]
            continues = design.continues.copy()
            continues[firsts] = False  # or an autoregression would need every row in between
            design = replace(design, continues=continues)
        elif count > MOST_ROWS and design.strata is not None:
            strata = int(design.strata.max()) + 1
            random = np.random.default_rng(fit.sampling.seed)
            chosen = random.permutation(strata) < strata * MOST_ROWS / count
            blocks = [np.flatnonzero(chosen[design.strata])]
        self.design, self._blocks, self._seed = design, blocks, fit.sampling.seed
        self.posterior = few_draws(fit.posterior, draws)
        self._likelihood = Likelihood(self.posterior, design, fit.family)
        self.rows: Integers = np.r_[*blocks]
        self.outcome: Floats = design.observed[self.rows, None]
        self.predecessors = self._likelihood.observations.predecessors[self.rows]

    def _gather(self, compute: Callable[..., Floats | None]) -> Floats:
        return np.concatenate([np.asarray(compute(block)) for block in self._blocks])

    @cached_property
    def expected(self) -> Floats:
        return self._gather(lambda rows: self._likelihood.expected(rows, given_past=True))

    @cached_property
    def replicates(self) -> Floats:
        random = np.random.default_rng(self._seed)
        return self._gather(lambda rows: self._likelihood.simulate(rows, random, given_past=True))

    @cached_property
    def rate(self) -> Floats:
        """The mean of a count that is not a structural zero."""
        return np.exp(self._gather(self._likelihood.predictor.mean))

    @cached_property
    def count_variance(self) -> Floats:
        """As under the Poisson or the binomial distribution."""
        if self.design.trials is None:
            return self.expected
        return self.expected * (1 - self.expected / self.design.trials[self.rows, None])

    @cached_property
    def scaled_noise(self) -> Floats:
        """A continuous outcome's errors in units of each row's sigma."""
        if self.design.side is None:
            log_sigma = np.log(pooled(self.posterior["sigma"]))
        else:
            log_sigma = self._gather(self._likelihood.predictor.side)
        log_sigma = log_sigma + log_scale_offsets(self.design)[self.rows, None]
        return np.asarray((self.outcome - self.expected) * np.exp(-log_sigma))
