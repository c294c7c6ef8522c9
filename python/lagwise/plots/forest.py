"""The forest plot."""

from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lagwise.plots.ratios import drawable, label_ratios, measure_name
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import COLOUR, literal
from lagwise.pooling.posterior import PooledPosterior
from lagwise.pooling.totals import Comparison, total_draws
from lagwise.results.effects import effect_table
from lagwise.results.surfaces import Surface

_MOST_NAMED, _UNNAMED_ROWS = 80, 25
_LONGEST_NAME = 30
_GREY, _RED = "0.6", "#b5482a"


def plot_forest(fit: PooledPosterior, comparison: Comparison) -> Sheet:
    term, per, level, ratio, at, reference, words = astuple(comparison.question)
    found, improved, alone = fit.term(term), comparison.improved, comparison.alone
    order = np.argsort(improved["mean"].to_numpy())
    improved, alone, count = improved.iloc[order], alone.iloc[order], len(order)
    overall, stated = total_draws(fit, found.name, per, at, reference)
    new, _ = total_draws(fit.new_site(), found.name, per, at, stated.get("reference"))
    labels = pd.Index(["Pooled", "A new site"])
    summary = effect_table(fit, np.c_[overall, new], labels, level, ratio)
    improved, alone, summary = (drawable(table, ratio) for table in (improved, alone, summary))

    rows = count if (is_named := count <= _MOST_NAMED) else _UNNAMED_ROWS
    places = np.arange(count) * rows / count

    def draw(axes: Axes) -> None:
        if ratio:
            axes.set_xscale("log")
            label_ratios(axes.xaxis)
        size, width = (3.5, 1.2) if is_named else (1, 0.4)
        thin = {"markersize": size, "linewidth": width}
        _intervals(axes, alone, places + 0.18 * is_named, _GREY, "o", label="Alone", **thin)
        _intervals(axes, improved, places - 0.18 * is_named, COLOUR, "o", label="BLUP", **thin)
        _intervals(axes, summary, [-1.5, -2.5], _RED, "D", markersize=5, linewidth=2)
        axes.axvline(int(ratio), color="0.45", linewidth=0.8, zorder=0)
        axes.axvline(summary["mean"].iloc[0], color=_RED, linewidth=0.8, linestyle=":", zorder=0)

        names = [_shortened(str(site)) for site in improved.index] * is_named
        axes.set_yticks([*places[: len(names)], -1.5, -2.5], [*names, *summary.index])
        axes.set_ylim(-3.3, places[-1] + 0.8)
        if not is_named:
            axes.set_ylabel(f"{count:,} sites")
        change = words or f"a change of {per:+g} in {found.name}"
        if found.basis is not None:
            is_minimum = reference is None and Surface.of(fit, found.name).refers_to_minimum
            base = "each site's reference" + " (its minimum risk)" * is_minimum
            change = f"{found.name} at {at} against {base if reference is None else reference}"
        measure = measure_name(fit, ratio)
        label = f"{measure} over all lags, with {100 * level:g}% intervals, for\n{change}"
        axes.set_xlabel(literal(label))

    return Sheet([Panel("forest", draw)], size=(6.4, 2.2 + 0.22 * rows), shares_legend=True)


def _intervals(
    axes: Axes, table: pd.DataFrame, places: Any, colour: str, marker: str, **style: Any
) -> None:
    axes.hlines(places, table["lower"], table["upper"], colour, linewidth=style["linewidth"])
    axes.plot(table["mean"].to_numpy(), places, marker, color=colour, **style)


def _shortened(name: str) -> str:
    return literal(
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 11]}…{name[-10:]}"
    )
