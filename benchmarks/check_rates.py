"""How often each check of `diagnostics()` fires, on clean and on faulty series, and the coverage of
the total effect before and after the remedy that it prints. Each fit has one short chain."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

import lagwise as lw
from replicates import in_parallel
from tables import Table, matching
from workloads import CURVES, autoregression, simulate

SHAPES = list(CURVES.values())
REPETITIONS = 100
SHORT = {"chains": 1, "draws": 200, "warmup": 150}


def plain(**settings):
    return lambda seed: simulate(SHAPES[seed % len(SHAPES)], seed, **settings)


def counts(family, **settings):
    return plain(family=family, size=1500, **settings)


def with_noise(noise):
    def make(seed):
        series = simulate(SHAPES[seed % len(SHAPES)], seed)
        signal = np.convolve(series.x, series.curve)[: len(series.x)]
        random = np.random.default_rng([1, seed])
        return replace(series, y=signal + 0.1 * noise(random, series.x))

    return make


def with_blank_zeros(seed):
    series = plain(family="poisson", mean_count=2)(seed)
    return replace(series, y=np.where(series.y > 0, series.y, np.nan))


GROWING = with_noise(lambda random, x: np.exp(0.5 * x) * random.standard_normal(len(x)))
TWO_SIDED = with_noise(lambda random, x: (0.3 + np.abs(x)) * random.standard_normal(len(x)))
HEAVY = with_noise(lambda random, x: random.standard_t(3, len(x)))
SERIAL = with_noise(lambda random, x: autoregression(random, len(x), 0.5))

# The series, the arguments of the fit, and the check that should fire.
CASES = {
    "clean gaussian": (plain(), {}, None),
    **{
        f"clean {family}": (counts(family), {"family": family}, None)
        for family in ("poisson", "negbin", "zip")
    },
    "clean sparse poisson": (plain(family="poisson", mean_count=0.2), {"family": "poisson"}, None),
    "clean poisson, mean 5": (plain(family="poisson", mean_count=5), {"family": "poisson"}, None),
    "clean poisson as zinb": (plain(family="poisson", mean_count=2), {"family": "zinb"}, None),
    "poisson with blank zeros": (with_blank_zeros, {"family": "poisson"}, "zeros"),
    "noise sd exp(x / 2)": (GROWING, {}, "uneven noise"),
    "noise sd 0.3 + abs(x)": (TWO_SIDED, {}, "uneven noise"),
    "t(3) noise": (HEAVY, {}, "heavy tails"),
    "AR(0.5) noise, ar=0": (SERIAL, {"ar": 0}, "autocorrelation"),
    "AR(0.8) log rate, ar=0": (
        counts("poisson", rate_ar=0.8),
        {"family": "negbin", "ar": 0},
        "autocorrelation",
    ),
    "negbin as poisson": (counts("negbin"), {"family": "poisson"}, "overdispersion"),
    "zip as poisson": (counts("zip"), {"family": "poisson"}, "zeros"),
    "zip as negbin": (counts("zip"), {"family": "negbin"}, "zeros"),
    "broad curve cut at lag 20": (
        lambda seed: simulate(CURVES["broad"], seed),
        {"max_lag": 20},
        "max_lag of x",
    ),
    "decay cut at 37% of its peak": (
        lambda seed: simulate(lambda lag: 0.03 * np.exp(-lag / 20), seed, max_lag=120),
        {"max_lag": 20},
        "max_lag of x",
    ),
}


def covers(fit, series):
    total = fit.cumulative().iloc[-1]
    return total["lower"] <= series.curve.sum() <= total["upper"]


def events_of(make, arguments, target, seed):
    series, sampling = make(seed), {"seed": seed, "threads": 1} | SHORT
    fit = lw.fit_series(series.x, series.y, **{"max_lag": 50, **arguments}, **sampling)
    problems, remedied = fit.diagnostics().checks["problem"], fit
    if target and problems.get(target):
        call = problems[target].partition(" Try ")[2].removesuffix(")") + ", **sampling)"
        remedied = eval(call, {"lw": lw, "x": series.x, "y": series.y, "sampling": sampling})
    return dict.fromkeys(problems.index[problems != ""], True) | {
        "covers": covers(fit, series),
        "remedy covers": covers(remedied, series),
    }


def measure(case, count):
    """The share of fits in which each thing happened."""
    shares = Counter()
    for events in in_parallel(partial(events_of, *case), range(count)):
        shares.update({event: happened / count for event, happened in events.items()})
    return shares


def check_rates(options: Namespace) -> Table:
    count = options.series or REPETITIONS
    table = Table(
        f"The checks, over {count} series",
        ["Series", "Checks that fired", "Coverage", "After the remedy"],
    )
    for name, (make, arguments, target) in matching(CASES, options.only):
        shares = measure((make, arguments, target), count)
        before, after = (f"{shares.pop(key):.3f}" for key in ("covers", "remedy covers"))
        fired = ", ".join(f"{check} {share:.3f}" for check, share in shares.most_common())
        table.add(name, fired, before, after if target else "")
    return table
