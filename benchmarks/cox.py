"""Whether the default Cox fit covers the curve of `studies.follow_up`."""

from argparse import Namespace

import numpy as np

import lagwise as lw
from replicates import in_parallel
from studies import follow_up
from tables import Table

LEAST_COVERAGE = 0.9


def _judged(seed: int) -> list[float]:
    study = follow_up(seed)
    fit = lw.fit(study.formula, study.table, **study.options, seed=seed, threads=1, progress=False)
    curve, total, truth = fit.curve(), fit.total().iloc[0], study.curve
    return [
        total["lower"] <= truth.sum() <= total["upper"],
        np.mean((curve["lower"] <= truth) & (truth <= curve["upper"])),
        curve["lower"].iloc[truth.argmax()] <= truth.max() <= curve["upper"].iloc[truth.argmax()],
        total["mean"] / truth.sum(),
        not fit.convergence_problems,
    ]


def coverage(options: Namespace) -> Table:
    columns = ["Total", "Lags", "Peak", "Total over the truth", "Converged", "Check"]
    count = options.series or 200
    table = Table(f"Cox: coverage of 95% intervals in {count} cohorts", columns)
    found = np.mean(in_parallel(_judged, range(100, 100 + count)), axis=0)
    table.add(*found.tolist(), table.verdict(min(found[:2]) >= LEAST_COVERAGE))
    return table
