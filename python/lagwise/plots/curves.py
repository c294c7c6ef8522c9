"""Lag curves and their running sums."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lagwise.plots.style import draw_band, draw_no_effect, literal, new_figure

if TYPE_CHECKING:
    from lagwise.results.fit import Fit


def plot_curves(fit: "Fit", term: str | None, per: float, level: float, ratio: bool) -> Figure:
    terms = fit.terms if term is None and fit.terms else [fit.term(term)]
    tables = [
        (fit.curve(each.name, per, level, ratio), fit.cumulative(each.name, per, level, ratio))
        for each in terms
    ]
    step = fit.recipe.step if fit.recipe and fit.recipe.specification.time else None
    figure, grid = new_figure(len(terms), 2)
    for each, pair, row in zip(terms, tables, grid, strict=True):
        for axes, table, title in zip(row, pair, ("effect at each lag", "cumulative"), strict=True):
            draw_band(axes, table)
            draw_no_effect(axes, ratio)
            axes.set_title(f"{literal(each.name)}: {title}", loc="left")
            axes.set_xlabel(f"Lag ({step})" if step and step.unit != "number" else "Lag")
            axes.set_ylabel(
                f"{'Ratio' if ratio else 'Effect'} per {per:g}, {level * 100:g}% interval"
            )
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
