"""How often each count was observed, and how often the model predicts it."""

import numpy as np
import pandas as pd
from scipy import special

from lagwise.base.arrays import Floats, Integers
from lagwise.checks.replicates import Sample
from lagwise.mcmc.variables import pooled
from lagwise.results.intervals import summarise
from lagwise.results.posterior import PlainPosterior, Posterior

_MOST_BINS = 30
_REPLICATES = 1000
_SIMULATED_TABLES = 200


def frequency_table(fit: Posterior, level: float) -> pd.DataFrame:
    """`observed`, and the usual four columns for the prediction, for each range of counts."""
    if not fit.family.has_frequencies:
        raise ValueError(f"this needs a model of counts, not family={fit.family.name!r}")
    if not isinstance(fit, PlainPosterior):
        sample = Sample(fit, _SIMULATED_TABLES)
        values, times = np.unique(sample.outcome, return_counts=True)
        firsts = _bins(values, times)
        replicates = np.array([_binned(firsts, counts) for counts in sample.replicates.T])
    else:
        values, times = fit.frequencies["count"].values, fit.frequencies.values
        firsts = _bins(values, times)
        replicates = _plain_replicates(fit, firsts)
    table = summarise(replicates.astype(float), _labels(firsts), level)
    table.insert(0, "observed", _binned(firsts, values, times))
    return table


def _binned(firsts: Integers, values: Floats, times: Integers | None = None) -> Integers:
    places = np.searchsorted(firsts, values, side="right") - 1
    return np.bincount(places, times, len(firsts)).astype(np.int64)


def _bins(values: Floats, times: Integers) -> Integers:
    """The first count of each bin. Zero has a bin of its own, and the last bin has no end."""
    if values[-1] == 0:
        return np.arange(2)
    positive = values > 0
    ends = np.quantile(
        values[positive], [0.001, 0.999], weights=times[positive], method="inverted_cdf"
    )
    low, high = int(ends[0]) - 1, int(ends[1]) + 1
    low = 1 if low < high / 4 else low
    return np.union1d([0, 1], np.arange(low, high + 1, -(-(high - low + 1) // _MOST_BINS)))


def _labels(firsts: Integers) -> "pd.Index[str]":
    pairs = zip(firsts[:-1], firsts[1:] - 1, strict=True)
    labels = [f"{first}" if first == last else f"{first} to {last}" for first, last in pairs]
    return pd.Index([*labels, f"{firsts[-1]}+"], name="count")


def _plain_replicates(fit: Posterior, firsts: Integers) -> Integers:
    """(replicate, bin), at a cost that does not depend on the number of counts."""
    random = np.random.default_rng(fit.sampling.seed)
    theta, rate = (pooled(fit.posterior[name]) for name in ("theta", "lambda"))
    chosen = random.integers(len(theta), size=(_REPLICATES, 1))
    below = theta[chosen] + (1 - theta[chosen]) * special.pdtr(firsts[1:] - 1, rate[chosen])
    shares = np.diff(np.maximum.accumulate(below, axis=1).clip(0, 1), prepend=0, append=1)
    return random.multinomial(fit.rows.used, shares)
