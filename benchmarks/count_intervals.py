"""Coverage, convergence and the choice of family on the workloads' count series."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import lagwise as lw
from replicates import in_parallel
from tables import Table, matching
from workloads import CURVES, Series, autoregression, simulate

ROWS, FAMILIES = 1500, ("poisson", "negbin", "zip")
FIRST_SEED = 10_000  # far from the seeds on which the model was developed
SERIES = 4 * len(CURVES)
SHORT_RUN = {"chains": 1, "warmup": 150, "draws": 500, "check": False}

FILTER = {"ar": 1, "background": False, "robust": False}

# The family that is fitted to Poisson counts of mean 3, and the coefficient and standard deviation
# of the noise in their log rate.
SERIAL_CASES = {"`poisson`": ("poisson", 0.8, 0.42), "`negbin`": ("negbin", 0.8, 0.13)}


def workload(seed: int, **data: Any) -> Series:
    """The curves take turns."""
    return simulate([*CURVES.values()][seed % len(CURVES)], seed, size=ROWS, **data)


def repeat(attempt: Callable[[int], Any], count: int) -> list[Any]:
    return in_parallel(attempt, range(FIRST_SEED, FIRST_SEED + count))


def fit(series: Series, seed: int, family: str, **model: Any) -> lw.Fit:
    max_lag = len(series.curve) - 1
    return lw.fit_series(series.x, series.y, max_lag, family=family, seed=seed, threads=1, **model)


def total(result: lw.Fit, series: Series) -> dict[str, float]:
    interval, truth = result.total().iloc[0], series.curve.sum()
    return {
        "covers": interval["lower"] <= truth <= interval["upper"],
        "width": interval["upper"] - interval["lower"],
    }


def curve_coverage(result: lw.Fit, series: Series) -> float:
    """Over the lags where the curve exceeds a tenth of its largest size, or all if it is flat."""
    curve, sizes = result.curve(), np.abs(series.curve)
    covers = (curve["lower"] <= series.curve) & (series.curve <= curve["upper"])
    return float(covers[(sizes > sizes.max() / 10) | (sizes.max() == 0)].mean())


def independent(family: str, seed: int) -> list[float]:
    result = fit(series := workload(seed, family=family), seed, family)
    covers = total(result, series)["covers"]
    return [curve_coverage(result, series), covers, not result.convergence_problems]


def winner(family: str, seed: int) -> tuple[str, float]:
    """With its lead in standard errors."""
    series = workload(seed, family=family)
    ranking = lw.compare({name: fit(series, seed, name, **SHORT_RUN) for name in FAMILIES})
    return ranking.index[0], abs(ranking["elpd_diff"].iloc[1]) / ranking["se_diff"].iloc[1]


def serial(family: str, coefficient: float, sd: float, seed: int) -> list[float]:
    series, rng = workload(seed), np.random.default_rng([1, seed])
    noise = sd * np.sqrt(1 - coefficient**2) * autoregression(rng, ROWS, coefficient)
    # The first rows lack their history here, and the fit leaves them out.
    signal = np.convolve(series.x, series.curve)[:ROWS]
    series = Series(series.x, rng.poisson(3 * np.exp(signal + noise)).astype(float), series.curve)
    fits = (fit(series, seed, family, **SHORT_RUN, **model) for model in ({}, FILTER))
    return [value for each in fits for value in total(each, series).values()]


def count_coverage(options: Namespace) -> Table:
    table = Table(
        f"Independent counts, default settings, {SERIES} series of {ROWS:,} rows each",
        ["Family", "Coverage of the curve", "Coverage of the total", "Converged"],
    )
    for family, _ in matching(dict.fromkeys(FAMILIES), options.only):
        table.add(family, *np.mean(repeat(partial(independent, family), SERIES), axis=0))
    return table


def family_choice(options: Namespace) -> Table:
    table = Table(
        f"The family that `lw.compare` ranks first, in {2 * len(CURVES)} series each",
        ["Counts", "First of `poisson`, `negbin` and `zip`", "Smallest lead, in standard errors"],
    )
    for family, _ in matching(dict.fromkeys(["negbin", "zip"]), options.only):
        names, leads = zip(*repeat(partial(winner, family), 2 * len(CURVES)), strict=True)
        winners = Counter(names)
        table.add(family, ", ".join(f"{name} {n}" for name, n in winners.items()), min(leads))
    return table


def serial_counts(options: Namespace) -> Table:
    count = options.series or 100
    table = Table(
        f"The total with AR(1) noise in the log rate, {count} series each",
        ["Counts", "Noise", "Coverage", "Width", "Coverage with `ar=1` alone", "Its width"],
    )
    for name, (family, coefficient, sd) in matching(SERIAL_CASES, options.only):
        means = np.mean(repeat(partial(serial, family, coefficient, sd), count), axis=0)
        table.add(name, f"AR({coefficient}), sd {sd}", *means)
    return table
