"""Does missing="fill" keep its intervals honest, and is it more accurate than dropping rows?

Each simulated series is fitted whole, and then with gaps in its exposure.
"""

from argparse import Namespace
from itertools import chain

import numpy as np
import pandas as pd

import lagwise as lw
from replicates import in_parallel
from tables import Table
from workloads import CURVES, simulate

SHAPES = ("decay", "delayed", "displacement", "broad", "sharp")
GAP_LENGTHS = {1: 155, 2: 28, 3: 7, 4: 1, 5: 3}  # how often each occurs in Chicago's PM10
MISSING_SHARE, SERIES = 0.05, 200
# The outcome's noise is 0.1. At strength 1 the exposure explains most of its variance.
SETTINGS = [(0.5, 0.25), (0.5, 1.0), (0.9, 0.25), (0.9, 1.0)]
WAYS = {
    "complete": {},
    "drop": {"missing": "drop"},
    "fill": {"missing": "fill"},
    "fill, ar=1": {"missing": "fill", "ar": 1},
}


def with_gaps(x, rng):
    lengths = np.repeat(list(GAP_LENGTHS), list(GAP_LENGTHS.values()))
    x = x.copy()
    while np.isnan(x).mean() < MISSING_SHARE:
        first = rng.integers(len(x))
        x[first : first + rng.choice(lengths)] = np.nan
    return x


def scores(shape, seed, exposure_ar, strength):
    series = simulate(
        lambda lag: strength * CURVES[shape](lag),
        seed,
        size=1000,
        max_lag=30,
        exposure_ar=exposure_ar,
    )
    gappy = with_gaps(series.x, np.random.default_rng([seed, 1]))
    for way, options in WAYS.items():
        fit = lw.fit(
            "y ~ dl(x, 30)",
            {"x": series.x if way == "complete" else gappy, "y": series.y},
            **options,
            chains=1,
            draws=500,
            seed=seed,
            threads=1,
            check=False,
        )
        curve, total = fit.curve(), fit.total().iloc[0]
        yield {
            "exposure_ar": exposure_ar,
            "strength": strength,
            "way": way,
            "rows": fit.rows.used,
            "error": np.sqrt(np.mean((curve["mean"] - series.curve) ** 2)),
            "lag_coverage": np.mean((curve.lower <= series.curve) & (series.curve <= curve.upper)),
            "total_coverage": total.lower <= series.curve.sum() <= total.upper,
        }


def filling(options: Namespace) -> Table:
    count = options.series or SERIES

    def attempt(seed):
        return [*scores(SHAPES[seed % len(SHAPES)], seed, *SETTINGS[seed // count])]

    results = pd.DataFrame(chain(*in_parallel(attempt, range(len(SETTINGS) * count))))
    means = results.groupby(["exposure_ar", "strength", "way"]).mean()
    means["error"] /= means["error"].xs("complete", level="way")
    table = Table(
        f"Gaps in the exposure, over {count} series",
        [
            "Autocorrelation",
            "Strength",
            "Way",
            "Rows",
            "Error",
            "Lags' coverage",
            "Total's coverage",
        ],
    )
    for row in means.reset_index().itertuples(index=False):
        table.add(*row)
    return table
