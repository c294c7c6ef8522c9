"""Each term's figure: a row of panels."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lagwise.plots.ratios import drawable, measure_name
from lagwise.plots.style import draw_band, draw_no_effect, literal, new_figure
from lagwise.plots.surfaces import PANELS, draw_surface
from lagwise.results.amounts import Per, amount
from lagwise.results.curves import cumulative, curve
from lagwise.results.posterior import Posterior


def lag_label(fit: Posterior) -> str:
    step = fit.recipe.step if fit.model.time else None
    return f"Lag ({step})" if step and step.unit != "number" else "Lag"


def plot_curves(
    fit: Posterior,
    term: str | None,
    per: Per,
    level: float,
    ratio: bool,
    at: Any = None,
    reference: Any = None,
    label: str | None = None,
) -> Figure:
    """`label` is what the axis calls `per`, such as "1%"."""
    terms = fit.lag_terms if term is None and fit.lag_terms else [fit.term(term)]
    lag = lag_label(fit)
    figure, grid = new_figure(len(terms), PANELS if any(each.basis for each in terms) else 2)
    for each, row in zip(terms, grid, strict=True):
        if each.basis is not None:
            draw_surface(row, fit, each.name, at, reference, level, ratio, lag)
            continue
        size = amount(fit, each, per)
        tables = {"effect at each lag": curve, "cumulative": cumulative}
        for axes, (title, table) in zip(row, tables.items(), strict=False):
            draw_band(axes, drawable(table(fit, each.name, size, level, ratio), ratio))
            draw_no_effect(axes, ratio)
            axes.set_title(f"{literal(each.name)}: {title}", loc="left")
            measure = f"{measure_name(fit, ratio)} per {label or f'{size:.4g}'}"
            axes.set(xlabel=lag, ylabel=f"{measure}, {level * 100:g}% interval")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        for axes in row[len(tables) :]:
            axes.remove()
    return figure
