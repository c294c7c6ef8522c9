"""All that the zero-inflated Poisson model reads of plain counts, and what they leave open."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from lagwise.base.notes import Note, Wording

VAGUE_GAMMA = (0.01, 0.01)
_FEWEST_REPEATS = 5

_ONE = Wording(
    "one_count", "A single count cannot tell theta from lambda, so the priors decide much."
)
_ALL_ZERO = Wording(
    "all_zero",
    "Every count is zero, so the data cannot tell theta from lambda: either theta is near 1 or "
    "lambda is near 0, and the priors decide.",
)
_NO_ZERO = Wording("no_zero", "No count is zero, so the data say only that theta is small.")
_FEW_REPEATS = Wording(
    "few_repeats",
    "Too few counts are above 1 for the data to tell theta from lambda. They fix the mean, "
    "(1 - theta) lambda, and the priors decide much of the rest.",
)
_PULLED = Wording(
    "prior_pulls",
    "Counts this large feel the default prior, which lowers lambda by {percent:.2g}%; "
    "lambda_prior=(0.01, {rate:.0e}) would not.",
)


@dataclass(frozen=True)
class Totals:
    size: int
    zeros: int
    repeats: int  # counts of 2 or more
    total: float

    @staticmethod
    def of(frequencies: xr.DataArray) -> "Totals":
        values, times = frequencies["count"].values.astype(float), frequencies.values
        zeros, repeats = int(times[values == 0].sum()), int(times[values > 1].sum())
        return Totals(int(times.sum()), zeros, repeats, float(values @ times))

    def notes(self, gamma: tuple[float, float]) -> Iterator[Note]:
        positives = self.size - self.zeros
        if self.size == 1:
            yield _ONE()
        elif not positives:
            yield _ALL_ZERO()
        elif not self.zeros:
            yield _NO_ZERO()
        elif self.repeats < _FEWEST_REPEATS and self.total < 3 * positives:
            yield _FEW_REPEATS()
        # The default prior's rate acts as a hundredth of a count of zero, which huge counts feel.
        pull = gamma[1] / (gamma[1] + positives)
        if gamma == VAGUE_GAMMA and pull * np.sqrt(self.total) > 0.5:
            yield _PULLED(percent=100 * pull, rate=0.01 * positives / self.total)
