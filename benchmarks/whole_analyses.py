"""The default call on real data, from the file to a checked result, beside what R users run."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import lagwise as lw
from studies import DATA, follow_up
from tables import Table, matching

LEAST_EFFECTIVE_SIZE = 400


@dataclass(frozen=True)
class Analysis:
    file: str  # among the shared data, or that of a study in SIMULATED
    fit: Callable[..., lw.Fit]  # of the table and the sampling options
    result: str
    answer: Callable[[lw.Fit], pd.DataFrame]


def chicago(days: pd.DataFrame, **options: Any) -> lw.Fit:
    formula = "death ~ dl(o3, 40) + ns(date, per_year=7) + C(dow)"
    return lw.fit(formula, days, family="negbin", time="date", **options)


def london(days: pd.DataFrame, **options: Any) -> lw.Fit:
    formula = 'death ~ dl(tmean, 21, shape="spline") + ns(date, per_year=8) + C(dow)'
    return lw.fit(formula, days, family="negbin", time="date", **options)


def small_areas(days: pd.DataFrame, **options: Any) -> lw.Fit:
    dates = pd.to_datetime(days["date"]).dt
    days = days.assign(year=dates.year, month=dates.month, doy=dates.dayofyear, dow=dates.dayofweek)
    formula = 'death ~ dl(tmean, 3, shape="spline") + ns(doy, df=3):C(year) + C(dow)'
    layout = {"time": "date", "group": "msoa", "strata": ["year", "month"]}
    return lw.fit(formula, days, family="poisson", **layout, **options)


def miners(sets: pd.DataFrame, **options: Any) -> lw.Fit:
    table: dict[str, Any] = {name: sets[name] for name in ("case", "caltime", "riskset")}
    for name in ("radon", "smoke"):  # a history starts at lag 0, and the file's at lag 2
        table[name] = np.pad(sets.filter(like=name), ((0, 0), (2, 0)))
    formula = "case ~ dl(radon, min_lag=2) + dl(smoke, min_lag=2) + caltime"
    return lw.fit(formula, table, family="binomial", strata="riskset", **options)


def cohort(rows: pd.DataFrame, **options: Any) -> lw.Fit:
    formula = "event ~ dl(x, 30, before=0) + age"
    return lw.fit(formula, rows, family="cox", time="step", group="person", **options)


SIMULATED = {"follow_up.csv": follow_up}
ANALYSES = {
    "chicago": Analysis(
        "chicago.csv", chicago, "Total log RR per 100", lambda fit: fit.total(per=100)
    ),
    "london": Analysis(
        "london.csv",
        london,
        "RR at the 1st percentile",
        lambda fit: fit.response(at="1%", reference=19.8, ratio=True),
    ),
    "small_areas": Analysis(
        "london_msoa.csv.gz",
        small_areas,
        "RR at 24 against 16 °C",
        lambda fit: fit.response(at=24, reference=16, ratio=True),
    ),
    "miners": Analysis(
        "uranium_miners_risksets.csv.gz",
        miners,
        "Radon's total per 100",
        lambda fit: fit.total("radon", per=100),
    ),
    "follow_up": Analysis("follow_up.csv", cohort, "Total log HR", lambda fit: fit.total()),
}


def run(analysis: Analysis, folder: Path, **options: Any) -> tuple[float, float, float]:
    """Seconds, the result, and the least bulk effective size."""
    began = time.perf_counter()
    fit = analysis.fit(lw.read_table(folder / analysis.file), threads=1, progress=False, **options)
    result = analysis.answer(fit)["mean"].iloc[0]
    return time.perf_counter() - began, result, fit.summary()["ess_bulk"].min()


@contextmanager
def folder_of(file: str) -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        if file in SIMULATED:
            SIMULATED[file](0).table.to_csv(Path(scratch, file), index=False)
        yield Path(scratch) if file in SIMULATED else DATA


def whole_analyses(options: Namespace) -> Table:
    columns = ["Seconds", "R's seconds", "Ratio", "Result", "lagwise", "R", "Least bulk size", ""]
    table = Table("Whole analyses: the default call, one thread", ["Analysis", *columns])
    for name, analysis in matching(ANALYSES, options.only):
        with folder_of(analysis.file) as folder:
            if not (folder / analysis.file).exists():
                table.add(f"{name}: skipped, ../shared/data is absent", *[""] * len(columns))
                continue
            theirs = options.peers.run_r("whole_analyses.R", folder, name, options.seeds)
            run(analysis, folder, chains=1, warmup=0, draws=10, check=False)  # late imports
            runs = [run(analysis, folder, seed=seed) for seed in range(1, options.seeds + 1)]
        seconds, results, sizes = zip(*runs, strict=True)
        times = median(seconds), float(theirs["seconds"]), median(seconds) / theirs["seconds"]
        answers = analysis.result, median(results), theirs["result"]
        verdict = table.verdict(min(sizes) >= LEAST_EFFECTIVE_SIZE)
        table.add(name, *times, *answers, min(sizes), verdict)
    return table
