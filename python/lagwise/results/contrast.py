"""The difference that one scenario makes against another. A method of `Fit`."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_expit

from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import DataError
from lagwise.formula.parsing import display
from lagwise.model.design import Design
from lagwise.model.feedback import Feedback
from lagwise.results.dynamics import Dynamics, Follower
from lagwise.results.effects import dynamics_of, noting, noting_held_outcomes
from lagwise.results.intervals import summarise, summarise_ratios
from lagwise.results.likelihood import Likelihood
from lagwise.results.posterior import Posterior
from lagwise.results.prediction import (
    COLUMNS,
    by_row,
    new_design,
    no_baseline,
    with_formula,
    within_time_spans,
)
from lagwise.tables.table import as_frame

_Pair = Callable[[slice], tuple[Floats, Floats]]  # the two scenarios' means, as (rows, draws)


def contrast(
    fit: Posterior,
    table: Any,
    baseline: Any,
    level: float = 0.95,
    ratio: bool = False,
    *,
    total: bool = False,
    feedback: bool | None = None,
    exposures: Any = None,
    baseline_exposures: Any = None,
) -> pd.DataFrame:
    """The expected outcome under `table` less that under `baseline`, or with `ratio` over it.

    The tables are two scenarios for the same rows. `total` compares their sums over the rows. With
    a lagged outcome, each row's difference is passed on to later rows, unless `feedback=False`.
    For a fit that was given `exposures=`, each scenario may have its own, or else has the fit's.
    """
    has_strata = (fit := with_formula(fit)).design.strata is not None
    if has_strata and (total or not ratio):
        raise no_baseline(fit)
    frame, other = as_frame(table), as_frame(baseline)
    if not frame.index.equals(other.index):
        raise DataError("the two scenarios must have the same rows, with the same index")
    link = fit.family.link
    is_log_ratio = ratio and not total and (link == "log" or has_strata)
    designs = _paired(new_design(fit, frame, exposures), new_design(fit, other, baseline_exposures))
    cancels = _same_times(*designs) & (is_log_ratio or (link == "identity" and not ratio))
    designs = _paired(*(within_time_spans(design, cancels) for design in designs))
    first, second = (Likelihood(fit, design, fit.adjusted) for design in designs)

    def means(rows: slice) -> tuple[Floats, Floats]:
        return first.expected(rows), second.expected(rows)

    pair: _Pair = means
    if (dynamics := dynamics_of(fit, feedback)) is not None:
        assert fit.feedback is not None
        _require_same_outcomes(fit.feedback, *designs)
        pair = _passing_on(means, dynamics, first.design)

    def estimates(rows: slice) -> pd.DataFrame:
        if is_log_ratio:  # the means themselves may overflow where time cancels
            logs = _log_mean(first, rows) - _log_mean(second, rows)
            return summarise_ratios(logs.T, pd.RangeIndex(len(logs)), level)
        return _compared(*pair(rows), ratio, level)

    if total:
        result = _summed(pair, first, ratio, level)
    else:
        result = by_row(frame, first.predictor, estimates, level)
    return noting_held_outcomes(result, fit.feedback is not None and dynamics is None)


def _paired(first: Design, second: Design) -> tuple[Design, Design]:
    """The rows that both designs have, in the order of the first."""
    _, one, other = np.intersect1d(first.positions, second.positions, return_indices=True)
    order, cause = np.argsort(one), "that the other scenario cannot predict"
    return first.select(one[order], cause), second.select(other[order], cause)


def _same_times(first: Design, second: Design) -> Flags:
    """The rows whose terms of time are the same in both scenarios, and so can cancel."""
    names, same = {*first.past_ends, *second.past_ends}, np.ones(first.rows.used, bool)
    for one, other in ((first.covariates, second.covariates), (first.side, second.side)):
        if one is None or other is None:
            continue
        for block, span in one.spans():
            if any(name in block.name for name in names):
                same &= abs(one.matrix[:, span] - other.matrix[:, span]).sum(axis=1) == 0
    for term, mine, theirs in zip(first.terms, first.windows, second.windows, strict=True):
        if display(term.text) in names:
            same &= np.all(mine.histories() == theirs.histories(), axis=1)
            same &= mine.levels == theirs.levels
    return same


def _log_mean(model: Likelihood, rows: slice) -> Floats:
    """Apart from a constant share of structural zeros, which no ratio has."""
    mean, zero = model.predictor.mean(rows), model.predictor.side(rows)
    return mean if zero is None else np.asarray(mean + log_expit(-zero))


def _require_same_outcomes(feedback: Feedback, first: Design, second: Design) -> None:
    columns = [*feedback.columns]
    differs = abs(first.covariates.matrix - second.covariates.matrix)[:, columns].sum() > 0
    for term, one, other in zip(first.terms, first.windows, second.windows, strict=True):
        if term.name in feedback.terms:
            differs |= not np.array_equal(one.histories(), other.histories())
    if differs:
        raise DataError(
            "the scenarios have different past outcomes, which contrast works out itself; give "
            "both the same, or hold each one's fixed with feedback=False"
        )


def _passing_on(means: _Pair, dynamics: Dynamics, design: Design) -> _Pair:
    """The result must be given the rows in order."""
    follower, gaps = Follower(dynamics), np.diff(design.keys, prepend=design.keys[:1]) - 1

    def pair(rows: slice) -> tuple[Floats, Floats]:
        changed, base = (each[:, dynamics.is_stable] for each in means(rows))
        for row, gap in enumerate(gaps[rows]):
            follower.skip(gap)
            changed[row] = base[row] + follower.step(changed[row] - base[row])
        return changed, base

    return pair


def _compared(first: Floats, second: Floats, ratio: bool, level: float) -> pd.DataFrame:
    index = pd.RangeIndex(len(first))
    draws = (first / second if ratio else first - second).T
    table = summarise(draws, index, level)
    if ratio:  # a continuous outcome's ratio may be negative, and then has no log
        positive = np.asarray(draws.min(axis=0) > 0)
        table.loc[positive, "mean"] = np.exp(np.log(draws[:, positive]).mean(axis=0))
    return table


def _summed(pair: _Pair, model: Likelihood, ratio: bool, level: float) -> pd.DataFrame:
    if not (rows := model.design.rows).used:
        raise DataError(f"no row can be predicted: {rows}")
    blocks = model.predictor.blocks()
    changed, base = reduce(np.add, (np.sum(pair(each), axis=1, keepdims=True) for each in blocks))
    table = _compared(changed, base, ratio, level)[COLUMNS].set_axis(["total"])
    table.attrs.update(rows=rows, share=rows.used / rows.total)
    return noting(table, f"over {rows.used:,} of {rows.total:,} rows ({table.attrs['share']:.0%})")
