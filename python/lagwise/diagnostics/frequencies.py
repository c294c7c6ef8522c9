"""How often each count was observed, and how often the model predicts it."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from lagwise.arrays import Floats, Integers
from lagwise.results.intervals import summarise
from lagwise.results.parameters import pooled

if TYPE_CHECKING:
    from lagwise.results.fit import Fit

_MOST_BINS = 30
_REPLICATES = 1000


def frequency_table(fit: "Fit", level: float) -> pd.DataFrame:
    """`observed`, and the usual four columns for the prediction, for each range of counts."""
    if fit.frequencies is None:
        raise ValueError("this needs a model of counts")
    firsts = _bins(fit.frequencies)
    places = np.searchsorted(firsts, fit.frequencies["count"].values, side="right") - 1
    observed = np.bincount(places, fit.frequencies.values, len(firsts)).astype(np.int64)
    table = summarise(_plain_replicates(fit, firsts), _labels(firsts), level)
    table.insert(0, "observed", observed)
    return table


def _bins(frequencies: xr.DataArray) -> Integers:
    """The first count of each bin. Zero has a bin of its own, and the last bin has no end."""
    values, times = frequencies["count"].values, frequencies.values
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


def _plain_replicates(fit: "Fit", firsts: Integers) -> Floats:
    """(replicate, bin), at a cost that does not depend on the number of counts."""
    random = np.random.default_rng(fit.sampling.seed)
    theta, rate = (pooled(fit.posterior[name]) for name in ("theta", "lambda"))
    chosen = random.integers(len(theta), size=(_REPLICATES, 1))
    below = theta[chosen] + (1 - theta[chosen]) * special.pdtr(firsts[1:] - 1, rate[chosen])
    shares = np.diff(np.maximum.accumulate(below, axis=1).clip(0, 1), prepend=0, append=1)
    return random.multinomial(fit.rows.used, shares).astype(float)
