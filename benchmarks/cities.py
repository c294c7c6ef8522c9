"""Pooled surfaces of temperature and deaths: their coverage, and their time beside dlnm's."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import lagwise as lw
from lagwise.pooling.burden import site_burdens, summed
from lagwise.results.attribution import Request, measure_of
from replicates import in_parallel
from studies import DATA, Study, cities
from tables import Table, matching

LEAST_COVERAGE = 0.9
# Pooling reads only the means of the sites' fits. The robust step needs more draws than these.
SHORT = {"chains": 1, "warmup": 60, "draws": 80, "check": False, "robust": False}
QUIET = {"threads": 1, "progress": False}
SETTINGS: dict[str, tuple[int, dict[str, Any]]] = {
    "as given": (20, {}),
    "as given, with default fits": (3, {"sampling": {}}),
    "10 large cities, a straighter cold arm": (10, {"count": 10, "mean": 150, "power": 1.5}),
    "12 small cities, a more curved cold arm": (40, {"count": 12, "mean": 20, "power": 2.5}),
}


def estimates(fit: lw.Fit, truth: pd.Series) -> pd.DataFrame:
    effects = fit.response(at=[truth["low"], truth["high"]], reference=truth["least"])
    table = pd.concat([effects, fit.minimum()]).set_axis(["cold", "heat", "least"])
    return table.assign(truth=truth)


def judged(study: Study, sites: Mapping[str, lw.Fit], pooled: Any) -> pd.DataFrame:
    """Each estimate with its interval and its truth, by the name of the quantity."""
    truth, deaths = study.more["truth"], study.table.groupby("city")["y"].sum()
    tables = [estimates(pooled.site(name), truth.loc[name]) for name in sites]
    # What `pooled.attributable` gives by site and over all, from one pass.
    burdens = [*site_burdens(pooled.data, sites, Request(None, None, None, None, ()))]
    measure, true = measure_of(False, None, 0.95), truth.loc[[*sites], "fraction"]
    fractions = pd.concat(each.table(measure, 0.95).loc[["total"]] for each in burdens)
    tables.append(fractions.assign(truth=true.to_numpy()).rename({"total": "fraction"}))
    whole = summed(iter(burdens)).table(measure, 0.95).loc[["total"]]
    tables.append(whole.assign(truth=np.average(true, weights=deaths[true.index])))
    return pd.concat(tables)[["mean", "lower", "upper", "truth"]]


def replicate(
    seed: int, sampling: Mapping[str, Any] = SHORT, **settings: Any
) -> tuple[pd.DataFrame, float]:
    """Also gives the CPU seconds of the pooling, which has the default chains."""
    study = cities(seed, **settings)
    sites = lw.fit_many(study.formula, study.table, seed=seed, **study.options, **sampling, **QUIET)
    start = time.process_time()
    pooled = sites.pool(**QUIET)
    seconds = time.process_time() - start
    return judged(study, sites, pooled.thin(8)), seconds


def coverage(options: Namespace) -> Table:
    names = ["cold", "heat", "least", "fraction", "total"]
    table = Table(
        "Pooled cities: the coverage of 95% intervals, and the error of the log relative risks",
        [
            *("Studies", "Cold", "Heat", "Minimum", "Fraction", "Total fraction"),
            *("RMSE, cold", "RMSE, heat", "Most seconds to pool"),
        ],
    )
    for name, (count, settings) in matching(SETTINGS, options.only):
        tables, seconds = zip(
            *in_parallel(partial(replicate, **settings), range(count)), strict=True
        )
        found = pd.concat(tables)
        covered = found["truth"].between(found["lower"], found["upper"]).groupby(level=0).mean()
        errors = ((found["mean"] - found["truth"]) ** 2).groupby(level=0).mean() ** 0.5
        shares = [f"{share:.2f}" for share in covered[names]]
        table.add(f"{count}, {name}", *shares, *errors[["cold", "heat"]], max(seconds))
        table.verdict(covered.min() >= LEAST_COVERAGE)
    return table


def speed(options: Namespace) -> Table:
    study = cities(0)
    table = Table("20 cities with default settings on one thread", ["Step", "CPU seconds"])
    start = time.process_time()
    sites = lw.fit_many(study.formula, study.table, seed=1, **study.options, **QUIET)
    table.add("lagwise, the fits", time.process_time() - start)
    for seed in range(1, options.seeds + 1):
        start = time.process_time()
        sites.pool(seed=seed, **QUIET)
        table.add(f"lagwise, pooling with seed {seed}", time.process_time() - start)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        study.table.to_csv(file.name, index=False)
        table.add("dlnm, the fits", float(options.peers.run_r("cities.R", file.name)["seconds"]))
    return table


def north_west(options: Namespace) -> Table:
    """A broad and gentle effect of cold, which a prior could shrink away."""
    known = options.peers.run_r("north_west.R", path := DATA / "england_wales.csv")
    days = lw.read_table(path).query("region == 'North West'")
    mean, share = np.array(known["mean"]), 1 / known["dispersion"]
    truth = np.average(1 - np.exp(-np.array(known["log_risk"])), weights=mean)
    formula = 'death ~ dl(tmean, 21, shape="spline") + ns(date, per_year=8) + C(date.dt.day_name())'

    def fraction(seed: int) -> pd.Series:
        deaths = np.random.default_rng(seed).negative_binomial(mean * share / (1 - share), share)
        rows = days.assign(death=np.r_[days["death"][:21], deaths])
        fit = lw.fit(formula, rows, family="negbin", time="date", seed=seed, **QUIET)
        return fit.attributable().loc["total"]

    found = pd.DataFrame(in_parallel(fraction, range(options.series or 60)))
    covered = ((found["lower"] <= truth) & (truth <= found["upper"])).mean()
    title = "North West's attributable fraction, on deaths simulated from dlnm's fit"
    table = Table(title, ["Series", "True per cent", "Mean estimate", "Coverage"])
    table.add(len(found), 100 * truth, 100 * found["mean"].mean(), covered)
    table.verdict(covered >= LEAST_COVERAGE and abs(found["mean"].mean() / truth - 1) <= 0.1)
    return table
