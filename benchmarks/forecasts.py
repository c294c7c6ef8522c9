"""One-step forecasts of default fits, beside those of statsmodels' SARIMAX with the same lags.

Each is fitted once, to the first part of a series. It then forecasts every later row from the rows
before it, with no new estimates.
"""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lagwise as lw
from replicates import in_parallel
from studies import DATA
from tables import Table, matching

SERIES, FITTED, AHEAD, LAGS = 20, 400, 100, 10


@dataclass(frozen=True)
class Case:
    table: pd.DataFrame  # with the columns x and y, and perhaps date
    fitted: int
    lags: int
    family: str = "gaussian"
    has_feedback: bool = False


def river(is_logged: bool) -> Iterator[Case]:
    days = lw.read_table(DATA / "river_odet.csv")
    flow = np.log(days["Qmmd"]) if is_logged else days["Qmmd"]
    table = pd.DataFrame({"date": days["Date"], "x": days["Ptot"], "y": flow})
    yield Case(table, int((table["date"] < "2014").sum()), 30)


def simulated(
    memory: float = 0, drift: float = 0, feedback: float = 0, is_count: bool = False, first: int = 0
) -> Iterator[Case]:
    for seed in range(first, first + SERIES):
        shocks = np.random.default_rng(seed).normal(size=(3, FITTED + AHEAD))
        x = lfilter([1], [1, -0.5], shocks[0])
        y = lfilter(0.5 * np.exp(-np.arange(LAGS + 1) / 3), [1], x) + drift * shocks[1].cumsum()
        if is_count:
            y = np.random.default_rng([seed, 1]).poisson(20 * np.exp(0.1 * y))
        else:
            y = lfilter([1], [1, -feedback], y + lfilter([1], [1, -memory], shocks[2]))
        family = "negbin" if is_count else "gaussian"
        yield Case(pd.DataFrame({"x": x, "y": y}), FITTED, LAGS, family, feedback > 0)


CASES = {
    "River Odet, flow": partial(river, False),
    "River Odet, log flow": partial(river, True),
    "Independent errors": simulated,
    "AR(1) errors, 0.5": partial(simulated, memory=0.5),
    "AR(1) errors, 0.9": partial(simulated, memory=0.9),
    "AR(1) errors and a random walk": partial(simulated, memory=0.5, drift=0.2),
    "A lagged outcome": partial(simulated, feedback=0.6),
    "Counts": partial(simulated, is_count=True),
    "Counts and a random walk": partial(simulated, is_count=True, drift=0.2),
}


def ours(case: Case) -> np.ndarray:
    formula = f"y ~ dl(x, {case.lags})" + " + lag(y, 1)" * case.has_feedback
    time = "date" if "date" in case.table else None
    past, future = case.table[: case.fitted], case.table[case.fitted :]
    fit = lw.fit(formula, past, family=case.family, time=time, seed=1, threads=1, progress=False)
    return fit.forecast(future, one_step=True).to_numpy()


def sarimax(case: Case) -> np.ndarray:
    """With a constant and a coefficient for each lag, and AR(1) errors or the lagged outcome."""
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    x, y = case.table["x"], case.table["y"].astype(float)
    columns = [x.shift(lag) for lag in range(case.lags + 1)] + [y.shift(1)] * case.has_feedback
    given = np.column_stack([np.ones(len(x)), *columns])[case.lags :]
    y, cut = y.to_numpy()[case.lags :], case.fitted - case.lags
    model = SARIMAX(y[:cut], given[:cut], order=(int(not case.has_feedback), 0, 0))
    with warnings.catch_warnings(action="ignore"):
        result = model.fit(disp=False, maxiter=500, cov_type="none")
    found = result.apply(y, given).get_prediction(cut)
    return np.column_stack([found.predicted_mean, found.conf_int()])


def forecasts(options: Namespace) -> Table:
    columns = ["Series", "Forecasts", "Coverage", "SARIMAX's", "RMSE", "SARIMAX's", "Ratio"]
    table = Table("One-step forecasts, with 95% intervals", columns)
    for name, make in matching(CASES, options.only):
        cases = [*make()]
        observed = np.concatenate([case.table["y"][case.fitted :] for case in cases])
        covers, errors = [], []
        for method in (ours, sarimax):
            mean, lower, upper = np.concatenate(in_parallel(method, cases)).T
            covers.append(np.mean((lower <= observed) & (observed <= upper)))
            errors.append(np.sqrt(np.mean((observed - mean) ** 2)))
        table.add(name, f"{len(observed):,}", *covers, *errors, f"{errors[0] / errors[1]:.3f}")
    return table
