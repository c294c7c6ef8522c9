"""The default prior of a history, on real weekly PM2.5 in 1,000 pregnancies."""

from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd

import lagwise as lw
from accuracy import SEEDS, Outcome, coverage, error
from replicates import in_parallel
from studies import DATA
from tables import Table, matching
from workloads import Vector, bump

WEEKS = np.arange(1, 38)


def window(first: int, last: int) -> Vector:
    return 1.0 * (first <= WEEKS) * (last >= WEEKS)


# Each with the RMSE recorded for dlmtree 1.2.0 on the same data sets, if there is one.
CASES = {
    "-0.1 in weeks 16 to 21": (-0.1 * window(16, 21), 0.0128),
    "-0.1 in weeks 32 to 37": (-0.1 * window(32, 37), 0.0101),
    "-0.05 in weeks 1 to 12": (-0.05 * window(1, 12), 0.0087),
    "0.07 in weeks 14 to 26": (0.07 * window(14, 26), None),
    "0.2 in weeks 8 to 10": (0.2 * window(8, 10), None),
    "0.12 in weeks 3 to 8 and 27 to 33": (0.12 * (window(3, 8) + window(27, 33)), None),
    "A bump of 0.12 at week 12, sd 2.5": (0.12 * bump(WEEKS, 12, 2.5), None),
    "A bump of 0.06 at week 24, sd 6": (0.06 * bump(WEEKS, 24, 6), None),
    "A decay from 0.15 in week 37": (0.15 * np.exp((WEEKS - 37) / 4), None),
}


def attempt(curve: Vector, seed: int) -> Outcome:
    x = pd.read_csv(DATA / "pregnancy_exposures.csv.gz")[[f"PM25_{each}" for each in WEEKS]].values
    x = (x - x.mean()) / x.std()
    y = x @ curve + np.random.default_rng(seed).standard_normal(len(x))
    fit = lw.fit("y ~ dl(x)", {"x": x, "y": y}, seed=seed, threads=1, progress=False)
    return Outcome.of(fit, curve)


def histories(options: Namespace) -> Table:
    table = Table(
        f"Histories of 37 weeks, default settings, seeds 0 to {SEEDS - 1}",
        ["Effect", "RMSE x 1,000", "Ratio to dlmtree", "Coverage", "Converged"],
    )
    for name, (curve, peer) in matching(CASES, options.only):
        found = in_parallel(partial(attempt, curve), range(SEEDS))
        ratio, converged = error(found) / peer if peer else "", sum(f.converged for f in found)
        table.add(name, 1000 * error(found), ratio, coverage(found), converged)
    return table
