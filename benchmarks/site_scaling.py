"""Time and memory to fit, resume and pool many sites. It needs Linux and two cores."""

import resource
import tempfile
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import lagwise as lw
from many_sites import simulate_sites
from tables import Table
from workloads import WEAK_CURVES

FORMULA = "y ~ dl(x, 30) + ns(day, df=19) + C(day % 7)"
DAYS = 1000


def run(data: Path, out: Path, family: str, workers: int) -> list[float]:
    """The table's row. Call it in a fresh process, whose peak memory is then the driver's."""

    def timed(work):
        started = time.perf_counter()
        result = work()
        return result, time.perf_counter() - started

    def fit_many():
        model = {"family": family, "time": "day", "seed": 1}
        return lw.fit_many(FORMULA, data, by="site", out=out, threads=workers, **model)

    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    sites, fitting = timed(fit_many)
    memory = peak()
    resumed, resuming = timed(fit_many)
    if sites.failures or len(resumed.reused) < len(sites):
        raise RuntimeError(f"some sites failed or were fitted twice:\n{resumed}")
    pooled, pooling = timed(lambda: sites.pool(threads=workers))
    _, totals = timed(pooled.totals)
    disk = sum(path.stat().st_size for path in out.glob("sites/*")) / 2**20
    return [fitting, memory, resuming, pooling, totals, peak(), disk]


def write_sites(folder: Path, count: int, family: str) -> None:
    sizes = 1 + 0.5 * np.random.default_rng(1).normal(size=(count, 1))
    table = simulate_sites(sizes * WEAK_CURVES["faint"](np.arange(31.0)), DAYS, 1, family, 0.5)
    table.to_parquet(folder, partition_cols=["site"], max_partitions=count)


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def site_scaling(options: Namespace) -> Table:
    count, family = options.sites, "gaussian"
    columns = [
        "Workers",
        "Speed-up",
        "Its range",
        "Fit (s)",
        "Driver (MB)",
        "Resume (s)",
        "Pool (s)",
    ]
    columns += ["Sites' totals (s)", "Driver after pooling (MB)", "Disk (MB)"]
    table = Table(f"{count:,} sites of {DAYS:,} days: {FORMULA}, {family}", columns)
    with tempfile.TemporaryDirectory() as scratch:
        in_fresh_process(write_sites, data := Path(scratch, "data"), count, family)
        runs: dict[int, list[list[float]]] = {1: [], 2: []}
        # In turn, so that a change in the machine's speed reaches both.
        for workers in [*runs] * options.seeds:
            with tempfile.TemporaryDirectory(dir=scratch) as out:
                runs[workers].append(in_fresh_process(run, data, Path(out), family, workers))
    for workers, rows in runs.items():
        ratios = np.array(runs[1])[:, 0] / np.array(rows)[:, 0]
        spread = f"{ratios.min():.2f} to {ratios.max():.2f}" * (workers > 1)
        table.add(workers, np.median(ratios), spread, *np.median(rows, axis=0))
    return table
