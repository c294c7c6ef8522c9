"""A panel for each term without lags."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lagwise.base.arrays import evenly
from lagwise.plots.ratios import drawable, measure_name
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import COLOUR, draw_band, draw_no_effect, literal, tick_dates
from lagwise.results.estimates import effect
from lagwise.results.posterior import Posterior
from lagwise.terms.term import Term

_MOST_NAMES, _MOST_BANDS, _MOST_BARS = 30, 6, 500


def plot_effects(
    fit: Posterior,
    terms: Sequence[Term],
    level: float,
    ratio: bool,
    at: Any = None,
    reference: Any = None,
) -> Sheet:
    def draw(term: Term, axes: Axes) -> None:
        table = drawable(effect(fit, term.name, at, reference, ratio, level), ratio)
        (_draw_curves if term.is_curve else draw_levels)(axes, table)
        draw_no_effect(axes, ratio)
        label_dates(axes, table.index)
        axes.set_title(literal(term.name), loc="left")
        measure = f"{measure_name(fit, ratio)}, {level * 100:g}% interval"
        axes.set(xlabel=literal(term.variable) + ", ranked" * (not term.is_curve), ylabel=measure)

    return Sheet([Panel("effect", partial(draw, term)) for term in terms])


def label_dates(axes: Axes, index: "pd.Index[Any]") -> None:
    if isinstance(index.get_level_values(-1), pd.DatetimeIndex):
        tick_dates(axes)


def _draw_curves(axes: Axes, table: pd.DataFrame) -> None:
    if table.index.nlevels == 1:
        draw_band(axes, table)
        return
    curves = {name: each.droplevel(0) for name, each in table.groupby(level=0, sort=False)}
    for place, curve in enumerate(curves.values()):
        if len(curves) <= _MOST_BANDS:
            draw_band(axes, curve, f"C{place}")
        else:
            axes.plot(curve["mean"], color=COLOUR, alpha=0.5, linewidth=1)
    if len(curves) <= _MOST_BANDS:
        axes.legend(axes.lines, [*map(literal, curves)], frameon=False)
    else:
        axes.set_title(f"means of {len(curves):,} levels", loc="right", fontsize="small")


def draw_levels(axes: Axes, table: pd.DataFrame) -> None:
    names = (ordered := table.sort_values("mean")).index
    ranked = ordered.set_axis(range(1, len(table) + 1))
    shown = ranked.iloc[evenly(len(table), _MOST_BARS)]
    is_few = len(table) <= _MOST_NAMES
    axes.vlines(shown.index, shown["lower"], shown["upper"], COLOUR, alpha=1 if is_few else 0.3)
    axes.plot(shown["mean"], "o", color=COLOUR, ms=3 if is_few else 1)
    if is_few:
        labels = [literal(":".join(map(str, np.atleast_1d(name)))) for name in names]
        axes.set_xticks(ranked.index, labels, rotation=90)
