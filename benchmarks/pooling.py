"""Coverage and error of pooled curves, on 50 simulated sites with weak effects."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import lagwise as lw
from many_sites import simulate_sites
from replicates import in_parallel
from tables import Table, matching
from workloads import WEAK_CURVES, Vector, bump

LAGS = np.arange(31.0)
STUDIES, SITES, ROWS = 40, 50, 1000
LEAST_COVERAGE = 0.9


@dataclass(frozen=True)
class Case:
    """Each site stretches the curve in time, keeping its total, and then scales it."""

    shape: Callable[[Vector], Vector]
    size_sd: float = 0.5
    stretch_sd: float = 0.3
    family: str = "gaussian"
    mean_count: float = 5.0

    def curves(self, count: int, rng: np.random.Generator) -> Vector:
        stretched = self.shape(LAGS * np.exp(self.stretch_sd * rng.normal(size=(count, 1))))
        totals = self.shape(LAGS).sum() * (1 + self.size_sd * rng.normal(size=(count, 1)))
        return totals * stretched / stretched.sum(axis=1, keepdims=True)

    def replicate(self, seed: int) -> dict[str, float]:
        rng = np.random.default_rng([seed, *repr((self.shape(LAGS), self.size_sd)).encode()])
        curves, mean = self.curves(SITES, rng), self.curves(100_000, rng).mean(axis=0)
        table = simulate_sites(curves, ROWS, rng, self.family, 0.5, self.mean_count)
        # Short chains are enough for the separate fits, since only their means are used.
        quick = {"chains": 1, "warmup": 150, "draws": 200, "check": False, "progress": False}
        model = {"family": self.family, "time": "day", "threads": 1, "seed": seed}
        sites = lw.fit_many("y ~ dl(x, 30)", table, by="site", **model, **quick)
        pooled = sites.pool(threads=1, progress=False, draws=500)
        improved = pd.concat(pooled.site(site).curve() for site in sites)
        alone = pd.concat(fit.curve() for fit in sites.values())
        return {
            "pooled curve": covers(pooled.curve(), mean),
            "pooled total": covers(pooled.total(), mean.sum()),
            "sites' curves": covers(improved, curves.ravel()),
            "sites' totals": covers(pooled.totals(), curves.sum(axis=1)),
            "improved": np.mean((improved["mean"] - curves.ravel()) ** 2),
            "alone": np.mean((alone["mean"] - curves.ravel()) ** 2),
            "converged": not pooled.convergence_problems,
        }


def covers(table: pd.DataFrame, truth: Vector) -> float:
    return float(np.mean((table["lower"] <= truth) & (truth <= table["upper"])))


CASES = {
    "decay": Case(WEAK_CURVES["faint"]),
    "decay, identical sites": Case(WEAK_CURVES["faint"], 0, 0),
    "long tail": Case(WEAK_CURVES["long_tail"]),
    "delayed": Case(lambda lag: 0.008 * bump(lag, 10, 4)),
    "decay, Poisson counts of mean 5": Case(WEAK_CURVES["faint"], family="poisson"),
    "decay, Poisson counts of mean 0.05": Case(
        lambda lag: 0.06 * np.exp(-lag / 6), family="poisson", mean_count=0.05
    ),
}


def pooling(options: Namespace) -> Table:
    count = options.series or STUDIES
    shares = ["pooled curve", "pooled total", "sites' curves", "sites' totals"]
    table = Table(
        f"Coverage of 95% intervals, over {count} studies of {SITES} sites for each curve",
        ["Curve", *map(str.capitalize, shares), "RMSE, BLUP over alone", "Converged"],
    )

    def add(name: str, results: pd.DataFrame) -> None:
        means = results.astype(float).mean()
        ratio = np.sqrt(means["improved"] / means["alone"])
        converged = f"{results['converged'].sum()} of {len(results)}"
        table.add(name, *(f"{each:.2f}" for each in (*means[shares], ratio)), converged)

    results = []
    for name, case in matching(CASES, options.only):
        results.append(pd.DataFrame(in_parallel(case.replicate, range(count))))
        add(name, results[-1])
    add("all", together := pd.concat(results))
    table.verdict(
        (together[shares].mean() >= LEAST_COVERAGE).all()
        and all(each["improved"].mean() < each["alone"].mean() for each in results)
    )
    return table
