"""Decides when chains that mix slowly should go on for longer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, slices
from lagwise.diagnostics.convergence import REPORTED, convergence_table

FEWEST_DRAWS = 2000  # over all chains; a shorter run is taken to be meant as a quick one

_MOST_THINNING = 8
_MARGIN = 1.15  # over the effective size that the diagnostics ask for
_BATCH = 50
_SUSPECT_AUTOCORRELATION_TIME = 4.0
_MOST_SUSPECTS = 32


@dataclass
class Extension:
    """The core asks `is_needed` whenever its records are full, and doubles the run if so."""

    watched: Sequence[str]  # fields
    warmup: int
    thinning: int = 1

    def is_needed(self, fields: Mapping[str, Floats]) -> bool:
        kept = [fields[name][:, self.warmup :] for name in self.watched]
        if self.thinning == _MOST_THINNING or not _is_slow(kept):
            return False
        self.thinning *= 2
        return True

    def remarks(self) -> list[str]:
        remark = f"The chains mixed slowly, so they ran on and kept one draw in {self.thinning}."
        return [remark] * (self.thinning > 1)


def _is_slow(fields: list[Floats]) -> bool:
    """Batch means pick the suspects at a small part of the cost of the diagnostics."""
    suspects = [
        (times[column], field[..., column])
        for field in fields
        for times in [_autocorrelation_times(field)]
        for column in np.flatnonzero(times > _SUSPECT_AUTOCORRELATION_TIME)
    ]
    if not suspects:
        return False
    suspects.sort(key=lambda suspect: -suspect[0])
    draws = np.array([values for _, values in suspects[:_MOST_SUSPECTS]])
    table = convergence_table([""] * len(draws), draws)
    needed = _MARGIN * REPORTED.needed_size(draws.shape[1])
    is_short = np.fmin(table["ess_bulk"], table["ess_tail"]) < needed
    return bool((is_short | (table["rhat"] > REPORTED.rhat_limits(table, draws.shape[1]))).any())


def _autocorrelation_times(field: Floats) -> Floats:
    chains, length, size = field.shape
    batch, times = min(_BATCH, length), np.empty(size)
    for columns in slices(size, chains * length):
        draws = field[:, length % batch :, columns]
        draws = draws - draws.mean(axis=(0, 1))
        bounds = 3 * np.abs(draws).mean(axis=(0, 1))  # or a heavy tail would decide alone
        draws = draws.clip(-bounds, bounds, out=draws)
        draws -= draws.mean(axis=(0, 1))
        sums = draws.reshape(-1, batch, draws.shape[-1]).sum(axis=1)
        times[columns] = (sums**2).sum(axis=0) / (np.einsum("cdp,cdp->p", draws, draws) + 1e-300)
    return times
