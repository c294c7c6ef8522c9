"""Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman 2018) of the core.

When the parameters come from the prior and the data from the model, the rank of the true value
among posterior draws is uniform. Any module of this package may list its own `CASES`.
"""

import pkgutil
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from lagwise.mcmc.sampling import Run
from replicates import in_parallel
from tables import Table, matching

RANKS, BINS = 100, 10
SMALLEST_P = 0.001

Fields = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Case:
    """`replicate(rng, sample)` simulates one data set, and returns each quantity's true value and
    its draws, as (draw, ...). `sample(core_function, *arguments)` gives thinned fields."""

    replicate: Callable[..., tuple[Fields, Fields]]
    planted_error: bool = False
    warmup: int = 300
    thinning: int = 10

    def ranks(self, seed: list[int]) -> dict[str, int]:
        rng = np.random.default_rng(seed)

        def sample(function: Callable[..., Fields], *arguments: object) -> Fields:
            seeds = [rng.integers(2**32, size=4).tolist()]
            run = Run(seeds, self.warmup, (RANKS - 1) * self.thinning, 1, lambda done: None)
            fields = function(*arguments, run)
            return {
                name: values[0, self.warmup :: self.thinning] for name, values in fields.items()
            }

        truth, draws = self.replicate(rng, sample)
        return {
            name + (f"[{index}]" if np.ndim(value) else ""): rank
            for name, value in truth.items()
            for index, rank in enumerate(np.ravel((draws[name] < value).sum(axis=0)))
        }


def all_cases() -> dict[str, Case]:
    modules = [
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return {name: case for module in modules for name, case in getattr(module, "CASES", {}).items()}


def calibration(options: Namespace) -> Table:
    """The p-value is the smallest of the quantities' chi-squared tests, times their number."""
    count = options.series or 500
    table = Table(
        f"Simulation-based calibration, {count:,} simulations each",
        ["Case", "Quantities", "Least uniform", "Adjusted p", "Coverage of 90% intervals", "Check"],
    )
    for name, case in matching(all_cases(), options.only):
        replicates = in_parallel(case.ranks, ([each, *name.encode()] for each in range(count)))
        labels, ranks = list(replicates[0]), np.array([list(row.values()) for row in replicates])
        counts = [np.bincount(column * BINS // RANKS, minlength=BINS) for column in ranks.T]
        p_values = stats.chisquare(counts, axis=1).pvalue
        adjusted = min(1.0, float(p_values.min()) * len(labels))
        coverage = np.mean((ranks >= 0.05 * RANKS) & (ranks < 0.95 * RANKS), axis=0)
        verdict = table.verdict((adjusted < SMALLEST_P) == case.planted_error)
        table.add(
            *(name, len(labels), f"`{labels[p_values.argmin()]}`", adjusted),
            f"{coverage.min():.3f} to {coverage.max():.3f}",
            "caught" if case.planted_error and verdict == "passed" else verdict,
        )
    return table
