"""Whether the default call's intervals hold where the outcome moves with time by itself."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

import lagwise as lw
import studies
from accuracy import SEEDS, repeat
from replicates import in_parallel
from tables import Table, matching
from workloads import CURVES

# The RMSE of the total in a model written by hand for each study.
EXPERT = {
    **{"walks": 0.095, "trends": 0.19, "faint_drift": 0.058, "drifting_counts": 0.018},
    **{"seasons": 0.011, "shared_shocks": 0.057, "districts": 0.069},
}
OTHER_SETTINGS: dict[str, dict[str, Any]] = {
    "walks": {"size": 120, "drift": 0.1, "total": 0.5},
    "trends": {"size": 300, "power": 3.0, "total": 0.0},
    "faint_drift": {"size": 800, "share": 0.15, "memory": 0.97},
    "drifting_counts": {"size": 700, "mean": 3, "spread": 0.25},
    "seasons": {"years": 2, "mean": 10, "peak": 60},
    "serial_strata": {"size": 730, "mean": 20, "spread": 0.25},
    "rare_outcome": {"size": 720, "every": 6, "memory": 0.6},
    "shared_shocks": {"units": 10, "periods": 120, "common": 0.8},
    "national_exposure": {"units": 60, "periods": 30},
    "varying_strength": {"units": 12, "periods": 100, "spread": 0.5},
    "districts": {"side": 8, "years": 8, "outbreaks": 0.4, "memory": 0.9},
}


def attempt(name: str, settings: dict[str, Any], seed: int) -> tuple[float, ...]:
    study = getattr(studies, name)(seed, **settings)
    fit = lw.fit(study.formula, study.table, **study.options, seed=seed, threads=1, progress=False)
    total, truth = fit.total().iloc[0], study.curve.sum()
    covers, is_widened = total["lower"] <= truth <= total["upper"], fit.data.widening is not None
    return covers, total["mean"] - truth, total["sd"], is_widened, not fit.convergence_problems


def _studies(options: Namespace, title: str, cases: dict[str, dict[str, Any]]) -> Table:
    count = options.series or 200
    columns = ["Study", "Series", "Coverage", "RMSE", "Over an expert's", "Mean sd over RMSE"]
    table = Table(title, [*columns, "Widened", "Converged"])
    for name, settings in matching(cases, options.only):
        seeds = range(count * 3 // 10 if name == "districts" else count)
        found = np.array(in_parallel(partial(attempt, name, settings), seeds))
        covers, _, sd, widened, converged = found.mean(axis=0)
        error = np.sqrt(np.mean(found[:, 1] ** 2))
        expert = error / EXPERT[name] if name in EXPERT and not settings else ""
        label = f"`{name}({', '.join(f'{k}={v}' for k, v in settings.items())})`"
        table.add(label, len(seeds), covers, error, expert, sd / error, widened, converged)
    return table


def awkward(options: Namespace) -> Table:
    cases: Any = {study.__name__: {} for study in studies.AWKWARD}
    return _studies(options, "The total, on awkward series and panels", cases)


def awkward_varied(options: Namespace) -> Table:
    return _studies(options, "The total, with other settings", OTHER_SETTINGS)


def clean(options: Namespace) -> Table:
    table = Table(
        f"Clean Gaussian series, {SEEDS} of each curve",
        ["Curve", "Width of the total, over that with no background or robust step"],
    )
    ratios = []
    for name, _ in matching(CURVES, options.only):
        ours, plain = (
            np.mean([each.total_width for each in repeat(name, SEEDS, model)])
            for model in ({}, {"background": False, "robust": False})
        )
        ratios.append(ours / plain)
        table.add(name, ratios[-1])
    table.add("mean", np.mean(ratios))
    return table
