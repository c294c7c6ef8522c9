"""Coverage, convergence and the choice of family on the workloads' count series."""

import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

import lagwise as lw
from tables import Table, matching
from workloads import CURVES, Series, autoregression, simulate

ROWS = 1500
FIRST_SEED = 10_000  # far from the seeds on which the model was developed
SERIES = 4 * len(CURVES)
SHORT_RUN = {"chains": 1, "warmup": 150, "draws": 500, "check": False}

FILTER = {"ar": 1, "background": False, "robust": False}

# The family that is fitted to Poisson counts of mean 3, and the coefficient and standard deviation
# of the noise in their log rate.
SERIAL_CASES = {"`poisson`": ("poisson", 0.8, 0.42), "`negbin`": ("negbin", 0.8, 0.13)}


def workloads(count: int, **data: Any) -> Iterator[tuple[int, Series]]:
    """The curves take turns."""
    for seed, shape in zip(range(FIRST_SEED, FIRST_SEED + count), cycle(CURVES.values())):
        yield seed, simulate(shape, seed, **{"size": ROWS} | data)


def fit(series: Series, seed: int, family: str, **model: Any) -> lw.Fit:
    max_lag = len(series.curve) - 1
    with warnings.catch_warnings(action="ignore", category=lw.ConvergenceWarning):
        return lw.fit_series(
            series.x, series.y, max_lag, family=family, seed=seed, threads=1, **model
        )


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


def count_coverage(options: Namespace) -> Table:
    table = Table(
        f"Independent counts, default settings, {SERIES} series of {ROWS:,} rows each",
        ["Family", "Coverage of the curve", "Coverage of the total", "Converged"],
    )
    for family, _ in matching(dict.fromkeys(["poisson", "negbin", "zip"]), options.only):
        outcomes = []
        for seed, series in workloads(SERIES, family=family):
            result = fit(series, seed, family)
            covers = total(result, series)["covers"]
            outcomes.append(
                [curve_coverage(result, series), covers, not result.convergence_problems]
            )
        table.add(family, *np.mean(outcomes, axis=0))
    return table


def family_choice(options: Namespace) -> Table:
    table = Table(
        f"The family that `lw.compare` ranks first, in {2 * len(CURVES)} series each",
        ["Counts", "First of `poisson`, `negbin` and `zip`", "Smallest lead, in standard errors"],
    )
    for family, _ in matching(dict.fromkeys(["negbin", "zip"]), options.only):
        winners, leads = Counter[str](), []
        for seed, series in workloads(2 * len(CURVES), family=family):
            ranking = lw.compare(
                {
                    name: fit(series, seed, name, **SHORT_RUN)
                    for name in ("poisson", "negbin", "zip")
                }
            )
            winners[ranking.index[0]] += 1
            leads.append(abs(ranking["elpd_diff"].iloc[1]) / ranking["se_diff"].iloc[1])
        table.add(family, ", ".join(f"{name} {n}" for name, n in winners.items()), min(leads))
    return table


def serial_counts(options: Namespace) -> Table:
    table = Table(
        f"The total with AR(1) noise in the log rate, {options.series} series each",
        ["Counts", "Noise", "Coverage", "Width", "Coverage with `ar=1` alone", "Its width"],
    )
    for name, (family, coefficient, sd) in matching(SERIAL_CASES, options.only):
        ours, filtered = [], []
        for seed, series in workloads(options.series):
            rng = np.random.default_rng([1, seed])
            noise = sd * np.sqrt(1 - coefficient**2) * autoregression(rng, ROWS, coefficient)
            # The first rows lack their history here, and the fit leaves them out.
            signal = np.convolve(series.x, series.curve)[:ROWS]
            counts = rng.poisson(3 * np.exp(signal + noise)).astype(float)
            series = Series(series.x, counts, series.curve)
            ours.append(total(fit(series, seed, family, **SHORT_RUN), series))
            filtered.append(total(fit(series, seed, family, **SHORT_RUN, **FILTER), series))
        means = (pd.DataFrame(each).mean() for each in (ours, filtered))
        table.add(name, f"AR({coefficient}), sd {sd}", *pd.concat(means))
    return table
