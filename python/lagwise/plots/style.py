"""What all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from lagwise.plots.ratios import label_ratios

COLOUR = "#1f5f8b"
_COLOURS = (COLOUR, "#b5482a", "#3c7d3a", "#7a4fa0", "#a67c00", "0.3")

_IS_OFF_SCREEN = ContextVar("is_off_screen", default=False)


@contextmanager
def off_screen() -> Iterator[None]:
    """The figures that this thread makes meanwhile are unknown to pyplot, which threads share."""
    token = _IS_OFF_SCREEN.set(True)
    try:
        yield
    finally:
        _IS_OFF_SCREEN.reset(token)


def new_figure(rows: int, columns: int, height: float = 3.4) -> tuple[Figure, Any]:
    """A figure with a grid of axes. Unless `off_screen`, `pyplot.show` and notebooks display it."""
    settings: Any = {"figsize": (4.8 * columns, height * rows), "layout": "constrained"}
    if _IS_OFF_SCREEN.get():
        figure = Figure(**settings)
    else:
        from matplotlib import pyplot

        figure = pyplot.figure(**settings)
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def literal(text: object) -> str:
    """The user's text, which Matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def tick_dates(axes: Axes) -> None:
    """Matplotlib's usual eleven years run together in a panel."""
    locator: Any = AutoDateLocator  # these have no annotations
    formatter: Any = ConciseDateFormatter
    axes.xaxis.set_major_locator(ticks := locator(minticks=3, maxticks=8))
    axes.xaxis.set_major_formatter(formatter(ticks))


def draw_band(
    axes: Axes, table: pd.DataFrame, colour: Any = None, label: str | None = None
) -> None:
    """The mean and the interval of a table with the usual four columns."""
    if colour is None:
        bands = sum(isinstance(each, PolyCollection) for each in axes.collections)
        colour = _COLOURS[bands % len(_COLOURS)]
    if len(table) == 1:
        axes.vlines(table.index, table["lower"], table["upper"], color=colour)
    axes.fill_between(table.index, table["lower"], table["upper"], color=colour, alpha=0.22, lw=0)
    marker = "o" if len(table) <= 25 else ""
    axes.plot(table["mean"], color=colour, marker=marker, ms=3, label=label)


def draw_no_effect(axes: Axes, ratio: bool) -> None:
    """The line of no effect, and for ratios a log scale."""
    if ratio:
        axes.set_yscale("log")
        label_ratios(axes.yaxis)
    axes.axhline(int(ratio), color="0.45", linewidth=0.8, zorder=0)
    axes.autoscale(axis="y")
