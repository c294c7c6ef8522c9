"""Non-linear terms beside dlnm: accuracy on simulated surfaces, and time on London's deaths."""

import time
from argparse import Namespace
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import lagwise as lw
from replicates import in_parallel
from studies import DATA
from tables import Table, matching
from workloads import Vector, autoregression, bump

DAYS, MAX_LAG, REFERENCE, SERIES = 2000, 21, 18.0, 20
LAGS = np.arange(MAX_LAG + 1.0)
LONDON = DATA / "london.csv"


def spread(effects: Vector, weights: Vector) -> Vector:
    return np.outer(effects, weights / weights.sum())


# Each gives the log risk at (exposure, lag).
SURFACES: dict[str, Callable[[Vector], Vector]] = {
    "plane": lambda x: spread(0.01 * x, MAX_LAG + 1 - LAGS),
    "temperature": lambda x: (
        spread(0.0012 * np.minimum(x - 18, 0) ** 2, LAGS * np.exp(-LAGS / 3.5))
        + spread(0.007 * np.maximum(x - 18, 0) ** 2, np.exp(-LAGS / 1.2))
    ),
    "threshold": lambda x: spread(0.04 * np.maximum(x - 17, 0), bump(LAGS, 2, 2)),
    "saturating": lambda x: spread(0.15 * np.tanh((x - 10) / 4), bump(LAGS, 7, 3)),
    "none": lambda x: spread(0 * x, 1 + 0 * LAGS),
}


def simulate(surface: Callable[[Vector], Vector], seed: int) -> dict[str, Any]:
    """A seasonal temperature, and Poisson counts of about 100 a day."""
    random = np.random.default_rng(seed)
    season = 6 * np.sin(np.arange(DAYS) * 2 * np.pi / 365.25)
    x = 11.5 + season + 2 * autoregression(random, DAYS, 0.8)
    risks = sum(np.roll(column, lag) for lag, column in enumerate(surface(x).T))
    y = random.poisson(100 * np.exp(risks - risks.mean()))
    at = np.linspace(*np.percentile(x, [1, 99]), 25).round(4)
    return {"x": x.tolist(), "y": y.tolist(), "at": at.tolist()}


def ours(numbered: tuple[int, dict[str, Any]]) -> tuple[Vector, Vector, Vector]:
    seed, case = numbered
    table = {"x": case["x"], "y": case["y"]}
    formula = f'y ~ dl(x, {MAX_LAG}, shape="spline")'
    fit = lw.fit(formula, table, family="poisson", seed=seed, chains=2, draws=300, check=False)
    draws = np.stack([fit.curve_draws(at=x, reference=REFERENCE) for x in case["at"]], axis=1)
    return draws.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)


def theirs(cases: list[dict[str, Any]], options: Namespace) -> list[dict[str, Vector]]:
    cases = [case | {"max_lag": MAX_LAG, "reference": REFERENCE} for case in cases]
    fits = options.peers.fit_r("surfaces.R", cases)["fits"]
    signs = np.array([0, -1.96, 1.96])[:, None, None]
    return [{name: f["mean"] + signs * f["se"] for name, f in fit.items()} for fit in fits]


def accuracy(options: Namespace) -> Table:
    table = Table(
        f"Surfaces: {SERIES} Poisson series of {DAYS:,} days each",
        ["Surface", "Program", "RMSE x 1,000", "Coverage"],
    )
    for name, surface in matching(SURFACES, options.only):
        cases = [simulate(surface, seed) for seed in range(100, 100 + SERIES)]
        fits = theirs(cases, options)
        truth = np.array(
            [surface(np.array(c["at"])) - surface(np.array([REFERENCE])) for c in cases]
        )
        results = {"lagwise": in_parallel(ours, enumerate(cases))}
        for program, found in (results | {p: [fit[p] for fit in fits] for p in fits[0]}).items():
            mean, lower, upper = np.moveaxis(np.array(found), 1, 0)
            error = np.sqrt(np.mean((mean - truth) ** 2))
            table.add(name, program, 1000 * error, np.mean((lower <= truth) & (truth <= upper)))
    return table


def london(options: Namespace) -> Table:
    formula = 'death ~ dl(tmean, 21, shape="spline") + ns(date, per_year=8) + C(dow)'
    table = Table(f"London: `{formula}`", ["Program", "Seconds", "RR at 1%", "RR at 99%"])
    if not LONDON.exists():
        table.add("skipped: ../shared/data/london.csv is absent", "", "", "")
        return table
    days, seconds = pd.read_csv(LONDON), []
    for seed in range(1, options.seeds + 1):
        start = time.perf_counter()
        fit = lw.fit(formula, days, family="negbin", time="date", seed=seed, threads=2)
        seconds.append(time.perf_counter() - start)
    risks = fit.response(at=["1%", "99%"], reference=19.8, ratio=True)["mean"]
    table.add("lagwise, posterior and diagnostics, `threads=2`", median(seconds), *risks)
    for name, figures in options.peers.run_r("london.R", LONDON, options.seeds).items():
        table.add(name, *map(float, figures))
    return table
