"""Decides when chains that mix slowly should go on for longer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from lagwise.base.arrays import Floats, slices
from lagwise.base.notes import Note, Wording
from lagwise.mcmc.convergence import (
    HYPERPARAMETERS,
    REPORTED,
    Standard,
    convergence_table,
    least_sizes,
)

# From the core's fields, the reported parameters: arrays of (chain, draw, parameter).
Watched = Callable[[Mapping[str, Floats]], list[Floats]]

RAN_ON = Wording(
    "ran_on",
    "The chains mixed slowly, so they were extended and thinned to one draw in {thinning}.",
)

_FEWEST_DRAWS = 2000  # over all chains; a shorter run is taken to be meant as a quick one
_MOST_CHAINS = 8  # all must stay in memory until it is known whether they go on
_MOST_THINNING = 8
_MARGIN = 1.15  # over the effective size that the diagnostics ask for
_BATCH = 50
_SUSPECT_SHARE = 0.25  # of the autocorrelation time that would fail
_MOST_SUSPECTS = 32


def may_extend(chains: int, draws: int) -> bool:
    return chains <= _MOST_CHAINS and chains * draws >= _FEWEST_DRAWS


@dataclass
class Extension:
    """The core asks `is_needed` whenever its records are full, and doubles the run if so."""

    watched: Watched
    warmup: int
    thinning: int = 1

    def is_needed(self, fields: Mapping[str, Floats]) -> bool:
        kept = {name: values[:, self.warmup :] for name, values in fields.items()}
        if self.thinning == _MOST_THINNING or not (
            _is_slow(self.watched(kept), REPORTED)
            or _is_slow(
                [v for k, v in kept.items() if k.endswith("hyperparameters")], HYPERPARAMETERS
            )
        ):
            return False
        self.thinning *= 2
        return True

    def notes(self) -> list[Note]:
        return [RAN_ON(thinning=self.thinning)] * (self.thinning > 1)


def _is_slow(fields: list[Floats], standard: Standard) -> bool:
    """Batch means pick the suspects at a small part of the cost of the diagnostics."""
    chains, length, _ = fields[0].shape
    needed = _MARGIN * standard.needed_size(chains)
    suspect_time = min(_SUSPECT_SHARE * chains * length / needed, _BATCH / 2)
    suspects = [
        (time, field[..., column])
        for field in fields
        for column, time in enumerate(_autocorrelation_times(field))
        if time > suspect_time
    ]
    if not suspects:
        return False
    suspects.sort(key=lambda suspect: -suspect[0])
    draws = np.array([values for _, values in suspects[:_MOST_SUSPECTS]])
    table = convergence_table([""] * len(draws), draws)
    sizes = least_sizes(table)
    return bool(((sizes < needed) | (table["rhat"] > standard.rhat_limits(sizes, chains))).any())


def _autocorrelation_times(field: Floats) -> Floats:
    """Of each column or, for slow tails, of its distance from its mean."""
    chains, length, size = field.shape
    times = np.zeros(size)
    for columns in slices(size, chains * length):
        draws = field[:, length % _BATCH :, columns]
        draws = (draws - draws.mean(axis=(0, 1))).reshape(-1, draws.shape[-1])
        bounds = 3 * np.abs(draws).mean(axis=0)  # or a heavy tail would decide alone
        draws = draws.clip(-bounds, bounds, out=draws)
        for values in (np.abs(draws), draws):
            values -= values.mean(axis=0)
            sums = values.reshape(-1, _BATCH, values.shape[-1]).sum(axis=1)
            found = (sums**2).sum(axis=0) / (np.einsum("dp,dp->p", values, values) + 1e-300)
            times[columns] = np.fmax(times[columns], found)
    return times
