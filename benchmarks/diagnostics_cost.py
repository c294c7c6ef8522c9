"""The processor time and memory of the diagnostics and of `compare`, at 4 chains of 1,000 draws.

Usage: OPENBLAS_NUM_THREADS=1 python benchmarks/diagnostics_cost.py
"""

import time
import tracemalloc
from dataclasses import replace

import numpy as np

import lagwise as lw
from workloads import CURVES, simulate

OPTIONS = {"seed": 1, "threads": 1, "check": False}


def series_fit(size, family="gaussian"):
    series = simulate(CURVES["decay"], 1, size=size, family=family)
    return lw.fit_series(series.x, series.y, 50, family=family, **OPTIONS)


def panel_fit(groups):
    x, y = np.random.default_rng(1).standard_normal((2, 20 * groups))
    table = {"x": x, "y": y, "site": np.arange(len(x)) // 20}
    return lw.fit("y ~ dl(x, 5)", table, group="site", ar=0, **OPTIONS)


def measure(title, fit, work):
    """On copies of the fit, which have nothing cached. Tracing memory would slow the timed run."""
    tracemalloc.start()
    work(replace(fit))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    started = time.process_time()
    work(replace(fit))
    print(f"| {title} | {time.process_time() - started:.3f} | {peak / 1e6:.0f} |", flush=True)


def main():
    print("| Work | Seconds | Peak MB of arrays |\n| --- | --- | --- |")
    small = series_fit(500)
    for fit in (small, panel_fit(3000)):
        title = f"The automatic check, {len(fit.convergence):,} parameters"
        measure(title, fit, lambda copy: copy.convergence_problems)
    large, counts = series_fit(1_000_000), series_fit(100_000, "poisson")
    for fit in (small, large, counts):
        title = f"Checks of the model, {fit.rows.total:,} rows, {fit.family}"
        measure(title, fit, lambda copy: copy.diagnostics().checks)
    measure("`compare`, for each fit of 100,000 counts", counts, lambda copy: lw.compare({0: copy}))


if __name__ == "__main__":
    main()
