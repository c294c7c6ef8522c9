"""How a curve varies: its total along the modifier or by level, and a few of the curves."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lagwise.plots.curves import lag_label
from lagwise.plots.effects import draw_levels, label_dates
from lagwise.plots.ratios import drawable, measure_name
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import draw_band, draw_no_effect, literal
from lagwise.results.amounts import Per, amount, for_linear
from lagwise.results.curves import curve
from lagwise.results.given import chosen, conditioned, label, varying
from lagwise.results.posterior import Posterior
from lagwise.results.surfaces import EXTREMES, Surface
from lagwise.results.totals import total
from lagwise.results.varying_totals import totals
from lagwise.terms.modified import USUAL
from lagwise.terms.variation import Variation

# A variation, the change in the exposure in words and as keywords, and the values to draw curves at
Row = tuple[Variation, str, dict[str, Any], Any]


def plot_totals(
    fit: Posterior,
    term: str | None,
    per: Per,
    level: float,
    ratio: bool,
    given: Any,
    at: Any,
    reference: Any,
) -> Sheet:
    rows: list[Row] = []
    asked = (
        [(each, None) for each in varying(fit, term)] if given is None else chosen(fit, given, term)
    )
    for variation, values in asked:
        if (found := variation.curve).basis is None:
            size = amount(fit, found, for_linear(found, per))
            rows.append((variation, f"per {size:.4g}", {"per": size}, values))
            continue
        surface = Surface.of(fit, found.name)
        base = surface.reference(reference)
        for exposure in surface.basis.locate(EXTREMES if at is None else at, "at"):
            words = f"at {exposure:.4g} against {base:.4g}"
            rows.append((variation, words, {"at": exposure, "reference": base}, values))
    return draw_rows(fit, rows, level, ratio)


def draw_rows(fit: Posterior, rows: Sequence[Row], level: float, ratio: bool) -> Sheet:
    return Sheet.of_rows([_panels(fit, row, level, ratio) for row in rows])


def _panels(fit: Posterior, row: Row, level: float, ratio: bool) -> list[Panel]:
    (variation, words, change, values), name = row, row[0].curve.name
    options = {**change, "level": level, "ratio": ratio}
    table = drawable(totals(fit, name, given={variation.variable: None}, **options), ratio)

    def finish(axes: Axes, title: str, across: str) -> None:
        draw_no_effect(axes, ratio)
        axes.set_title(literal(f"{name}: {title}"), loc="left")
        measure = f"{measure_name(fit, ratio)}, {level * 100:g}% interval"
        axes.set(xlabel=across, ylabel=measure)

    def draw_totals(axes: Axes) -> None:
        if variation.is_curve:
            draw_band(axes, table)
            label_dates(axes, table.index)
        else:
            draw_levels(axes, table)
            common = total(fit, name, **options)["mean"].item()
            axes.axhline(common, color="black", linewidth=0.8, linestyle="--")
            axes.set_title("dashed: common", loc="right", fontsize="small")
        across = literal(variation.variable) + ", ranked" * (not variation.is_curve)
        finish(axes, f"total {words}", across)

    def draw_curves(axes: Axes) -> None:
        usual = USUAL if variation.is_curve else [*table["mean"].sort_values().index[[0, -1]]]
        shown = variation.places(usual if values is None else values)[0]
        for value in shown:
            own = curve(conditioned(fit, [(variation, value)]), name, **options)
            draw_band(axes, drawable(own, ratio))
        names = [literal(label(each)) for each in shown]
        axes.legend([*axes.lines][-len(shown) :], names, frameon=False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        term = variation.curve
        finish(axes, f"at each {term.unit}, by {variation.variable}", lag_label(fit, term))

    return [Panel("totals", draw_totals), Panel("curve", draw_curves)]
