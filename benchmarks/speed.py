"""Effective draws per second beside other samplers.

That is the smallest bulk or tail effective size over the lags, over the time of the whole call with
its warm-up, on one thread. No program's imports, compilation or diagnostics are counted. Nor is the
drawing of coefficients that a peer has integrated out.
"""

import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from subprocess import TimeoutExpired

import numpy as np
import pandas as pd

import lagwise as lw
from monte_carlo import Draws, bulk_size, largest_rhat, largest_z, tail_size
from peers.problem import Problem
from tables import Table, figure, matching
from workloads import CURVES, simulate

PEER_WARMUP = 300
LARGEST_RHAT = 1.05


@dataclass(frozen=True)
class Timing:
    seconds: float
    draws: Draws

    @property
    def rate(self) -> float:
        return min(bulk_size(self.draws), tail_size(self.draws)) / self.seconds


def timed(call: Callable[[], lw.Fit]) -> tuple[float, lw.Fit]:
    began = time.perf_counter()
    fit = call()
    return time.perf_counter() - began, fit


def time_lagwise(fit: Callable[..., lw.Fit], names: list[str], seeds: range) -> list[Timing]:
    fit = partial(fit, threads=1, check=False, progress=False)
    fit(draws=10)  # late imports
    runs = [timed(partial(fit, seed=seed)) for seed in seeds]
    return [
        Timing(seconds, np.dstack([result.posterior[name].values for name in names]))
        for seconds, result in runs
    ]


def comparison(title: str, samplers: list[str]) -> Table:
    columns = ["lagwise over the fastest", "The same, by default", "Its seconds", "Largest z"]
    return Table(
        f"{title}: effective draws per second", ["Workload", "lagwise", *samplers, *columns]
    )


def add_comparison(
    table: Table, name: str, ours: list[Timing], default: list[Timing], theirs: list[list[Timing]]
) -> None:
    """Medians over the runs that converged. `Largest z` compares the posterior means with those of
    the best-mixed peer run: a value far above 4 would mean that the models differ. The `default`
    call also fits a background, which the peers do not."""
    cells, rates, converged = [], [], []
    for runs in [ours, *theirs]:
        good = [run for run in runs if largest_rhat(run.draws) <= LARGEST_RHAT]
        rates.append(median(run.rate for run in good) if good else 0.0)
        converged.append(good)
        if good:
            share = f" ({len(good)} of {len(runs)} converged)" if len(good) < len(runs) else ""
            cells.append(figure(rates[-1]) + share)
        else:
            cells.append("did not converge" if runs else "out of time")
    peer_draws = [run.draws for runs in converged[1:] for run in runs]
    table.add(
        name,
        *cells,
        rates[0] / max(rates[1:]) if peer_draws else "",
        median(run.rate for run in default) / max(rates[1:]) if peer_draws else "",
        median(run.seconds for run in ours),
        largest_z(ours[0].draws, max(peer_draws, key=bulk_size)) if peer_draws else "",
    )


def time_peer(
    options: Namespace,
    model: str,
    data: dict,
    select: Callable,
    sampler: str,
    seeds: range,
    **settings: object,
) -> list[Timing]:
    try:
        runs = options.peers.sample(
            sampler, model, data, seeds=seeds, warmup=PEER_WARMUP, **settings
        )
    except TimeoutExpired:
        return []
    return [Timing(run.seconds, select(run.draws)) for run in runs]


def race(run: Callable[..., list[Timing]], samplers: list[str], seeds: range) -> list[list[Timing]]:
    """A peer can take minutes, so one whose first run has under half the best rate stops there."""
    timings = [run(sampler, seeds[:1]) for sampler in samplers]
    best = max((first.rate for runs in timings for first in runs), default=0)
    for sampler, runs in zip(samplers, timings, strict=True):
        if runs and seeds[1:] and runs[0].rate >= best / 2:
            runs += run(sampler, seeds[1:])
    return timings


def peer_settings(problem: Problem) -> dict:
    """Peers fail on counts unless they start near the fit without lags."""
    if "centre" not in problem.data:
        return {"keep": ["variances", "weights", "sigma"], "start": {}}
    start = {"level": 0.01, "slow": 0.01, "intercept": problem.data["centre"]}
    return {"keep": ["d"], "start": start}


def lag_curves(
    options: Namespace, title: str, samplers: list[str], cases: dict[str, tuple[str, str, int]]
) -> Table:
    table = comparison(title, samplers)
    for name, (family, shape, size) in matching(cases, options.only):
        series = simulate(CURVES[shape], 1, size=size, family=family)
        fit = partial(lw.fit_series, series.x, series.y, 50, family=family, draws=options.draws)
        seeds = range(1, options.seeds + 1)
        ours, default = (time_lagwise(partial(fit, ar=ar), ["x"], seeds) for ar in (0, None))
        problem = Problem.of(series.x, series.y, 50, family)
        model = "gaussian" if family == "gaussian" else "counts"
        settings = peer_settings(problem) | {"draws": options.draws}
        run = partial(time_peer, options, model, problem.data, problem.curve, **settings)
        add_comparison(table, name, ours, default, race(run, samplers, seeds))
    return table


def gaussian(options: Namespace) -> Table:
    cases = {f"`{shape}`": ("gaussian", shape, 500) for shape in ("decay", "displacement", "sharp")}
    return lag_curves(options, "Gaussian, 500 rows, 51 lags", list(options.samplers), cases)


def counts(options: Namespace) -> Table:
    cases = {f"`{family}`": (family, "delayed", 1500) for family in ("poisson", "zip", "negbin")}
    samplers = [sampler for sampler in options.samplers if sampler != "numpyro"]
    return lag_curves(options, "Counts, `delayed`, 1,500 rows, 51 lags", samplers, cases)


def plain_zip(options: Namespace) -> Table:
    values, draws = np.repeat([0, 5, 6], [49, 886, 65]), 100 * options.draws
    names, seeds = ["theta", "lambda"], range(1, options.seeds + 1)
    ours = time_lagwise(partial(lw.fit_zip, values, draws=draws), names, seeds)
    data = {"n": len(values), "zeros": int(np.sum(values == 0)), "total": int(values.sum())}
    theirs = time_peer(
        options,
        "plain_zip",
        data,
        lambda kept: np.dstack(list(kept.values())),
        "nutpie",
        seeds,
        keep=names,
        start={},
        draws=draws,
    )
    table = comparison("Plain zero-inflated Poisson", ["nutpie"])
    add_comparison(table, f"1,000 counts, 4 chains of {draws:,}", ours, ours, [theirs])
    return table


def chicago(options: Namespace) -> Table:
    formula = "death ~ dl(o3, 40) + ns(date, per_year=7) + C(dow)"
    table = Table(f"Chicago, Poisson: `{formula}`", ["Program", "Seconds", "Total log RR per 100"])
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        theirs = options.peers.run_r("chicago.R", file.name, options.seeds)
        days = pd.read_csv(file.name)
    fit = partial(lw.fit, formula, days, family="poisson", time="date", ar=0, progress=False)
    fit(draws=10, check=False)
    for threads in (2, 1):
        runs = [
            timed(partial(fit, seed=seed, threads=threads, draws=options.draws))
            for seed in range(1, options.seeds + 1)
        ]
        total = float(runs[0][1].cumulative(per=100)["mean"].iloc[-1])
        name = f"lagwise, posterior and diagnostics, `threads={threads}`"
        table.add(name, median(seconds for seconds, _ in runs), total)
    for name, (seconds, total) in theirs.items():
        table.add(name, float(seconds), 100 * total)
    return table
