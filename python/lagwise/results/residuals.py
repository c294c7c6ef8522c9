"""What the model expects in the fitted rows, and how far off it is. Methods of `Fit`."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.model.design import Design
from lagwise.results.fitted_rows import with_rows
from lagwise.results.intervals import summarise
from lagwise.results.likelihood import Likelihood
from lagwise.results.posterior import Posterior
from lagwise.results.prediction import COLUMNS
from lagwise.tables.table import as_frame

Kind = Literal["response", "standardised", "quantile"]


def fitted(
    fit: Posterior, level: float = 0.95, *, given_past: bool = False, table: Any = None
) -> pd.DataFrame:
    """The expected outcome in each row of the fitted table, background included, with its interval.

    Rows that were not used are NaN. With strata, each row's share of its stratum's total is given.

    Args:
        given_past: Whether to add what the autoregression expects from the rows before.
        table: The fitted table, for its index. A loaded fit otherwise numbers the rows from 0.
    """
    fit = with_rows(fit, "fitted")
    index, model = _index(fit.design, table), Likelihood(fit, None, fit.adjusted).require_room()
    values = np.full((len(index), len(COLUMNS)), np.nan)
    for rows in model.blocks():
        means = model.expected(rows, given_past=given_past)
        estimates = summarise(means.T, pd.RangeIndex(len(means)), level)
        values[fit.design.positions[rows]] = estimates[COLUMNS]
    result = pd.DataFrame(values, index, COLUMNS)
    result.attrs["rows"] = fit.rows
    return result


def residuals(
    fit: Posterior, kind: Kind = "response", *, given_past: bool | None = None, table: Any = None
) -> "pd.Series[float]":
    """The outcome less `fitted()["mean"]`, on the same rows.

    Args:
        kind: `"standardised"` divides by the predictive standard deviation. `"quantile"` gives the
            normal score of the outcome among new observations, which suits counts.
        given_past: As in `fitted`. It is the default for those two kinds, which are then
            independent if the model is right.
        table: As in `fitted`.
    """
    if kind not in ("response", "standardised", "quantile"):
        raise ValueError(f"kind must be 'response', 'standardised' or 'quantile', not {kind!r}")
    fit = with_rows(fit, "residuals")
    design, given_past = fit.design, kind != "response" if given_past is None else given_past
    index, model = _index(design, table), Likelihood(fit, None, fit.adjusted).require_room()
    values, random = np.full(len(index), np.nan), np.random.default_rng(fit.sampling.seed)
    for rows in model.blocks():
        observed, places = design.observed[rows], design.positions[rows]
        if kind == "quantile":
            new = model.simulate(rows, random, given_past=given_past)
            values[places] = _normal_scores(observed[:, None], new, random)
            continue
        means = model.expected(rows, given_past=given_past).mean(axis=1)
        values[places] = observed - means
        if kind == "standardised":
            variances = model.simulate(rows, random, given_past=given_past).var(axis=1)
            # An event may be too rare to occur in any draw.
            least = fit.family.variance(means, model.observations.trials[rows])
            values[places] /= np.sqrt(np.where(variances > 0, variances, least).clip(1e-300))
    return pd.Series(values, index, name="residual")


def _normal_scores(observed: Floats, new: Floats, random: np.random.Generator) -> Floats:
    """Ties are broken at random (Dunn and Smyth's randomised quantile residuals)."""
    below, tied = (new < observed).sum(axis=1), (new == observed).sum(axis=1)
    ranks = below + random.integers(tied + 1)
    return np.asarray(ndtri((ranks + 0.5) / (new.shape[1] + 1)))


def _index(design: Design, table: Any) -> "pd.Index[Any]":
    if table is None:
        return pd.RangeIndex(design.rows.total) if design.labels is None else design.labels.index
    if len(index := as_frame(table).index) != design.rows.total:
        raise DataError(
            f"table= must be the fitted table, which had {design.rows.total:,} rows, not "
            f"{len(index):,}"
        )
    return index
