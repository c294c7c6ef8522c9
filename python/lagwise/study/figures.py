"""The study's figures."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lagwise.plots.style import draw_band, new_figure
from lagwise.results.intervals import summarise
from lagwise.study.experiments import (
    BY_CURVE,
    MAX_LAGS,
    MODELS,
    SHAPES,
    TRUE_MAX_LAG,
    VARIED_SHAPE,
    Case,
    Estimates,
)

_MARKERS = "os^Dvx"  # so that the models can be told apart without colour


def plot_by_curve(results: Mapping[Case, Estimates]) -> Figure:
    """A row for each true curve, and a column for each model."""
    figure, grid = new_figure(len(SHAPES), len(MODELS))
    figure.set_size_inches(2.3 * len(MODELS), 1.8 * len(SHAPES))
    for case, axes in zip(BY_CURVE, grid.flat, strict=True):
        axes.sharex(grid[0, 0])
        axes.sharey(grid[SHAPES.index(case.shape), 0])
        lags = pd.RangeIndex(TRUE_MAX_LAG + 1)
        draw_band(axes, summarise(results[case].means, lags, 0.95), label="Mean estimate")
        axes.collections[-1].set_label("95% of the estimates")
        _draw_truth(axes, case)
        axes.set(title=_label(case.prior) * (case.shape == SHAPES[0]), xlabel="Lag")
        axes.set_ylabel(case.shape)
        axes.label_outer()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def plot_by_max_lag(results: Mapping[Case, Estimates], table: pd.DataFrame) -> Figure:
    """What a longer maximum lag costs each model, and what one that is too short does."""
    figure, ((dimension, error, short),) = new_figure(1, 3, height=4)
    too_short, long_enough = MAX_LAGS[0], list(MAX_LAGS[1:])
    for prior, marker in zip(MODELS, _MARKERS, strict=True):
        rows = table.xs(prior, level="prior").reset_index().set_index("max_lag").loc[long_enough]
        dimension.plot(rows["dimension"], marker=marker, label=_label(prior))
        error.plot(rows["rmse"], marker=marker)
        means = results[Case(VARIED_SHAPE, too_short, prior)].means.mean(axis=0)
        short.plot(means[: too_short + 1], marker=marker, ms=3, lw=1)
    for axes in (dimension, error):
        axes.set(xlabel="Maximum lag", xticks=long_enough, ylim=(0, 1.05 * axes.dataLim.ymax))
    _draw_truth(short, Case(VARIED_SHAPE, too_short, ""))
    short.set(xlabel="Lag", xlim=(-0.5, 2.5 * too_short))
    short.legend(frameon=False)
    dimension.set_title("Effective dimension", loc="left")
    error.set_title(f"RMSE over lags 0 to {TRUE_MAX_LAG}", loc="left")
    short.set_title(f"Mean estimate with max_lag={too_short}", loc="left")
    figure.legend(
        *dimension.get_legend_handles_labels(), loc="outside lower center", ncols=len(MODELS)
    )
    return figure


def _draw_truth(axes: Axes, case: Case) -> None:
    axes.plot(case.truth, color="black", linestyle="--", linewidth=1, label="Truth")


def _label(prior: str) -> str:
    return f"{MODELS[prior]}: {prior}"
