"""Which models are fitted to which series, and the running of those fits."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from lagwise.api.fitting import fit_series
from lagwise.api.simulation import CURVES, simulate
from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.base.errors import whole_number
from lagwise.base.progress import progress_bar
from lagwise.mcmc.sampling import available_cores

MODELS = {
    "adaptive": "default",
    "pspline": "M1",
    "muggeo": "M2",
    "rushworth": "M3",
    "obermeier": "M4",
    "logknots": "M5",
}
SHAPES = ("decay", "delayed", "flat", "displacement", "sharp")
TRUE_MAX_LAG = 50
VARIED_SHAPE = "displacement"
MAX_LAGS = (10, TRUE_MAX_LAG, 75, 100, 125)  # the first is too short

_OUTCOMES = 450  # 500 points less 50 lags; longer lags get more history, not fewer outcomes
_WARMUP, _DRAWS = 150, 400  # in one chain: enough for a mean and an interval
_MOST_REPETITIONS = 10_000


@dataclass(frozen=True)
class Case:
    shape: str
    max_lag: int
    prior: str

    @property
    def truth(self) -> Floats:
        return CURVES[self.shape](np.arange(TRUE_MAX_LAG + 1.0))


BY_CURVE = [Case(shape, TRUE_MAX_LAG, prior) for shape in SHAPES for prior in MODELS]
BY_MAX_LAG = [Case(VARIED_SHAPE, max_lag, prior) for max_lag in MAX_LAGS for prior in MODELS]
_CASES = list(dict.fromkeys(BY_CURVE + BY_MAX_LAG))


@dataclass(frozen=True)
class Estimates:
    """A row for each repetition. Curves are cut, or extended by zeros, to the true lags."""

    means: Floats
    covered: Floats  # 1 at each lag whose 95% interval holds the truth
    total_covered: Floats
    dimensions: Floats


def run_study(
    repetitions: int, seed: int, jobs: int | None = None, progress: bool | None = None
) -> dict[Case, Estimates]:
    """Both experiments. The number of jobs changes no result."""
    repetitions = whole_number(repetitions, "the number of repetitions", 2, _MOST_REPETITIONS)
    seed = whole_number(seed, "seed", 0, 2**128)
    jobs = whole_number(available_cores() if jobs is None else jobs, "jobs", 1, limits.THREADS)
    tasks = [(case, repetition) for repetition in range(repetitions) for case in _CASES]
    rows: dict[Case, list[tuple[Floats, ...]]] = {case: [] for case in _CASES}
    with progress_bar("Fitting", len(tasks), progress) as update:
        for done, row in enumerate(_fit_all(tasks, seed, jobs)):
            rows[tasks[done][0]].append(row)
            update(done + 1)
    return {case: Estimates(*map(np.array, zip(*rows[case], strict=True))) for case in _CASES}


def _fit_all(tasks: list[tuple[Case, int]], seed: int, jobs: int) -> Iterator[tuple[Floats, ...]]:
    fit = partial(_fit_one, seed)
    if jobs == 1:
        with threadpool_limits(1):
            yield from map(fit, tasks)
    else:
        with ProcessPoolExecutor(jobs, get_context("spawn"), _use_one_thread) as pool:
            yield from pool.map(fit, tasks, chunksize=len(MODELS))


def _use_one_thread() -> None:
    threadpool_limits(1)


def _fit_one(seed: int, task: tuple[Case, int]) -> tuple[Floats, ...]:
    """Within a repetition, every case has the same exposure and errors."""
    case, repetition = task
    rng, truth = np.random.default_rng([seed, repetition]), case.truth
    series = simulate(truth, _OUTCOMES + max(MAX_LAGS), seed=rng)
    kept = slice(-(_OUTCOMES + case.max_lag), None)
    fit = fit_series(
        series.x[kept],
        series.y[kept],
        case.max_lag,
        prior=case.prior,
        background=False,  # as published
        robust=False,
        chains=1,
        warmup=_WARMUP,
        draws=_DRAWS,
        seed=int(rng.integers(2**32)),
        threads=1,
        progress=False,
        check=False,
    )
    draws = fit.curve_draws()
    scored = np.pad(draws, [(0, 0), (0, len(truth))])[:, : len(truth)]
    return (
        scored.mean(axis=0),
        _covers(scored, truth),
        _covers(draws.sum(axis=1), truth.sum()),
        np.asarray(fit.effective_dimension()),
    )


def _covers(draws: Floats, truth: Floats | float) -> Floats:
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return np.asarray((lower <= truth) & (truth <= upper), dtype=float)
