"""The outcome beside its fitted values, and the residuals in four ways."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from lagwise.base.arrays import Floats, evenly
from lagwise.engines.observations import predecessors
from lagwise.model.design import Design
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import COLOUR, literal, tick_dates
from lagwise.results.fitted_rows import with_rows
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.residuals import fitted, residuals

_MOST_GROUPS, _MOST_POINTS, _MOST_LAGS = 6, 10_000, 30


def plot_fitted(fit: Posterior, level: float, groups: Any, given_past: bool) -> Sheet:
    fit = with_rows(fit, "plot_fitted")
    design, name = fit.design, literal(fit.outcome_name)
    series = _series(design, groups)
    means = fitted(fit, level, given_past=given_past).iloc[design.positions]

    def against_fitted(axes: Axes) -> None:
        rows = np.concatenate([*series.values()]) if groups is not None else slice(None)
        _scatter(axes, means["mean"].to_numpy()[rows], design.observed[rows])
        axes.axline((means["mean"].mean(),) * 2, slope=1, color=COLOUR)
        axes.set(xlabel="Fitted", ylabel=name)

    def over_time(group: str, rows: Any, axes: Axes) -> None:
        times = _times(design)[rows]
        _scatter(axes, times, design.observed[rows], label="Observed")
        gaps = np.flatnonzero(~design.continues[rows])[1:]  # no line may cross one
        mean, lower, upper = np.insert(means.to_numpy()[rows], gaps, np.nan, axis=0).T
        times = np.insert(times, gaps, times[gaps])
        axes.fill_between(times, lower, upper, color=COLOUR, alpha=0.3, lw=0)
        label = f"Fitted, {100 * level:g}% interval"
        marker = "." if 4 * len(gaps) > len(rows) else ""
        if marker:  # a band needs neighbours
            axes.vlines(times, lower, upper, color=COLOUR, alpha=0.3, lw=0.8, rasterized=True)
        axes.plot(times, mean, color=COLOUR, linewidth=0.9, marker=marker, ms=2, label=label)
        axes.set_title(literal(group), loc="left", fontsize="medium")
        axes.set_ylabel(name)
        _label_time(axes, fit)
        count = len(design.group_names)
        if groups is None and count > len(series) and group == next(iter(series)):
            axes.set_title(f"{len(series)} of {count:,} groups", loc="right", fontsize="small")

    if not design.is_time_series:
        return Sheet([Panel("fitted", against_fitted)], size=(4.8, 4))
    panels = [Panel("fitted", partial(over_time, *each)) for each in series.items()]
    return Sheet(panels, 1, (9.6, 3.4 if len(series) == 1 else 2), shares_legend=True)


def plot_residuals(fit: Posterior) -> Sheet:
    fit = with_rows(fit, "plot_residuals")
    design = fit.design
    scores = np.asarray(residuals(fit, "quantile"), np.float64)[design.positions]

    def by_mean(axes: Axes) -> None:
        errors = residuals(fit, given_past=True).to_numpy()[design.positions]
        _scatter(axes, design.observed - errors, scores)
        axes.axhline(0, color=COLOUR)
        axes.set(xlabel="Fitted", ylabel="Quantile residual")

    def by_rank(axes: Axes) -> None:
        _scatter(axes, ndtri((np.arange(len(scores)) + 0.5) / len(scores)), np.sort(scores))
        axes.axline((0, 0), slope=1, color=COLOUR)
        axes.set(xlabel="Normal quantile", ylabel="Quantile residual")

    def by_time(axes: Axes) -> None:
        _scatter(axes, _times(design), scores)
        axes.axhline(0, color=COLOUR)
        axes.set_ylabel("Quantile residual")
        _label_time(axes, fit)

    panels = [Panel("fitted", by_mean), Panel("quantiles", by_rank)]
    if design.is_time_series:
        by_lag = partial(_draw_autocorrelation, design, scores)
        panels += [Panel("time", by_time), Panel("autocorrelation", by_lag)]
    return Sheet(panels, 2, (4.8, 3))


def _series(design: Design, wanted: Any) -> dict[str, Any]:
    """The rows of each group to draw, by its name."""
    names = [*map(str, design.group_names)]
    if design.groups is None:
        if wanted is not None:
            raise ValueError("groups= needs a fit with group=")
        return {"": np.arange(design.rows.used)}
    chosen = [names[place] for place in evenly(len(names), _MOST_GROUPS)]
    if wanted is not None:
        chosen = [*map(str, np.ravel(np.array(wanted, dtype=object)))]
    if not chosen or {*chosen} - {*names}:
        raise ValueError(f"groups must be among the fitted ones, such as {names[0]!r}: {wanted!r}")
    return {name: np.flatnonzero(design.groups == names.index(name)) for name in chosen}


def _times(design: Design) -> Any:
    return design.positions if design.times is None else design.local_times  # format 1 has none


def _label_time(axes: Axes, fit: RegressionPosterior) -> None:
    has_times = fit.design.times is not None
    axes.set_xlabel(literal(fit.model.time) if fit.model.time and has_times else "Row")
    if has_times and fit.design.has_dates:
        tick_dates(axes)


def _scatter(axes: Axes, x: Any, y: Floats, label: str | None = None) -> None:
    shown, size = evenly(len(y), _MOST_POINTS), 3 if len(y) < 3000 else 2
    axes.plot(x[shown], y[shown], "o", color="0.45", alpha=0.6, ms=size, mew=0, label=label)


def _draw_autocorrelation(design: Design, scores: Floats, axes: Axes) -> None:
    """Of pairs within unbroken runs. The band holds 95% of those of independent residuals."""
    before, centred = predecessors(design.continues), scores - scores.mean()
    lags = np.arange(1, min(_MOST_LAGS, before.max(), len(scores) // 4) + 1)
    later = [np.flatnonzero(before >= lag) for lag in lags]
    products = [np.mean(centred[rows] * centred[rows - lag]) for lag, rows in enumerate(later, 1)]
    limits = 1.96 / np.sqrt([*map(len, later)])
    axes.fill_between(lags, -limits, limits, color="0.88", lw=0)
    axes.vlines(lags, 0, np.array(products) / (centred.var() or 1), COLOUR)
    axes.axhline(0, color="0.45", linewidth=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Lag", ylabel="Autocorrelation")
