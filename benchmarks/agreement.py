"""Long runs of lagwise and of Stan on the same model must agree within Monte Carlo error."""

from argparse import Namespace
from dataclasses import dataclass

import numpy as np

import lagwise as lw
from monte_carlo import bulk_size, largest_tail_z, largest_z
from peers.problem import Problem
from speed import peer_settings
from tables import Table, matching
from workloads import CURVES, autoregression, simulate

LARGEST_Z = 4.5


@dataclass(frozen=True)
class Case:
    """Stan integrates the coefficients out only with independent Gaussian errors. Elsewhere it
    needs short, noisy series, on which its trajectories rarely diverge."""

    shape: str
    rows: int
    max_lag: int
    family: str = "gaussian"
    ar: int = 0
    gaps: tuple[int, ...] = ()
    two_terms: bool = False


CASES = {
    "Gaussian, `displacement`": Case("displacement", 500, 50),
    "Gaussian, AR(1)": Case("decay", 100, 10, ar=1),
    "Gaussian, AR(2), 6 gaps": Case("decay", 80, 8, ar=2, gaps=(9, 20, 23, 40, 41, 60, 78)),
    "Gaussian, two terms": Case("decay", 100, 8, two_terms=True),
    **{f"`{family}`": Case("decay", 150, 10, family) for family in ("poisson", "negbin", "zip")},
}


def both_posteriors(case: Case, options: Namespace) -> tuple[np.ndarray, np.ndarray, int]:
    """The curve, its total and the other parameters, from lagwise and from Stan."""
    series = simulate(
        CURVES[case.shape], 1, size=case.rows, max_lag=case.max_lag, family=case.family
    )
    table, formula = {"x": series.x, "y": series.y.copy()}, f"y ~ dl(x, {case.max_lag})"
    if case.ar:
        rng = np.random.default_rng(2)
        table["z"], formula = autoregression(rng, case.rows, 0.8), formula + " + z"
        table["y"] += 0.1 * table["z"] + 0.5 * autoregression(rng, case.rows, 0.6)
    table["y"][list(case.gaps)] = np.nan
    asked = {"family": case.family, "ar": case.ar, "background": False, "robust": False}
    fit = lw.fit(formula, table, **asked, draws=10 * options.draws, seed=1, threads=1)

    problem = Problem.of(table["x"], table["y"], case.max_lag, case.family, table.get("z"))
    settings = peer_settings(problem)
    if case.family != "gaussian":
        model, others = "counts", {"negbin": ["spread"], "zip": ["theta"]}.get(case.family, [])
    elif case.ar:
        model, others, settings["keep"] = "gaussian_rows", ["sigma", "ar", "gamma"], ["d"]
    else:
        model, others = "gaussian", ["sigma"]
    settings["keep"] += [*others, "zeta"]
    settings |= {"seeds": [1], "warmup": 500, "draws": 2 * options.draws}
    settings["acceptance"] = 0.9 if model == "gaussian" else 0.98
    (run,) = options.peers.sample("stan", model, problem.data | {"order": case.ar}, **settings)

    as_lagwise = {
        "sigma": lambda draws: ("sigma", problem.unit * draws),
        "gamma": lambda draws: ("z", problem.unit * draws[..., 1]),
        "spread": lambda draws: ("shape", draws**-2),
    }
    stan = dict(
        as_lagwise[name](run.draws[name]) if name in as_lagwise else (name, run.draws[name])
        for name in others
    )
    stan |= {"x": problem.curve(run.draws), "x_zeta": run.draws["zeta"]}
    ours = {name: {**fit.posterior, **fit.smoothness}[name].values for name in stan}
    stacked = [np.dstack([*draws.values(), draws["x"].sum(-1)]) for draws in (ours, stan)]
    return *stacked, run.divergences


def with_two_terms(case: Case, options: Namespace) -> tuple[np.ndarray, np.ndarray, int]:
    """The same for two correlated exposures, which compete for one effect."""
    series = simulate(CURVES[case.shape], 1, size=case.rows, max_lag=case.max_lag)
    rng = np.random.default_rng(2)
    table = {"x": series.x, "w": series.x + 0.7 * rng.normal(size=case.rows)}
    y = series.y + 0.5 * rng.normal(size=case.rows)
    formula = f"y ~ dl(x, {case.max_lag}) + dl(w, {case.max_lag})"
    fit = lw.fit(formula, table | {"y": y}, ar=0, draws=10 * options.draws, seed=1, threads=1)

    problems = [Problem.of(exposure, y, case.max_lag) for exposure in table.values()]
    data = problems[0].data | {"X": np.array([problem.data["X"] for problem in problems])}
    settings = {"seeds": [1], "warmup": 500, "draws": 2 * options.draws, "acceptance": 0.98}
    (run,) = options.peers.sample(
        "stan", "two_terms", data, keep=["d", "zeta", "sigma"], start={}, **settings
    )
    ours, stan = [fit.posterior["sigma"].values], [problems[0].unit * run.draws["sigma"]]
    for place, (name, problem) in enumerate(zip(table, problems, strict=True)):
        curve, theirs = fit.posterior[name].values, run.draws["d"][:, :, place] @ problem.to_curve
        ours += [curve, curve.sum(-1), fit.smoothness[f"{name}_zeta"].values]
        stan += [theirs, theirs.sum(-1), run.draws["zeta"][..., place]]
    return np.dstack(ours), np.dstack(stan), run.divergences


def agreement(options: Namespace) -> Table:
    table = Table(
        "Agreement with Stan, in Monte Carlo standard errors",
        [
            *("Model", "Rows", "Lags", "Quantities", "Largest z of means", "Largest z of tails"),
            *("Stan's least ESS", "Stan's divergences", "Check"),
        ],
    )
    for name, case in matching(CASES, options.only):
        posteriors = with_two_terms if case.two_terms else both_posteriors
        ours, stan, divergences = posteriors(case, options)
        distances = largest_z(ours, stan), largest_tail_z(ours, stan)
        table.add(
            *(name, case.rows, case.max_lag + 1, ours.shape[-1], *distances),
            *(bulk_size(stan), divergences, table.verdict(np.max(distances) < LARGEST_Z)),
        )
    return table
