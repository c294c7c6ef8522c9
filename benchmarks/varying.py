"""Curves that vary with a modifier or by level: accuracy, coverage and cost of the default call."""

import time
import warnings
from argparse import Namespace
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import lagwise as lw
from replicates import in_parallel
from studies import DATA, Study, modified, varying_strength
from tables import Table, matching

VALUES = np.linspace(-0.9, 0.9, 7)
# Each with the RMSE of mgcv's te(L, M, by = X, bs = "ps", k = c(12, 6)) on seeds 0 to 9.
CHANGES = {"size and timing": ({}, 0.0069), "none": ({"change": 0, "delay": 0}, 0.0054)}
SERIES, PEER_SEEDS = 100, 10

SUMMERS = "death ~ dl(tmean, 10, {}) + ns(yday, df=4) * C(year) + C(dow)"
UNPENALISED = "shape='bs', x_degree=2, x_knots=['50%', '90%'], prior='logknots', lag_knots=2"
YEARS = ["1993-08-01", "2000-01-01", "2006-08-01"]


def fitted(formula: str, table: pd.DataFrame, **options: Any) -> tuple[lw.Fit, float]:
    """With the processor's seconds."""
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=lw.ConvergenceWarning):
        fit = lw.fit(formula, table, **{"seed": 1, "threads": 1, "progress": False, **options})
    return fit, time.process_time() - began


def with_option(study: Study, option: str, seed: int = 1) -> tuple[lw.Fit, float]:
    return fitted(f"{study.formula[:-1]}, {option})", study.table, **study.options, seed=seed)


def scores(table: pd.DataFrame, truth: Any) -> tuple[float, float]:
    """The RMSE and the coverage."""
    covered = (table["lower"] <= truth) & (truth <= table["upper"])
    return np.sqrt(np.mean((table["mean"] - truth) ** 2)), covered.mean()


def _modifier(settings: dict[str, float], seed: int) -> tuple[float, ...]:
    fit, _ = with_option(study := modified(seed, **settings), "modifier=m", seed)
    curves = pd.concat(fit.curve(given=value) for value in VALUES)
    is_claimed = abs(fit.difference("90%", "10%").attrs["probability"] - 0.5) > 0.475
    truth = study.more["curve_at"](VALUES).ravel()
    return *scores(curves, truth), is_claimed, not fit.convergence_problems


def modifier(options: Namespace) -> Table:
    columns = ["Change", "Series", "RMSE", "RMSE, seeds 0 to 9", "Over mgcv's", "Coverage"]
    table = Table("A curve that varies with a number", [*columns, "Change claimed", "Converged"])
    for name, (settings, peer) in matching(CHANGES, options.only):
        found = np.array(in_parallel(partial(_modifier, settings), range(options.series or SERIES)))
        (error, *shares), first = found.mean(axis=0), found[:PEER_SEEDS, 0].mean()
        table.add(name, len(found), error, first, first / peer, *shares)
    return table


def _by_level(seed: int) -> tuple[float, ...]:
    fit, _ = with_option(study := varying_strength(seed), "vary=unit", seed)
    quick = {"time": "period", "ar": 0, "chains": 1, "draws": 400, "check": False}
    alone = (fitted(study.formula, rows, **quick)[0] for _, rows in study.table.groupby("unit"))
    return (
        scores(fit.total(), study.curve.sum())[1],
        *scores(fit.totals(), study.more["totals"]),
        *scores(pd.concat(each.total() for each in alone), study.more["totals"]),
        fit.data.widening is not None,
        not fit.convergence_problems,
    )


def by_level(options: Namespace) -> Table:
    columns = ["Population covered", "Units' RMSE", "Units covered", "RMSE alone", "Covered alone"]
    table = Table(
        f"Totals in {options.series or SERIES} panels of 30 units",
        [*columns, "Widened", "Converged"],
    )
    table.add(*np.mean(in_parallel(_by_level, range(options.series or SERIES)), axis=0))
    return table


def speed(options: Namespace) -> Table:
    cases = {
        "modified": (modified, "modifier=m"),
        "200 units": (partial(varying_strength, units=200), "vary=unit"),
        "2,000 units": (partial(varying_strength, units=2000), "vary=unit"),
    }
    table = Table("Seconds on one thread", ["Study", "Varying", "Plain", "Ratio", "Converged"])
    with_option(varying_strength(0), "vary=unit")  # late imports
    for name, (make, option) in matching(cases, options.only):
        runs = []
        for study in map(make, range(options.seeds)):
            (fit, seconds), plain = with_option(study, option), with_option(study, "")[1]
            runs.append((seconds, plain, not fit.convergence_problems))
        seconds, plain, converged = zip(*runs, strict=True)
        table.add(
            name, median(seconds), median(plain), median(seconds) / median(plain), all(converged)
        )
    return table


def adaptation(options: Namespace) -> Table:
    days = lw.read_table(DATA / "london.csv").query("6 <= month <= 9")
    cases = {
        "Unpenalised, linear change": f"{UNPENALISED}, modifier=date, modifier_df=1",
        "Default surface, linear change": "shape='spline', modifier=date, modifier_df=1",
        "Default surface and change": "shape='spline', modifier=date",
        "Default surface, no change": "shape='spline'",
    }
    title = "London's summers: relative risk at the 99th percentile against the median"
    table, heat = Table(title, ["Model", *YEARS, "Seconds"]), {"at": "99%", "reference": "50%"}
    for name, term in matching(cases, options.only):
        fit, seconds = fitted(SUMMERS.format(term), days, family="poisson", time="date")
        given = YEARS if "modifier" in term else [None] * len(YEARS)
        rows = (fit.total(ratio=True, given=each, **heat).iloc[0] for each in given)
        table.add(
            name, *map("{0[mean]:.2f} ({0[lower]:.2f} to {0[upper]:.2f})".format, rows), seconds
        )
    return table
