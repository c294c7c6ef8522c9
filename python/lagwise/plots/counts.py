"""Observed against predicted counts."""

import numpy as np
from matplotlib.axes import Axes

from lagwise.checks.frequencies import frequency_table
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import COLOUR
from lagwise.results.posterior import Posterior

_CHARACTERS_ACROSS = 90


def plot_counts(fit: Posterior, level: float) -> Sheet:
    table = frequency_table(fit, level)

    def draw(axes: Axes) -> None:
        places = np.arange(len(table))
        axes.bar(places, table["observed"], color="0.8", label="observed")
        axes.vlines(places, table["lower"], table["upper"], color=COLOUR)
        label = f"predicted, with {100 * level:g}% interval"
        axes.plot(places, table["mean"], "o", color=COLOUR, ms=4, label=label)
        every = -(-len(table) * (2 + max(map(len, table.index))) // _CHARACTERS_ACROSS)
        axes.set_xticks(places[::every], table.index[::every], fontsize="small")
        shown = table["observed"].sum()
        sample = f", of a sample of {shown:,}" if shown < fit.rows.used else ""
        axes.set(xlabel="Count", ylabel=f"Rows{sample}")

    return Sheet([Panel("counts", draw)], size=(7.2, 4), shares_legend=True)
