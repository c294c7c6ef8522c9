"""What all figures share."""

from typing import Any

import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOUR = "#1f5f8b"


def new_figure(rows: int, columns: int, height: float = 3.4) -> tuple[Figure, Any]:
    """A figure with a grid of axes, which `pyplot.show` and notebooks display."""
    figure, grid = pyplot.subplots(
        rows, columns, figsize=(4.8 * columns, height * rows), squeeze=False, layout="constrained"
    )
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def literal(text: object) -> str:
    """The user's text, which Matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def draw_band(
    axes: Axes, table: pd.DataFrame, colour: Any = COLOUR, label: str | None = None
) -> None:
    """The mean and the interval of a table with the usual four columns."""
    if len(table) == 1:
        axes.vlines(table.index, table["lower"], table["upper"], color=colour)
    axes.fill_between(table.index, table["lower"], table["upper"], color=colour, alpha=0.22, lw=0)
    axes.plot(
        table["mean"], color=colour, marker="o" if len(table) <= 25 else "", ms=3, label=label
    )


def draw_no_effect(axes: Axes, ratio: bool) -> None:
    axes.axhline(int(ratio), color="0.45", linewidth=0.8, zorder=0)
