"""Chooses the parts of a design's background: those that its times allow and its formula lacks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lagwise.base.arrays import Floats, evenly
from lagwise.base.native import core
from lagwise.engines.exposures_in_time import TRENDING_SHARE, ExposuresInTime
from lagwise.engines.problem import Problem
from lagwise.families import Family
from lagwise.formula.specification import Specification
from lagwise.model.design import Design
from lagwise.terms.background import Background, time_windows
from lagwise.terms.background_parts import (
    BackgroundPart,
    Bends,
    Cycle,
    Drift,
    Shocks,
    Swings,
    Trend,
    offsets,
)
from lagwise.terms.columns import Columns, LagColumns
from lagwise.terms.windows import Windows

_STEPS_BETWEEN_KNOTS, _MOST_KNOTS = 12, 150
_FINER = 3
_HARMONICS = 4
_ENOUGH_TURNS = 1.9
_FEWEST_TURNS = 0.7  # of a cycle of the calendar that an exposure follows
_CALENDAR = {"a yearly cycle": 365.2425, "a weekly cycle": 7.0, "a daily cycle": 1.0}
# Shocks cost a draw for each time, and the rows times the lesser of the groups and the times.
# They also tie the curves of many subgroups together.
_MOST_SHOCKS, _MOST_WORK = 2000, 1e7
_PROBES = 8
_WEIGHT_OF_TREND = 0.04


def with_background(problem: Problem, model: Specification, order: int, fineness: float) -> Problem:
    """`fineness` multiplies the number of the drift's knots."""
    design = problem.design
    windows, others = time_windows(design.moments), list(_other_columns(problem))
    share = _trend_share(problem, model.distribution)
    parts = tuple(
        part
        for part in _candidates(problem, windows, order, fineness, share > TRENDING_SHARE)
        if not any(_can_be(part, least) and _covers(each, part, windows) for each, least in others)
    )
    if not parts:
        return problem
    name = "background"
    while any(name in (term.name, term.variable) for term in design.terms):
        name += "_"
    where = windows.series, design.has_dates, design.time_zone, model.time is not None
    term = Background(name, name, model.time or "row", parts, *where)
    design = replace(design, terms=(*design.terms, term), windows=(*design.windows, windows))
    block = term.block(windows, problem.covariates)
    # The priors' unit is the spread that the terms might explain. A trend is seldom their doing.
    factor = np.sqrt(1 - (1 - _WEIGHT_OF_TREND) * share * isinstance(parts[0], Trend))
    sparse_blocks = (*problem.sparse_blocks, block)
    return replace(problem.narrowed(factor), design=design, sparse_blocks=sparse_blocks)


def _trend_share(problem: Problem, family: Family) -> float:
    """Of the outcome's variance that the covariates leave."""
    times, residuals = problem.design.moments, problem.residuals(family)
    lags = [
        LagColumns((times - times.mean()) / (np.ptp(times) or 1), np.arange(len(times)), np.eye(1))
    ]
    products = core.project(replace(problem.columns_within_strata, lags=lags), residuals)[2]
    return float(np.clip(products[0, 1] ** 2 / (products.diagonal().prod() or 1), 0, 1))


def _candidates(
    problem: Problem, windows: Windows, order: int, fineness: float, outcome_trends: bool
) -> Iterator[BackgroundPart]:
    design = problem.design
    times, gaps = windows.series, np.diff(design.moments)[design.continues[1:]]
    if len(times) < 2:
        return
    gap = float(np.median(gaps if gaps.size else np.diff(times)))
    ends, exposures = (float(times[0]), float(times[-1])), ExposuresInTime(design, windows)
    steps = np.count_nonzero(np.diff(np.round((times - times[0]) / gap))) + 1
    knots = round(fineness * min(steps / _STEPS_BETWEEN_KNOTS + 1, _MOST_KNOTS))
    if (is_trending := exposures.may_trend()) or outcome_trends or knots < 3:
        yield Trend(*ends)  # otherwise the drift takes what little there is, and can fade
    if knots >= 3:
        yield from [Bends(*ends)] * is_trending
        yield Drift(places := times[evenly(len(times), knots)])
        yield from [Swings(places)] * (not order)  # an autoregression does their job
        if design.repeats_times:  # many rows to a time reveal what lasts only a few steps
            yield Swings(times[evenly(len(times), min(_FINER * knots, len(times)))])
    yield from _cycles(design, times, gap, exposures)
    rows, groups = design.rows.used, len(design.group_names)
    curves = sum(each.block.size for each in problem.subgroups)
    work = rows * min(groups, len(times)) + curves * len(times) * min(curves, len(times))
    is_cheap = len(times) <= _MOST_SHOCKS and work <= _MOST_WORK
    if rows >= 1.5 * len(times) > 3 and is_cheap:
        yield Shocks(times)


def _cycles(
    design: Design, times: Floats, gap: float, exposures: ExposuresInTime
) -> Iterator[Cycle]:
    periods = _CALENDAR if design.has_dates else dict(exposures.cycles(gap / design.stride))
    zone = design.time_zone
    for title, period in periods.items():
        last, turns = min(int(period / gap / 2 + 0.05), _HARMONICS), np.ptp(times) / period
        is_followed = bool(last and exposures.follow(period))
        if turns < (_FEWEST_TURNS if is_followed and design.has_dates else _ENOUGH_TURNS):
            continue
        # Where the clocks change, people follow them and the sun does not.
        has_two = zone is not None and period == 1 and np.ptp(offsets(times, zone)) > 0
        for clock in (zone, None)[: 1 + has_two]:
            yield from [Cycle(title, period, range(1, 2), True, clock)] * is_followed
            if orders := range(1 + is_followed, last + 1):
                yield Cycle(title, period, orders, False, clock)


def _other_columns(problem: Problem) -> Iterator[tuple[Columns, float]]:
    """Each with the size of the smallest part that it can stand for: independent levels stand only
    for a part that has about as many coefficients."""
    yield replace(problem, blocks=()).columns_within_strata, 0
    for term, windows in zip(problem.design.terms, problem.design.windows, strict=True):
        if (functions := term.row_functions(windows)) is not None:
            count = functions.shape[1]
            yield Columns(functions.sorted_indices(), count), 0 if term.is_curve else count / 2


def _can_be(part: BackgroundPart, least: float) -> bool:
    """Shocks are independent levels themselves, so finer ones leave little for them to do."""
    return part.size >= least or isinstance(part, Shocks)


def _covers(columns: Columns, part: BackgroundPart, windows: Windows) -> bool:
    """A few arbitrary sets of a large part's coefficients test them all."""
    places = np.asarray(windows.levels)
    probes = np.random.default_rng(0).normal(size=(part.size, _PROBES))
    values: Floats = part.functions(windows.series) @ (
        probes if part.size > _PROBES else np.eye(part.size)
    )
    counts, width = np.bincount(places), values.shape[1]
    values -= counts @ values / len(places)
    values /= np.sqrt(counts @ values**2).clip(1e-6)
    lags = [LagColumns(values.ravel(), width * places, np.eye(width))]
    left = core.project(replace(columns, lags=lags), np.zeros(len(places)))[2].trace()
    return bool(left <= part.negligible * np.sum(counts @ values**2))
