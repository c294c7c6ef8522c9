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
SERIES, REPETITIONS = 4 * len(CURVES), 200
SHORT_RUN = {"chains": 1, "warmup": 150, "draws": 500, "check": False}

# The family that is fitted, and the arguments of the series.
SERIAL_CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "poisson": ("poisson", {"family": "poisson"}),
    "negbin": ("negbin", {"family": "negbin"}),
    "zip": ("zip", {"family": "zip"}),
    "poisson, 500 rows": ("poisson", {"family": "poisson", "size": 500}),
}
# The coefficient and standard deviation of the log rate's noise, under Poisson counts of mean 3.
WEAK_CASES = {"none": (0.0, 0.0), "short": (0.5, 0.25), "slow": (0.8, 0.13)}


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
        "ar": "ar" in result.posterior,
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
        f"The total's 95% interval with `rate_ar=0.8`, {REPETITIONS} series each",
        ["Counts", "Got `ar=1`", "Coverage", "Coverage of `free`", "Width over `free`"],
    )
    for name, (family, data) in matching(SERIAL_CASES, options.only):
        ours, free = [], []
        for seed, series in workloads(REPETITIONS, rate_ar=0.8, **data):
            ours.append(total(fit(series, seed, family, **SHORT_RUN), series))
            same_errors = SHORT_RUN | {"prior": "free", "ar": int(ours[-1]["ar"])}
            free.append(total(fit(series, seed, family, **same_errors), series))
        a, b = pd.DataFrame(ours).mean(), pd.DataFrame(free).mean()
        table.add(name, a["ar"], a["covers"], b["covers"], a["width"] / b["width"])
    return table


def weakly_serial_counts(options: Namespace) -> Table:
    table = Table(
        f"The total's 95% interval near the automatic term's threshold, {REPETITIONS} series each",
        ["Noise in the log rate", "Got `ar=1`", "Coverage", "Coverage of those without it"],
    )
    for name, (coefficient, sd) in matching(WEAK_CASES, options.only):
        rows = []
        for seed, series in workloads(REPETITIONS):
            rng = np.random.default_rng([1, seed])
            noise = sd * np.sqrt(1 - coefficient**2) * autoregression(rng, ROWS, coefficient)
            # The first rows lack their history here, and the fit leaves them out.
            signal = np.convolve(series.x, series.curve)[:ROWS]
            counts = rng.poisson(3 * np.exp(signal + noise)).astype(float)
            series = Series(series.x, counts, series.curve)
            rows.append(total(fit(series, seed, "negbin", **SHORT_RUN), series))
        outcomes = pd.DataFrame(rows)
        without = outcomes["covers"][~outcomes["ar"]].mean()
        label = f"{name}: AR({coefficient}), sd {sd}"
        table.add(label, outcomes["ar"].mean(), outcomes["covers"].mean(), without)
    return table
