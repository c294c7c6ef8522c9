"""Time and peak memory of each feature, at a small and a large size."""

import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lagwise as lw
from scaling import megabytes
from tables import Table, matching
from workloads import autoregression

Job = Callable[[], object]
SETTINGS: dict[str, Any] = {"seed": 1, "threads": 1, "check": False, "progress": False}


def days(rows: int, covariates: int = 0) -> pd.DataFrame:
    """An outcome for each family, with an effect of x that halves at each lag."""
    random = np.random.default_rng(rows)
    x = autoregression(random, rows, 0.7)
    signal = np.convolve(x, 0.1 * 0.5 ** np.arange(5))[:rows]
    columns = {
        "hour": pd.date_range("1900-01-01", periods=rows, freq="h"),
        "x": x,
        "persistent": autoregression(random, rows, 0.98),
        "rain": random.exponential(size=rows) * (random.random(rows) < 0.05),
        "unit": np.arange(rows) // 100,
        "stratum": np.arange(rows) // 5,
        "y": signal + 0.3 * autoregression(random, rows, 0.3),
        "count": random.poisson(4 * np.exp(signal) * random.gamma(5, 0.2, rows)),
        "inflated": random.poisson(4 * np.exp(signal) * (random.random(rows) < 0.7)),
        "event": random.random(rows) < 0.3 * np.exp(signal),
    }
    return pd.DataFrame(columns | {f"z{j}": random.normal(size=rows) for j in range(covariates)})


def fitting(formula: str, **options: Any) -> Callable[[int], Job]:
    return lambda rows: partial(lw.fit, formula, days(rows), **SETTINGS, **options)


def with_lags(lags: int) -> Job:
    table = days(5000)
    return partial(lw.fit_series, table["x"], table["y"], lags, **SETTINGS)


def with_covariates(family: str, outcome: str, count: int, **options: Any) -> Job:
    formula = " + ".join([f"{outcome} ~ dl(x, 20)", *(f"z{j}" for j in range(count))])
    return partial(lw.fit, formula, days(5000, count), family=family, **SETTINGS, **options)


def with_subgroups(family: str, outcome: str, count: int) -> Job:
    table = days(500 * count).assign(level=np.arange(500 * count) // 500)
    formula = f"{outcome} ~ dl(x, 30, by=level)"
    return partial(lw.fit, formula, table, family=family, group="level", **SETTINGS)


def many_sites(rows: int) -> Callable[[], Any]:
    return partial(lw.fit_many, "y ~ dl(x, 20)", days(rows), by="unit", **SETTINGS)


def asking(question: Callable[[lw.Fit, pd.DataFrame], Job]) -> Callable[[int], Job]:
    def prepare(rows: int) -> Job:
        table = days(rows)
        return question(lw.fit("count ~ dl(x, 20)", table, family="negbin", **SETTINGS), table)

    return prepare


def loading(fit: lw.Fit, _: pd.DataFrame) -> Job:
    fit.save("fit.nc")
    return partial(lw.load, "fit.nc")


def python(*arguments: str) -> Job:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def command_line(rows: int) -> Job:
    days(rows).to_csv("days.csv", index=False)
    formula = "y ~ dl(x, 20)"
    return python("-m", "lagwise", "fit", "days.csv", formula, "--time", "hour", "--threads", "1")


USUAL, PRIORS = (2_000, 20_000), "pspline muggeo rushworth obermeier logknots almon free"
FAMILIES = {"poisson": "count", "negbin": "count", "zip": "inflated", "zinb": "inflated"}
FEATURES: dict[str, tuple[Callable[[int], Job], tuple[int, int]]] = {
    "Gaussian, with dates": (fitting("y ~ dl(x, 20)", time="hour"), (100, 1_000_000)),
    "lags, on 5,000 rows": (with_lags, (5, 1000)),
    "Gaussian covariates, on 5,000 rows": (partial(with_covariates, "gaussian", "y"), (50, 500)),
    "negbin covariates, on 5,000 rows": (partial(with_covariates, "negbin", "count"), (50, 500)),
    "negbin covariates, `ar=0`": (partial(with_covariates, "negbin", "count", ar=0), (50, 500)),
    "`by=`, levels of 500 rows and 31 lags": (partial(with_subgroups, "gaussian", "y"), (20, 200)),
    "the same, `poisson`": (partial(with_subgroups, "poisson", "count"), (10, 50)),
    "`ar=12`": (fitting("y ~ dl(x, 20)", ar=12), USUAL),
    "autocorrelation 0.98": (fitting("y ~ dl(persistent, 20)"), USUAL),
    "95% zero exposure": (fitting("y ~ dl(rain, 20)"), USUAL),
    "three terms": (fitting("y ~ dl(x, 20) + dl(persistent, 20) + dl(rain, 20)"), USUAL),
    "surface": (fitting('y ~ dl(x, 20, shape="spline")'), USUAL),
    "groups of 100 rows": (fitting("y ~ dl(x, 20)", group="unit"), (10_000, 100_000)),
    "strata of 5 rows": (fitting("count ~ dl(x, 20)", family="poisson", strata="stratum"), USUAL),
    **{
        f"`{family}`": (fitting(f"{outcome} ~ dl(x, 20)", family=family), USUAL)
        for family, outcome in (FAMILIES | {"binomial": "event", "student": "y"}).items()
    },
    "`negbin`, `ar=1`": (fitting("count ~ dl(x, 20)", family="negbin", ar=1), USUAL),
    "`zip`, `ar=1`": (fitting("inflated ~ dl(x, 20)", family="zip", ar=1), USUAL),
    "`scale=`": (fitting("y ~ dl(x, 20)", scale="~ x"), USUAL),
    **{f"`{name}`": (fitting(f'y ~ dl(x, 20, prior="{name}")'), USUAL) for name in PRIORS.split()},
    "Gibbs": (fitting('y ~ dl(x, 20, prior="rushworth")', sampler="gibbs"), USUAL),
    "`fit_many`, sites of 100 rows": (many_sites, (1_000, 10_000)),
    "`pool`, sites of 100 rows": (
        lambda rows: partial(many_sites(rows)().pool, **SETTINGS),
        (1_000, 10_000),
    ),
    "`diagnostics`": (asking(lambda fit, _: lambda: fit.thin().diagnostics().ok), USUAL),
    "`predict`": (asking(lambda fit, table: partial(fit.predict, table)), USUAL),
    "`compare`, two fits": (
        asking(lambda f, _: lambda: lw.compare({"a": f, "b": f.thin()})),
        USUAL,
    ),
    "`attributable`": (asking(lambda fit, _: fit.attributable), USUAL),
    "`plot`": (asking(lambda fit, _: lambda: fit.plot().savefig(BytesIO())), USUAL),
    "`report`": (asking(lambda fit, _: partial(fit.report, "fit.html")), USUAL),
    "`save`": (asking(lambda fit, _: partial(fit.save, "fit.nc")), USUAL),
    "`load`": (asking(loading), USUAL),
    "`lagwise fit`, whole process": (command_line, USUAL),
    "importing `lagwise.fit`": (lambda _: python("-c", "from lagwise import fit"), (0, 0)),
}


def measure(name: str, size: int) -> tuple[float, float]:
    """Seconds, and the peak memory of the process while the job ran."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        job = FEATURES[name][0](size)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        began = time.perf_counter()
        job()
        return time.perf_counter() - began, megabytes("VmHWM")


def warm_up() -> None:
    """Late imports are timed once, under importing."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    fit = lw.fit(
        'count ~ dl(x, 3, shape="spline")', days(200), family="poisson", draws=9, **SETTINGS
    )
    fit.plot().savefig(BytesIO())


def features(options: Namespace) -> Table:
    table = Table(
        "Each feature: 21 lags, one thread, sizes in rows unless named",
        ["Feature", "Sizes", "Seconds, small", "Seconds, large", "Peak MB, large"],
    )
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=warm_up) as apart:
        for name, (_, sizes) in matching(FEATURES, options.only):
            small, (large, peak) = (apart.submit(measure, name, size).result() for size in sizes)
            table.add(name, " and ".join(f"{size:,}" for size in sizes), small[0], large, peak)
    return table
