"""How time and memory respond to threads, diagnostics and rows."""

import gc
import re
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np

import lagwise as lw
from speed import timed
from tables import Table, matching
from workloads import CURVES, simulate


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


@dataclass(frozen=True)
class Case:
    family: str
    rows: int
    threads: int = 1
    check: bool = False

    def fitter(self, max_lag: int = 50) -> Callable[..., lw.Fit]:
        options = {"threads": self.threads, "check": self.check, "progress": False}
        if self.family == "plain zip":
            rng = np.random.default_rng(1)
            values = rng.poisson(5 * (rng.random(self.rows) > 0.3))
            return partial(lw.fit_zip, values, **options)
        is_gaussian = self.family == "gaussian"
        shape = CURVES["decay" if is_gaussian else "delayed"]
        series = simulate(shape, 1, size=self.rows, max_lag=max_lag, family=self.family)
        return partial(lw.fit_series, series.x, series.y, max_lag, family=self.family, **options)

    def measure(self, seeds: int, draws: int) -> tuple[float, float]:
        """Median seconds, and the peak memory of the whole process. Call it in a fresh one."""
        replace(self, rows=500).fitter()(seed=0)  # late imports
        fit = partial(self.fitter(), draws=draws)
        seconds = median(timed(partial(fit, seed=seed))[0] for seed in range(1, seeds + 1))
        return seconds, megabytes("VmHWM")


GAUSSIAN = Case("gaussian", 500)
GROUPS = {  # each is compared with its first case
    "Gaussian": {
        "500 rows": GAUSSIAN,
        "500 rows, two threads": replace(GAUSSIAN, threads=2),
        "500 rows, with diagnostics": replace(GAUSSIAN, check=True),
        "1,000,000 rows": replace(GAUSSIAN, rows=1_000_000),
    },
    **{
        f"`{family}`": {f"{rows:,} rows": Case(family, rows) for rows in (5_000, 50_000)}
        for family in ("poisson", "zip", "negbin")
    },
    "`fit_zip`": {f"{rows:,} counts": Case("plain zip", rows) for rows in (1_000, 10_000_000)},
}


def scaling(options: Namespace) -> Table:
    table = Table(
        "Scaling: 51 lags, one thread and no diagnostics unless stated",
        ["Model", "Case", "Seconds", "Over the model's first case", "Peak MB of the process"],
    )
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for model, cases in matching(GROUPS, options.only):
            first = None
            for name, case in cases.items():
                seconds, peak = fresh.submit(case.measure, options.seeds, options.draws).result()
                first = first or seconds
                table.add(model, name, seconds, seconds / first, peak)
    return table


def leaks(options: Namespace) -> Table:
    """A fit here holds over 50 kB of draws, so keeping even one in ten would pass the limit."""
    settling, fits, limit = 100, 1000, 5.0
    table = Table(
        f"Memory over {fits:,} fits in one process", ["Model", "MB before", "MB after", "Check"]
    )
    models = {name: Case(name, 200, threads=2) for name in ("gaussian", "negbin", "plain zip")}
    for name, case in matching(models, options.only):
        fit = partial(case.fitter(5), chains=2, draws=4000 if name == "plain zip" else 100)
        sizes = []
        for count in (settling, fits):
            for seed in range(count):
                fit(seed=seed).summary()
            gc.collect()
            sizes.append(megabytes("VmRSS"))
        before, after = sizes
        table.add(name, f"{before:.1f}", f"{after:.1f}", table.verdict(after - before < limit))
    return table
