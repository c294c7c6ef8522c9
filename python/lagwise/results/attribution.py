"""How many of the events an exposure accounts for. A method of `Fit`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from lagwise.base.arrays import Floats, slices
from lagwise.results.effects import noting, noting_held_outcomes
from lagwise.results.intervals import summarise
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.predictor import Predictor
from lagwise.results.surfaces import Exposure, Surface
from lagwise.terms.windows import Windows

_EVERYWHERE = (-np.inf, np.inf)


def attributable(
    fit: Posterior,
    term: str | None = None,
    reference: Exposure = None,
    level: float = 0.95,
    *,
    between: tuple[Any, Any] | None = None,
    direction: Literal["backward", "forward"] = "backward",
    number: bool = False,
) -> pd.DataFrame:
    """The fraction of the events that would not have happened at the reference exposure.

    The rows are `total`, and `below` and `above` the reference. Where that is the minimum, each
    draw has its own, so the intervals include that uncertainty.

    Args:
        between: Gives one row instead, for the exposures in this range, such as `("97.5%", None)`.
        direction: `"backward"` asks what past exposures did to each row's events, and `"forward"`
            what each exposure does to the events that follow.
        number: Gives the fractions times all events, those of rows that lack history included.
    """
    if direction not in ("backward", "forward"):
        raise ValueError(f"direction must be 'backward' or 'forward', not {direction!r}")
    if not isinstance(fit, RegressionPosterior) or fit.family.is_additive:
        raise ValueError(
            "attributable() needs the rows of a fit with a log or logit link, such as one to counts"
        )
    surface = Surface.of(fit, term)
    windows = fit.design.windows_of(surface.term)
    events = fit.design.observed * (1 if windows.active is None else windows.active)
    risks = _risks(fit)
    if risks is not None and direction == "forward":
        raise ValueError("binomial outcomes have only direction='backward'")

    follow = _backward if direction == "backward" else _forward
    base, is_drawn = surface.reference(reference), reference is None and surface.refers_to_minimum
    references = surface.minima if is_drawn else np.full(len(surface.draws), base)
    totals = np.zeros((len(references), 3 if between is None else 1))
    for value in np.unique(references):
        chosen = np.flatnonzero(references == value)
        ranges = _ranges(surface, between, value)
        part = replace(surface, draws=surface.draws[chosen], totals=surface.totals[chosen])
        changes = _changes(surface, windows.series, value, [*ranges.values()])
        for rows, weights, by_range in follow(part, windows, events, changes):
            if between is None:
                by_range.insert(0, by_range[0] + by_range[1])
            for column, effect in enumerate(by_range):
                shares = -np.expm1(-effect)
                if risks is not None:  # from a ratio of odds to a ratio of risks
                    shares *= (1 - risks[rows, None]) / (1 - risks[rows, None] * shares)
                totals[chosen, column] += weights @ shares

    index = pd.Index(["total"] * (between is None) + [*ranges])
    everything = fit.design.events[surface.term.name] if number else 1
    table = summarise(everything * totals / events.sum(), index, level)
    table.attrs["reference"] = base
    stated = f"reference: the minimum, near {base:.4g}" if is_drawn else f"reference {base:.4g}"
    if number:
        table.attrs["events"] = everything
        stated += f"; of {everything:,.0f} events"
    return noting_held_outcomes(noting(table, stated), surface.holds_outcomes)


def _ranges(surface: Surface, between: Any, reference: float) -> dict[str, tuple[float, float]]:
    if between is None:
        return {"below": (-np.inf, reference), "above": (reference, np.inf)}
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise ValueError(f"between must be a pair (lowest, highest), not {between!r}")
    low, high = (
        unbounded if end is None or end == unbounded else surface.one(end, "between")
        for end, unbounded in zip(between, _EVERYWHERE, strict=True)
    )
    if low > high:
        raise ValueError(f"between must be a pair (lowest, highest), not {between!r}")
    return {f"{low:.4g} to {high:.4g}": (low, high)}


def _risks(fit: RegressionPosterior) -> Floats | None:
    """Each row's probability, where the effects are odds ratios and the baseline is known."""
    is_known = fit.family.link == "logit" and fit.design.strata is None
    return expit(Predictor.at_mean(fit).whole()) if is_known else None


def _changes(
    surface: Surface, exposures: Floats, reference: float, ranges: list[tuple[float, float]]
) -> list[Floats]:
    """For each range, the functions less their reference values, and zero outside the range."""
    change = surface.against(exposures, reference)
    return [change * ((low <= exposures) & (exposures <= high))[:, None] for low, high in ranges]


_Parts = Iterator[tuple[slice, Floats, list[Floats]]]  # rows, their events, and (rows, draws)


def _backward(surface: Surface, windows: Windows, events: Floats, changes: list[Floats]) -> _Parts:
    curves = (surface.draws * surface.term.counted).reshape(len(surface.draws), -1).T
    histories = [replace(windows, series=change) for change in changes]
    for rows in slices(len(events), max(curves.shape), 1 << 18):
        yield rows, events[rows], [each.effect(rows, curves) for each in histories]


def _forward(surface: Surface, windows: Windows, events: Floats, changes: list[Floats]) -> _Parts:
    """Each exposure answers for the mean of the events in the rows that it reaches."""
    width = int(surface.term.counted.sum())
    opened = np.bincount(windows.starts, events / width, len(windows.series))
    weights = np.convolve(opened, np.ones(width))[: len(opened)]
    for rows in slices(len(weights), len(surface.draws), 1 << 18):
        yield rows, weights[rows], [change[rows] @ surface.totals.T for change in changes]
