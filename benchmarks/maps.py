"""Panels of districts, with a spatial effect, a season for each state and random shocks."""

import tempfile
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np

import lagwise as lw
from replicates import in_parallel
from scaling import megabytes
from speed import timed
from studies import Study, districts
from tables import Table

TERMS = " + spatial(district, edges) + s(month, cyclic=12, by=state) + (1 | state:date)"


def fit_study(study: Study, seed: int) -> lw.Fit:
    edges = study.more["edges"]  # noqa: F841
    options = {"seed": seed, "threads": 1, "progress": False, **study.options}
    return lw.fit(study.formula + TERMS, study.table, **options)


def measure(side: int, seed: int) -> tuple[float, float, float, float]:
    """Seconds, peak memory, and the total effect with its standard deviation."""
    seconds, fit = timed(partial(fit_study, districts(0, side, memory=0), seed))
    return seconds, megabytes("VmHWM"), *fit.total().iloc[0][["mean", "sd"]]


def speed(options: Namespace) -> Table:
    table = Table(
        "Districts by 144 months, negative binomial, one thread",
        ["Program", "Districts", "Seconds", "Peak MB", "Total (true 0.26)", "Its sd"],
    )
    with tempfile.TemporaryDirectory() as folder:
        study, paths = districts(0, memory=0), [Path(folder, name) for name in "ab"]
        study.table.to_csv(paths[0])
        study.more["edges"].to_csv(paths[1])
        seconds, *total = options.peers.run_r("districts.R", *paths, options.seeds)["bam"]
    table.add("mgcv's `bam`", 144, float(seconds), "", *total)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as apart:
        for side, seeds in ((12, options.seeds), (38, 1)):
            runs = apart.map(partial(measure, side), range(1, seeds + 1))
            table.add("lagwise", side**2, *map(median, zip(*runs, strict=True)))
    return table


def judge(seed: int) -> tuple[bool, float, bool]:
    study = districts(seed, memory=0)
    fit = fit_study(study, seed)
    total, draws = fit.total().iloc[0], fit.posterior["spatial(district)"].values
    centred, truth = draws - draws.mean(axis=-1, keepdims=True), study.more["levels"]
    lower, upper = np.quantile(centred, [0.025, 0.975], axis=(0, 1)) + truth.mean()
    is_covered = total["lower"] < study.curve.sum() < total["upper"]
    return is_covered, np.mean((lower < truth) & (truth < upper)), not fit.convergence_problems


def coverage(options: Namespace) -> Table:
    count = options.series or 40
    table = Table(
        f"Shares of {count} studies of districts",
        ["Total covered", "Centred levels covered", "Converged"],
    )
    table.add(*np.mean(in_parallel(judge, range(100, 100 + count)), axis=0))
    return table


def sparse_intercepts(options: Namespace) -> Table:
    table = Table(
        "3,000 random intercepts, with five rows and 0.3 events each, Poisson, two threads",
        ["Seed", "Seconds", "Converged"],
    )
    units, steps, curve = 3000, 8, [0.15, 0.1, 0.05, 0]
    unit, step = np.divmod(np.arange(units * steps), steps)
    for seed in range(1, options.seeds + 1):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=unit.size)
        effect = np.convolve(x, curve)[: unit.size] + rng.normal(scale=0.5, size=units)[unit]
        y = rng.poisson(0.06 * np.exp(effect) / np.exp(effect).mean())
        panel = {"y": y, "x": x, "unit": unit, "step": step}
        model = {"family": "poisson", "time": "step", "group": "unit", "threads": 2, "seed": seed}
        seconds, fit = timed(partial(lw.fit, "y ~ dl(x, 3) + (1 | unit)", panel, **model))
        table.add(seed, seconds, "no" if fit.convergence_problems else "yes")
    return table
