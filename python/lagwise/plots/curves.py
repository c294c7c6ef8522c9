"""Each term's figure: a row of panels."""

from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lagwise.plots.ratios import drawable, measure_name
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import draw_band, draw_no_effect, literal
from lagwise.plots.surfaces import surface_panels
from lagwise.results.amounts import Per, amount
from lagwise.results.curves import cumulative, curve
from lagwise.results.posterior import Posterior
from lagwise.terms.lags import LagTerm


def lag_label(fit: Posterior, term: LagTerm) -> str:
    if term.column_labels is not None:
        return literal(term.unit[0].upper() + term.unit[1:])
    step = fit.recipe.step if fit.model.time else None
    return f"Lag ({step.plural})" if step and step.unit != "number" else "Lag"


def plot_curves(
    fit: Posterior,
    term: str | None,
    per: Per,
    level: float,
    ratio: bool,
    at: Any = None,
    reference: Any = None,
    label: str | None = None,
) -> Sheet:
    """`label` is what the axis calls `per`, such as "1%"."""
    terms = fit.lag_terms if term is None and fit.lag_terms else [fit.term(term)]

    def draw(name: str, size: float, is_cumulative: bool, axes: Axes) -> None:
        table = (cumulative if is_cumulative else curve)(fit, name, size, level, ratio)
        draw_band(axes, drawable(table, ratio))
        draw_no_effect(axes, ratio)
        drawn = fit.term(name)
        title = "cumulative" if is_cumulative else f"effect at each {literal(drawn.unit)}"
        axes.set_title(f"{literal(name)}: {title}", loc="left")
        change = label or ("unit" if size == 1 else f"{size:.4g}")
        measure = f"{measure_name(fit, ratio)} per {change}"
        axes.set(xlabel=lag_label(fit, drawn), ylabel=f"{measure}, {level * 100:g}% interval")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    def panels(each: LagTerm) -> list[Panel]:
        if each.basis is not None:
            return surface_panels(fit, each.name, at, reference, level, ratio, lag_label(fit, each))
        size = amount(fit, each, per)
        kinds = {"curve": False, "cumulative": True}
        return [Panel(kind, partial(draw, each.name, size, sums)) for kind, sums in kinds.items()]

    return Sheet.of_rows([*map(panels, terms)])
