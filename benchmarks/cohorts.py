"""Whether intervals hold for outcomes joined to a series, and how often a window is false."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import lagwise as lw
from replicates import in_parallel
from studies import persistent
from tables import Table, matching

CURVE = 0.1 * np.exp(-np.arange(11) / 2.5)
JOINED: dict[str, dict[str, Any]] = {
    "120 nests, independent": {"rows": 120, "days": 200, "shock": 0},
    "120 nests, lasting shocks": {"rows": 120, "days": 200, "memory": 0.8},
    "Births, daily shocks": {},
    "Births, lasting shocks": {"memory": 0.8},
    "Births, a shared season": {"season": 1, "days": 1100},
    "Births in 6 towns, each with its own lasting shocks": {"towns": 6, "memory": 0.8},
    "Births on 3,000 days, daily shocks": {"days": 3000, "rows": 15_000},
    "Births, yes or no, lasting shocks": {"memory": 0.8, "family": "binomial"},
}
WEEKS = np.arange(1, 38)
WINDOWS = {
    "none": 0.0 * WEEKS,
    "weeks 11 to 18": 0.05 * ((WEEKS >= 11) & (WEEKS <= 18)),
}


def births(
    seed: int,
    rows: int = 4000,
    days: int = 400,
    towns: int = 1,
    shock: float = 0.5,
    memory: float = 0,
    season: float = 0,
    family: str = "gaussian",
) -> tuple[float, ...]:
    random, wave = np.random.default_rng(seed), season * np.cos(np.arange(days) / 58.13)
    x = persistent(random, (towns, days), 0.7) + wave
    means = lfilter(CURVE, 1, x) + shock * persistent(random, x.shape, memory) + wave / 2
    town, day = random.integers(towns, size=rows), random.integers(len(CURVE), days, rows)
    y = means[town, day] + random.normal(size=rows)
    if family == "binomial":
        y = 1 * (random.random(rows) < expit(means[town, day] - 1))
    dates = pd.date_range("2010-01-01", periods=days)
    series = {"town": np.repeat(range(towns), days), "date": np.tile(dates, towns), "x": x.ravel()}
    table = {"town": town, "date": dates[day], "y": y}
    model: Any = {"exposures": series, "time": "date", "group": "town", "family": family}
    fits = [_fit("y ~ dl(x, 14)", table, seed, **model, ar=ar) for ar in (None, 0)]
    totals = [fit.total().iloc[0] for fit in fits]
    covers = [each["lower"] <= CURVE.sum() <= each["upper"] for each in totals]
    error, sd = totals[0]["mean"] - CURVE.sum(), totals[0]["sd"]
    return error, sd, not fits[0].convergence_problems, *covers


def pregnancies(seed: int, curve: Any) -> tuple[float, ...]:
    random = np.random.default_rng(seed)
    x = persistent(random, (1000, len(WEEKS)), 0.7)
    table = {"x": x, "y": x @ curve + random.normal(size=len(x))}
    fit = _fit("y ~ dl(x, labels=range(1, 38))", table, seed)
    is_far = np.convolve(curve, np.ones(5), "same") == 0
    found = []
    for band in fit.curve(simultaneous=True), fit.curve():
        is_clear = ((band["lower"] > 0) | (band["upper"] < 0)).to_numpy()
        found += [is_clear[is_far].any(), is_clear[curve != 0].sum()]
    return tuple(found)


def _fit(formula: str, table: Any, seed: int, **model: Any) -> lw.Fit:
    return lw.fit(formula, table, **model, seed=seed, threads=1, progress=False)


def joined(options: Namespace) -> Table:
    count = options.series or 50
    table = Table(
        f"The total, for outcomes joined to a series; {count} data sets of each",
        ["Study", "Coverage", "Mean sd over RMSE", "Converged", "Coverage with `ar=0`"],
    )
    for name, settings in matching(JOINED, options.only):
        found = np.array(in_parallel(partial(births, **settings), range(count)))
        _, sd, converged, covers, unguarded = found.mean(axis=0)
        table.add(name, covers, sd / np.sqrt(np.mean(found[:, 0] ** 2)), converged, unguarded)
    return table


def windows(options: Namespace) -> Table:
    count = options.series or 100
    table = Table(
        f"Windows in 37 weeks of 1,000 pregnancies; {count} data sets of each",
        ["Effect", "Any false week", "True weeks found", "Pointwise: false", "Pointwise: found"],
    )
    for name, curve in matching(WINDOWS, options.only):
        table.add(name, *np.mean(in_parallel(partial(pregnancies, curve=curve), range(count)), 0))
    return table
