"""How often a series is refused for a missing-value code, or fails the check of wild values: when
it is clean, and when one of its values is a hundred times too large."""

from argparse import Namespace
from collections import Counter
from functools import partial

import numpy as np

import lagwise as lw
from replicates import in_parallel
from tables import Table, matching

FIRST_SEED, REPETITIONS, WILD_REPETITIONS = 2000, 400, 40
SIZE = 500
CURVE = np.exp(-np.arange(8) / 2) / np.exp(-np.arange(8) / 2).sum()
SHORT = {"chains": 1, "draws": 300, "warmup": 150, "threads": 1, "check": False}

# Whole numbers, since only those can look like a code.
EXPOSURES = {
    "normal": lambda rng: rng.normal(60, 20, SIZE),
    "lognormal, sd 1": lambda rng: rng.lognormal(2.5, 1, SIZE),
    "lognormal, sd 2": lambda rng: rng.lognormal(1, 2, SIZE),
    "t(3)": lambda rng: 10 * rng.standard_t(3, SIZE),
    "70% zeros, gamma": lambda rng: rng.gamma(0.6, 15, SIZE) * (rng.random(SIZE) > 0.7),
    "95% zeros, lognormal": lambda rng: rng.lognormal(2, 1.2, SIZE) * (rng.random(SIZE) > 0.95),
}
CASES = {
    f"{name}; {family}": (draw, family)
    for family in ("gaussian", "negbin")
    for name, draw in EXPOSURES.items()
}


def series(draw, family, rng):
    """The total effect is about four standard errors."""
    x = draw(rng).round()
    signal = np.convolve((x - x.mean()) / x.std(), CURVE)[:SIZE]
    if family == "gaussian":
        return x, 0.4 * signal + rng.normal(size=SIZE)
    return x, rng.poisson(10 * np.exp(0.2 * signal) * rng.gamma(6, 1 / 6, SIZE)).astype(float)


def verdict(draw, family, is_wild, number):
    rng = np.random.default_rng(seed := FIRST_SEED + number)
    x, y = series(draw, family, rng)
    if is_wild:
        row = rng.choice(np.flatnonzero(x > np.median(x[x > 0])))
        x[row] = 100 * x[row] + 1
    try:
        fit = lw.fit_series(x, y, 10, family=family, seed=seed, **SHORT)
    except lw.DataError:
        return "refused"
    return "failed" if fit.diagnostics().checks["problem"].get("wild value") else "passed"


def wild_values(options: Namespace) -> Table:
    table = Table(
        f"Codes and wild values, in {REPETITIONS} clean and {WILD_REPETITIONS} wild series",
        ["Exposure; family", "Clean, refused", "Clean, failed", "Wild exposure, caught"],
    )
    for name, (draw, family) in matching(CASES, options.only):
        clean, wild = (
            Counter(in_parallel(partial(verdict, draw, family, is_wild), range(count)))
            for is_wild, count in ((False, REPETITIONS), (True, WILD_REPETITIONS))
        )
        caught = 1 - wild["passed"] / WILD_REPETITIONS
        table.add(name, *(clean[key] / REPETITIONS for key in ("refused", "failed")), caught)
    return table
