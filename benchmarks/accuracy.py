"""The default prior's error and coverage, on the workloads and on other curves."""

import json
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean

import lagwise as lw
from replicates import in_parallel
from tables import Table, matching
from workloads import CURVES, WEAK_CURVES, Series, Vector, bump, simulate

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference" / "peer_accuracy.json"
SEEDS, REPETITIONS = 20, 100

OTHER_CURVES: dict[str, Callable[[Vector], Vector]] = {
    "ramp": lambda lag: 0.06 * np.maximum(0, 1 - lag / 20),
    "spike_and_tail": lambda lag: 0.08 * (lag == 0) + 0.03 * np.exp(-lag / 10),
    "oscillating": lambda lag: 0.08 * np.exp(-lag / 10) * np.cos(lag / 2.5),
    "late": lambda lag: 0.05 * bump(lag, 32, 3),
    "two_lags": lambda lag: 0.06 * ((lag == 1) | (lag == 2)),
    "weekly": lambda lag: 0.08 * (lag % 7 == 0) * 0.7 ** (lag // 7),
}
LASTING_CURVES: dict[str, Callable[[Vector], Vector]] = {
    "level": lambda lag: 0.005 + 0 * lag,
    "rising": lambda lag: 0.02 * lag / lag[-1],
    "late_rise": lambda lag: 0.04 * np.exp((lag - lag[-1]) / 6),
    "slow_decay": lambda lag: 0.03 * np.exp(-lag / lag[-1]),
}
ALL = CURVES | WEAK_CURVES | OTHER_CURVES | LASTING_CURVES
ALL["far"] = lambda lag: 0.1 * (lag == 100)
SHORT_RUN = {"chains": 2, "warmup": 200, "draws": 400, "check": False}


@dataclass(frozen=True)
class Outcome:
    curve: Vector
    mean: Vector
    is_covered: Vector
    total_is_covered: bool
    total_width: float
    converged: bool

    @staticmethod
    def of(fit: lw.Fit, truth: Vector) -> "Outcome":
        curve, total = fit.curve(), fit.total().iloc[0]
        return Outcome(
            truth,
            curve["mean"].to_numpy(),
            ((curve["lower"] <= truth) & (truth <= curve["upper"])).to_numpy(),
            total["lower"] <= truth.sum() <= total["upper"],
            total["upper"] - total["lower"],
            fit.sampling.check and not fit.convergence_problems,
        )


def random_curve(seed: int, lag: Vector) -> Vector:
    """One of six kinds of shape, in half the cases with a smaller second, at a random size."""
    rng = np.random.default_rng([seed, 21])

    def part() -> Vector:
        start, span = rng.exponential(7), np.exp(rng.uniform(0, 2.5))
        return [
            np.exp(-lag / span),
            (lag / span) ** 2 * np.exp(2 - 2 * lag / span),
            bump(lag, start, span),
            1.0 * (np.abs(lag - round(start)) < span),
            np.maximum(1 - lag / (3 * span), 0),
            np.exp(-lag / (2 * span)) * np.cos(lag / rng.uniform(1.5, 5)),
        ][rng.integers(6)]

    curve = part() + rng.integers(2) * rng.uniform(-0.6, 0.6) * part()
    return np.exp(rng.uniform(np.log(0.01), np.log(0.15))) * curve


def series_of(name: str, seed: int, **data: Any) -> Series:
    return simulate(partial(random_curve, seed) if name == "random" else ALL[name], seed, **data)


def attempt(name: str, data: dict[str, Any], model: dict[str, Any], seed: int) -> Outcome:
    series = series_of(name, seed, **data)
    family = data.get("family", "gaussian")
    fit = lw.fit_series(
        series.x, series.y, len(series.curve) - 1, family=family, seed=seed, threads=1, **model
    )
    return Outcome.of(fit, series.curve)


def repeat(name: str, count: int, model: dict[str, Any], **data: Any) -> list[Outcome]:
    return in_parallel(partial(attempt, name, data, model), range(count))


def error(outcomes: Iterable[Outcome]) -> float:
    return float(np.sqrt(np.mean([(each.mean - each.curve) ** 2 for each in outcomes])))


def coverage(outcomes: list[Outcome]) -> float:
    """Over the lags where the curve exceeds a tenth of its largest size, or all if it is flat."""
    sizes = np.abs(outcomes[0].curve)
    lags = (sizes > sizes.max() / 10) | (sizes.max() == 0)
    return float(np.mean([each.is_covered[lags] for each in outcomes]))


def accuracy(options: Namespace) -> Table:
    peers = json.loads(REFERENCE.read_text()) if REFERENCE.exists() else {}
    table = Table(
        f"Gaussian curves, default settings, seeds 0 to {SEEDS - 1}",
        ["Curve", "RMSE x 1,000", "Ratio to mgcv", "Coverage", "Converged"],
    )
    ratios = []
    for name, _ in matching(CURVES, options.only):
        outcomes = repeat(name, SEEDS, {})
        ratios.append(error(outcomes) / peers[name]["mgcv_adaptive"]["rmse"] if peers else np.nan)
        converged = sum(each.converged for each in outcomes)
        table.add(name, 1000 * error(outcomes), ratios[-1], coverage(outcomes), converged)
    table.add("geometric mean", "", gmean(ratios), "", "")
    return table


def fresh(options: Namespace) -> Table:
    count = options.series or REPETITIONS
    table = Table(
        f"{count} random curves that the prior was not tuned on: geometric means of the RMSE",
        ["RMSE x 1,000", "mgcv's", "Ratio", "Coverage", "Coverage of the total", "Converged"],
    )
    outcomes = repeat("random", count, {})
    series = [series_of("random", seed) for seed in range(count)]
    cases = [{"x": [*each.x], "y": [*each.y], "max_lag": len(each.curve) - 1} for each in series]
    truth = np.array([each.curve for each in series])
    ours, theirs = (
        1000 * gmean(np.sqrt(np.mean((means - truth) ** 2, axis=1)))
        for means in ([o.mean for o in outcomes], options.peers.fit_r("curves.R", cases)["curves"])
    )
    table.add(
        *(ours, theirs, ours / theirs),
        np.mean([coverage([each]) for each in outcomes]),
        np.mean([each.total_is_covered for each in outcomes]),
        sum(each.converged for each in outcomes),
    )
    return table


def lasting(options: Namespace) -> Table:
    count = options.series or REPETITIONS
    table = Table(
        f"The last lag of curves that have not faded, {count} series each",
        ["Curve", "`max_lag`", "Exposure's autocorrelation", "Mean over the truth", "Coverage"],
    )
    for name, _ in matching(LASTING_CURVES, options.only):
        for max_lag, correlation in (50, 0.5), (14, 0.9):
            found = repeat(name, count, SHORT_RUN, max_lag=max_lag, exposure_ar=correlation)
            share = np.mean([each.mean[-1] / each.curve[-1] for each in found])
            covered = np.mean([each.is_covered[-1] for each in found])
            table.add(name, max_lag, correlation, share, covered)
    return table


def harder(options: Namespace) -> Table:
    table = Table(
        f"Other curves, and an exposure with autocorrelation 0.9; {SEEDS} series or more",
        ["Curve", "Exposure's autocorrelation", "RMSE x 1,000", "Over `rushworth`", "Coverage"],
    )
    cases = [(name, 0.5) for name in OTHER_CURVES] + [(name, 0.9) for name in CURVES | OTHER_CURVES]
    for name, correlation in cases:
        if matching({name: None}, options.only):
            count = REPETITIONS if name == "weekly" else SEEDS
            ours, published = (
                repeat(name, count, SHORT_RUN | {"prior": prior}, exposure_ar=correlation)
                for prior in ("adaptive", "rushworth")
            )
            ratio = error(ours) / error(published)
            table.add(name, correlation, 1000 * error(ours), ratio, coverage(ours))
    return table


def totals(options: Namespace) -> Table:
    table = Table(
        f"The total effect's 95% interval, {REPETITIONS} Gaussian series each",
        ["Curve", "Coverage of the total", "Width over `free`", "Coverage of the curve"],
    )
    for name, _ in matching(WEAK_CURVES | CURVES, options.only):
        ours = repeat(name, REPETITIONS, SHORT_RUN)
        free = repeat(name, REPETITIONS, SHORT_RUN | {"prior": "free", "warmup": 20})
        widths = [np.mean([each.total_width for each in outcomes]) for outcomes in (ours, free)]
        covered = np.mean([each.total_is_covered for each in ours])
        table.add(name, covered, widths[0] / widths[1], coverage(ours))
    return table


def long_lags(options: Namespace) -> Table:
    table = Table("Generous maximum lags", ["Measure", "Value"])
    errors = np.zeros(2)
    for seed in range(SEEDS):
        series = simulate(CURVES["displacement"], seed, size=575, max_lag=125)
        for place, max_lag in enumerate((50, 125)):
            rows = slice(125 - max_lag, None)
            fit = lw.fit_series(series.x[rows], series.y[rows], max_lag, seed=seed, check=False)
            errors[place] += np.mean((fit.curve()["mean"].iloc[:51] - series.curve[:51]) ** 2)
    table.add("RMSE at lags 0 to 50, `max_lag` 125 over 50", float(np.sqrt(errors[1] / errors[0])))

    model = {"chains": 1, "draws": 300, "check": False}
    means = np.array(
        [each.mean for each in repeat("far", 2 * SEEDS, model, size=3000, max_lag=365)]
    )
    table.add("Share of fits that peak at lag 100, of 365", np.mean(means.argmax(axis=1) == 100))
    table.add("Smallest height there, as a share of the truth", means[:, 100].min() / 0.1)
    return table
