"""Whether the default call can be believed on real deaths, with no covariates."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import lagwise as lw
from replicates import in_parallel
from studies import DATA
from tables import Table, matching

PLACEBOS = {"chicago": ("temp", "o3"), "london": ("tmean", "rh")}


def fitted(terms: str, days: pd.DataFrame, seed: int = 1, **options: Any) -> lw.Fit:
    settings: Any = {"seed": seed, "threads": 1, "progress": False, **options}
    return lw.fit(f"death ~ {terms}", days, family="negbin", time="date", **settings)


def with_sd(row: pd.Series) -> str:
    return f"{row['mean']:.3g} ± {row['sd']:.2g}"


def is_false_effect(city: str, exposure: str, years: int) -> bool:
    days = lw.read_table(DATA / f"{city}.csv")
    days["x"] = np.roll(days[exposure], round(365.25 * years))
    total = fitted("dl(x, 21)", days, seed=years).total()
    return bool(total["lower"].item() > 0 or total["upper"].item() < 0)


def placebos(options: Namespace) -> Table:
    table = Table(
        "Real deaths, on exposures moved by 1 to 13 years, with no covariates",
        ["City", "Exposure", "False totals, of 13"],
    )
    for city, exposures in matching(PLACEBOS, options.only):
        for exposure in exposures:
            found = in_parallel(partial(is_false_effect, city, exposure), range(1, 14))
            table.add(city, exposure, sum(found))
    return table


def unadjusted(_: Namespace) -> Table:
    table = Table(
        "London's deaths on a surface in temperature",
        ["Adjusted for time by", "Minimum mortality temperature", "Log RR at 1%", "Log RR at 99%"],
    )
    days = lw.read_table(DATA / "london.csv")
    for covariates in "", "ns(date, per_year=8) + C(dow)":
        fit = fitted(" + ".join(filter(None, ['dl(tmean, 21, shape="spline")', covariates])), days)
        found = pd.concat([fit.minimum(), fit.response(at=["1%", "99%"])])
        name = f"`{covariates}`" if covariates else "The background"
        table.add(name, *found.apply(with_sd, axis=1))
    return table


def heat_wave(_: Namespace) -> Table:
    table = Table(
        "Chicago's deaths on 41 lags of ozone: the total log RR per 100 ppb",
        ["Days", "Without the robust step", "By default"],
    )
    days = lw.read_table(DATA / "chicago.csv")
    is_wave = pd.to_datetime(days["date"]).between("1995-07-10", "1995-07-25")
    calm = days.assign(death=days["death"].mask(is_wave))
    terms = "dl(o3, 40) + ns(date, per_year=7) + C(dow)"
    for name, rows in {"All": days, "Without 10 to 25 July 1995": calm}.items():
        fits = fitted(terms, rows, robust=False), fitted(terms, rows)
        table.add(name, *(with_sd(fit.total(per=100).iloc[0]) for fit in fits))
    return table
