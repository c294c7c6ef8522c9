"""How often warm-up chooses each of the general sampler's fallbacks, and what they earn there.

A fit in which any chain falls back is run again with each kind of move forced on every chain.
A rate of zero means that such a run was stopped at the time limit.
"""

import signal
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import lagwise as lw
from features import days
from lagwise.base.native import core
from monte_carlo import bulk_size, largest_rhat, tail_size
from studies import DATA
from tables import Table, matching
from workloads import CURVES, simulate

# With a background, joint moves could not be forced.
SETTINGS: dict[str, Any] = {"threads": 1, "check": False, "progress": False, "background": False}
MOVES = {0: "rotation", 1: "whitened NUTS", 2: "joint NUTS"}
INDEPENDENT = 3  # never a fallback
LEAST_SIZE, LARGEST_RHAT = 400, 1.01
MOST_SECONDS = 20  # of processor time, after which a run with forced moves counts as a failure

Case = Callable[..., lw.Fit]  # it takes the seed and the settings


def series(
    family: str, curve: str = "decay", lags: int = 50, gain: float = 1, **design: Any
) -> Case:
    def fit(seed: int, **settings: Any) -> lw.Fit:
        drawn = {"family": "zip" if family == "zinb" else family, "max_lag": lags, **design}
        data = simulate(lambda lag: gain * CURVES[curve](lag), seed, **drawn)
        return lw.fit_series(data.x, data.y, lags, family=family, seed=seed, **settings)

    return fit


def feature(outcome: str, rows: int, **options: Any) -> Case:
    return partial(lw.fit, f"{outcome} ~ dl(x, 20)", days(rows), **options)


def separated(**settings: Any) -> lw.Fit:
    """The exposure all but decides the event."""
    table = days(150).eval("event = x + 0.2 * y > 1")
    return lw.fit("event ~ dl(x, 20)", table, family="binomial", ar=0, **settings)


def real(file: str, formula: str, family: str, **options: Any) -> Case:
    return lambda **settings: lw.fit(
        formula, pd.read_csv(DATA / file), family=family, **options, **settings
    )


def miners(**settings: Any) -> lw.Fit:
    sets = pd.read_csv(DATA / "uranium_miners_risksets.csv.gz").query("riskset % 4 == 0")
    formula = f"case ~ dl([{', '.join(f'radon{lag}' for lag in range(2, 41))}]) + caltime"
    return lw.fit(formula, sets, family="binomial", strata="riskset", **settings)


SIMULATED = {
    **{
        f"{family}, {curve}": series(family, curve)
        for family in ("poisson", "negbin", "zip")
        for curve in ("decay", "flat", "one_week")
    },
    "zinb": series("zinb"),
    "serial poisson": series("poisson", rate_ar=0.8),
    **{
        f"{family}, 80 rows": series(family, lags=10, size=80)
        for family in ("poisson", "negbin", "zip", "zinb")
    },
    **{f"{family}, mean 0.1": series(family, mean_count=0.1) for family in ("poisson", "zip")},
    "poisson, mean 0.02": series("poisson", mean_count=0.02),
    "poisson, mean 0.02, strong": series("poisson", "one_week", gain=15, mean_count=0.02),
    "poisson, mean 0.01, one lag": series("poisson", "instant", gain=25, mean_count=0.01),
    "poisson, 100 rows, mean 0.05": series("poisson", "sharp", gain=10, size=100, mean_count=0.05),
    "zip, 100 rows, mean 0.3": series("zip", "two_peaks", gain=8, size=100, mean_count=0.3),
    "separation": separated,
    "student": feature("y", 500, family="student"),
    "student, 80 rows": feature("y", 80, family="student"),
    "scale=": feature("y", 500, scale="~ x"),
    "binomial": feature("event", 500, family="binomial"),
    "strata": feature("count", 500, family="poisson", strata="stratum"),
    "negbin strata": feature("count", 500, family="negbin", strata="stratum"),
}
_CHOLERA = "cholera ~ dl(volume, 12) + ns(date, per_year=4)"
_ARTICLES = "art ~ fem + mar + kid5 + phd + ment"
_DENGUE = "dengue_cases ~ dl(tmin, 6) + C(month) + offset(log(population))"
REAL = {
    "Chicago": real(
        "chicago.csv", "death ~ dl(o3, 40) + ns(date, per_year=7)", "poisson", time="date"
    ),
    "London": real(
        "london.csv", "death ~ dl(tmean, 21) + ns(date, per_year=7)", "negbin", time="date"
    ),
    "cholera": real("uvira_cholera.csv", _CHOLERA, "negbin", time="date"),
    "cholera, zinb": real("uvira_cholera.csv", _CHOLERA, "zinb", time="date"),
    "dengue": real("dengue_ms.csv", _DENGUE, "negbin", time="time", group="micro_code"),
    "biochemists": real("biochemists.csv", _ARTICLES, "zinb", zero="~ ment"),
    "juice": real("frozen_juice.csv", "I(log(price / ppi)) ~ dl(fdd, 18)", "student"),
    "miners, a quarter": miners,
}


class Run(NamedTuple):
    moves: list[int]  # of each chain
    rate: float  # the least effective size, bulk or tail, for each second of processor time
    converged: bool


def run(case: Case, seed: int, forced: int | None = None) -> Run:
    with patch.object(core, "sample_general", partial(core.sample_general, moves=forced)):
        start = time.process_time()
        fit = case(seed=seed, **SETTINGS)
        seconds = time.process_time() - start
    arrays = [np.asarray(values) for values in fit.posterior.values()]
    draws = np.concatenate([each.reshape(*each.shape[:2], -1) for each in arrays], axis=2)
    size = min(bulk_size(draws), tail_size(draws))
    chosen = np.asarray(fit.sample_stats["moves"])[:, -1].tolist()
    return Run(chosen, size / seconds, size >= LEAST_SIZE and largest_rhat(draws) <= LARGEST_RHAT)


def give_up(*_: object) -> None:
    raise TimeoutError


def forced_run(case: Case, seed: int, kind: int) -> Run:
    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        return run(case, seed, kind)
    except TimeoutError:
        return Run([], 0, False)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def summary(runs: list[Run]) -> str:
    if not runs:
        return ""
    return (
        f"{np.median([r.rate for r in runs]):,.0f} ({sum(r.converged for r in runs)}/{len(runs)})"
    )


def moves(options: Namespace) -> Table:
    table = Table(
        "Moves chosen, and where a chain fell back, effective draws per second (fits converged)",
        [
            "Model",
            "Chains with moves 0 / 1 / 2 / 3",
            "As chosen",
            *(f"All {m}" for m in MOVES.values()),
        ],
    )
    for name, case in matching(SIMULATED | (REAL if DATA.exists() else {}), options.only):
        runs = {seed: run(case, seed) for seed in range(1, options.seeds + 1)}
        chains = Counter(kind for each in runs.values() for kind in each.moves)
        fell_back = [seed for seed, each in runs.items() if {1, 2} & {*each.moves}]
        table.add(
            name,
            " / ".join(str(chains[kind]) for kind in (*MOVES, INDEPENDENT)),
            summary([runs[seed] for seed in fell_back]),
            *(summary([forced_run(case, seed, kind) for seed in fell_back]) for kind in MOVES),
        )
    return table
