"""The total under each choice, as intervals one below another."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lagwise.plots.ratios import drawable, label_ratios, measure_name
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import COLOUR, literal
from lagwise.results.alternatives import PLACEBO, by_change
from lagwise.results.posterior import Posterior


def plot_sensitivity(fit: Posterior, table: pd.DataFrame, level: float, ratio: bool) -> Sheet:
    def draw(words: str, part: pd.DataFrame, axes: Axes) -> None:
        part, places = drawable(part, ratio), np.arange(len(part))
        if ratio:
            axes.set_xscale("log")
            label_ratios(axes.xaxis)
        colours = ["0.5" if label == PLACEBO else COLOUR for label in part.index]
        axes.axvspan(part["lower"].iloc[0], part["upper"].iloc[0], color=COLOUR, alpha=0.1, lw=0)
        axes.axvline(int(ratio), color="0.45", linewidth=0.8, zorder=0)
        axes.hlines(places, part["lower"], part["upper"], colours)
        axes.scatter(part["mean"], places, 16, colours, zorder=3)
        axes.set_yticks(places, [*map(literal, part.index)])
        axes.set_ylim(len(part) - 0.4, -0.6)
        axes.set_title(literal(f"For {words}"), loc="left", fontsize="medium")
        axes.set_xlabel(f"{measure_name(fit, ratio)} over all lags, {100 * level:g}% interval")

    parts = [*by_change(table)]
    size = 6.4, 1.2 + 0.28 * max(len(part) for _, part in parts)
    return Sheet([Panel("sensitivity", partial(draw, *each)) for each in parts], 1, size)
