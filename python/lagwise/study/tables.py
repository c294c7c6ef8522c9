"""The study's measures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.study.experiments import MODELS, Case, Estimates

_BASELINE = "pspline"
_NEGLIGIBLE_SHARE = 0.1  # coverage skips the lags whose effect is below this share of the peak


def score_table(results: Mapping[Case, Estimates], cases: Sequence[Case]) -> pd.DataFrame:
    """A row for each case. The columns that end in `_se` are Monte Carlo standard errors."""
    rows = [_score(case, results[case], results[replace(case, prior=_BASELINE)]) for case in cases]
    labels = [(case.shape, case.max_lag, MODELS[case.prior], case.prior) for case in cases]
    names = ["curve", "max_lag", "model", "prior"]
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(labels, names=names))


def _score(case: Case, estimates: Estimates, baseline: Estimates) -> dict[str, float]:
    truth = case.truth
    squares, baseline_squares = (
        np.mean((each.means - truth) ** 2, axis=1) for each in (estimates, baseline)
    )
    rmse, ratio = np.sqrt(squares.mean()), np.sqrt(squares.mean() / baseline_squares.mean())
    relative, baseline_relative = (each / each.mean() for each in (squares, baseline_squares))
    matters = np.abs(truth) >= _NEGLIGIBLE_SHARE * np.abs(truth).max()
    return {
        "rmse": rmse,
        "rmse_se": rmse / 2 * _standard_error(relative),
        "rmse_ratio": ratio,
        "rmse_ratio_se": ratio / 2 * _standard_error(relative - baseline_relative),
        "squared_bias": np.mean((estimates.means.mean(axis=0) - truth) ** 2),
        "coverage": estimates.covered[:, matters].mean(),
        "total_coverage": estimates.total_covered.mean(),
        "dimension": estimates.dimensions.mean(),
    }


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
