"""Predictions for the rows of a new table. A method of `Fit`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import DataError
from lagwise.formula.covariates import Covariates
from lagwise.model.build import build_design
from lagwise.model.design import Design
from lagwise.results.intervals import summarise, tail_shares
from lagwise.results.likelihood import Likelihood
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.predictor import Predictor
from lagwise.tables.joining import about_exposures
from lagwise.tables.table import Table, as_frame
from lagwise.terms.scaled_covariates import scale_covariates
from lagwise.terms.term import Term

COLUMNS = ["mean", "lower", "upper"]


def predict(
    fit: Posterior,
    table: Any,
    level: float = 0.95,
    *,
    interval: Literal["mean", "observation"] = "mean",
    seed: int | None = None,
    exposures: Any = None,
    draws: bool = False,
) -> pd.DataFrame:
    """The expected outcome in each row of `table`, on the table's own index.

    A row that lacks history or a covariate, or lies far past the ends of a spline of time, is NaN.
    The result's `attrs["rows"]` says why. If a non-linear term sees exposures outside the fitted
    range, or a random effect a new level, the column `outside` marks the rows.

    Args:
        interval: Whether `lower` and `upper` bound the `"mean"` or a new `"observation"`.
        seed: For the new observations. By default it is the fit's.
        exposures: For a fit that was given `exposures=`, another such table. By default its own.
        draws: Gives a column for each draw of that, in place of its summary.
    """
    if interval not in ("mean", "observation"):
        raise ValueError(f"interval must be 'mean' or 'observation', not {interval!r}")
    if (fit := with_formula(fit)).design.strata is not None:
        raise no_baseline(fit)
    frame = as_frame(table)
    design = within_time_spans(new_design(fit, frame, exposures, interval == "observation"))
    model = Likelihood(fit, design, fit.adjusted)
    random = np.random.default_rng(fit.sampling.seed if seed is None else seed)

    if draws:
        simulated = partial(model.simulate, rng=random)
        return _by_draw(frame, model.predictor, model.expected if interval == "mean" else simulated)

    def estimates(rows: slice) -> pd.DataFrame:
        means = model.expected(rows)
        if interval == "mean":
            return summarise(means.T, pd.RangeIndex(len(means)), level)
        table = summarise(model.simulate(rows, random).T, pd.RangeIndex(len(means)), level)
        if fit.family.is_discrete:
            table = table.assign(lower=np.floor(table["lower"]), upper=np.ceil(table["upper"]))
        return table.assign(mean=means.mean(axis=1))

    return by_row(frame, model.predictor, estimates, level)


def no_baseline(fit: RegressionPosterior, asked: str = "") -> ValueError:
    cause = f"family={fit.model.family!r}" if fit.family.has_risk_sets else "strata="
    limit = "can only give ratios row by row: use contrast(table, baseline, ratio=True)"
    limit = f"cannot {asked}" if asked else limit
    return ValueError(f"{cause} conditions the baseline out, so this fit {limit}")


def _by_draw(
    frame: pd.DataFrame, predictor: Predictor, draw: Callable[[slice], Floats]
) -> pd.DataFrame:
    limits.require_storable(len(frame) * predictor.draw_count, "the draws", "thin() the fit")
    values = np.full((len(frame), predictor.draw_count), np.nan)
    for rows in predictor.blocks():
        values[predictor.design.positions[rows]] = draw(rows)
    result = pd.DataFrame(values, frame.index, copy=False).rename_axis(columns="draw")
    result.attrs["rows"] = predictor.design.rows
    return result


def with_formula(fit: Posterior) -> RegressionPosterior:
    if not isinstance(fit, RegressionPosterior):
        raise ValueError("this fit has no formula to predict with")
    return fit


def new_design(
    fit: RegressionPosterior, frame: pd.DataFrame, exposures: Any = None, with_weights: bool = False
) -> Design:
    if exposures is None:
        exposures = fit.design.series
    elif (kept := fit.design.series) is None:
        raise ValueError("this fit had no exposures=, so the table itself must hold its exposures")
    else:
        with about_exposures():
            given = Table(exposures := as_frame(exposures))
            for name in kept.columns:
                given.column(name)
    design = build_design(
        fit.recipe,
        frame,
        scope={},
        exposures=exposures,
        with_outcome=False,
        with_weights=with_weights,
    )
    return as_fitted(fit, design)


def as_fitted(fit: RegressionPosterior, design: Design) -> Design:
    """Another table's design, with the fit's own terms and only the rows that they can serve."""
    background = []
    if fit.background:
        require_like_zones(fit, design.time_zone is not None)
        background.append(fit.background.windows(design.moments, design.positions))
    design = replace(design, terms=fit.terms, windows=(*design.windows, *background))
    if design.covariates.labels != fit.design.covariates.labels:
        differing = set(design.covariates.labels) ^ set(fit.design.covariates.labels)
        raise DataError(f"the table gives other columns than the fit's: {sorted(differing)[:5]}")
    if fit.design.strata is not None:
        return design
    predictor = Predictor.of(fit.posterior, design)
    unknown = _undetermined(fit.design.covariates, design.covariates, predictor.covariates)
    if fit.design.side and design.side and predictor.side_coefficients is not None:
        unknown |= _undetermined(fit.design.side, design.side, predictor.side_coefficients)
    if not unknown.any():
        return design
    return design.select(np.flatnonzero(~unknown), "with covariates that the fit cannot separate")


def require_like_zones(fit: RegressionPosterior, has_zone: bool) -> None:
    if fit.design.times is not None and has_zone != bool(fit.design.time_zone):
        raise DataError(
            f"{fit.model.time!r} must have a time zone if, and only if, the fitted times had one"
        )


def within_time_spans(design: Design, exempt: Flags | None = None) -> Design:
    """Without the rows where a spline of time would be a wild guess."""
    judged = np.ones(design.rows.used, bool) if exempt is None else ~exempt
    for name in design.past_ends:
        rows = np.flatnonzero(~(design.past_ends[name] & judged))
        design = design.select(rows, f"more than a knot spacing past the ends of {name}")
        judged = judged[rows]
    return design


def _undetermined(fitted: Covariates, new: Covariates, coefficients: Floats) -> Flags:
    """Rows in which columns that were left out as redundant no longer follow from the others.

    One arbitrary combination of those columns tests them all.
    """
    left_out = np.flatnonzero(~coefficients.any(axis=1))
    if left_out.size == 0:
        return np.zeros(new.matrix.shape[0], bool)
    sizes = abs(fitted.matrix[:, left_out]).max(axis=0).toarray().ravel()
    direction = np.zeros(len(coefficients))
    direction[left_out] = np.random.default_rng(0).uniform(1, 2, len(sizes)) / (
        sizes + (sizes == 0)
    )
    scaled = scale_covariates(fitted)
    direction -= scaled.to_original(scaled.least_squares(fitted.matrix @ direction))
    tolerance = 1e-6 + 10 * np.abs(fitted.matrix @ direction).max()
    return np.asarray(np.abs(new.matrix @ direction) > tolerance)


def by_row(
    frame: pd.DataFrame,
    predictor: Predictor,
    estimates: Callable[[slice], pd.DataFrame],
    level: float,
) -> pd.DataFrame:
    tail_shares(level)  # refused even if no row is usable
    values = np.full((len(frame), len(COLUMNS)), np.nan)
    for rows in predictor.blocks():
        values[predictor.design.positions[rows]] = estimates(rows)[COLUMNS]
    result = pd.DataFrame(values, frame.index, COLUMNS)
    if (is_outside := outside(predictor.design, len(frame), predictor.design.terms)).any():
        result["outside"] = is_outside
    result.attrs["rows"] = predictor.design.rows
    return result


def outside(design: Design, count: int, terms: Iterable[Term]) -> Flags:
    """The caller's rows in which a term sees a value or a level outside the fitted ones."""
    found = np.zeros(count, bool)
    for term in terms:
        found[design.positions] |= term.is_outside(design.windows_of(term))
    return found
