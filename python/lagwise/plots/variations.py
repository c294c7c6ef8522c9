"""How a curve varies: its total along the modifier or by level, and a few of the curves."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lagwise.plots.curves import lag_label
from lagwise.plots.effects import draw_levels, label_dates
from lagwise.plots.ratios import drawable, measure_name
from lagwise.plots.style import draw_band, draw_no_effect, literal, new_figure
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
) -> Figure:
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


def draw_rows(fit: Posterior, rows: Sequence[Row], level: float, ratio: bool) -> Figure:
    figure, grid = new_figure(len(rows), 2)
    for row, (left, right) in zip(rows, grid, strict=True):
        variation, words, change, _ = row
        _draw(left, right, fit, row, {**change, "level": level, "ratio": ratio})
        name, variable = literal(variation.curve.name), literal(variation.variable)
        left.set_title(f"{name}: total {words}", loc="left")
        right.set_title(f"{name}: at each lag, by {variable}", loc="left")
        left.set_xlabel(variable + ", in order" * (not variation.is_curve))
        right.set_xlabel(lag_label(fit))
        right.xaxis.set_major_locator(MaxNLocator(integer=True))
        for axes in (left, right):
            draw_no_effect(axes, ratio)
            axes.set_ylabel(f"{measure_name(fit, ratio)}, {level * 100:g}% interval")
    return figure


def _draw(left: Axes, right: Axes, fit: Posterior, row: Row, options: dict[str, Any]) -> None:
    variation, name, values, ratio = row[0], row[0].curve.name, row[3], options["ratio"]
    table = drawable(totals(fit, name, given={variation.variable: None}, **options), ratio)
    if variation.is_curve:
        draw_band(left, table)
        label_dates(left, table.index)
        usual = USUAL
    else:
        draw_levels(left, table)
        common = total(fit, name, **options)["mean"].item()
        left.axhline(common, color="black", linewidth=0.8, linestyle="--")
        left.set_title("dashed: common", loc="right", fontsize="small")
        usual = [*table["mean"].sort_values().index[[0, -1]]]
    shown = variation.places(usual if values is None else values)[0]
    for place, value in enumerate(shown):
        own = curve(conditioned(fit, [(variation, value)]), name, **options)
        draw_band(right, drawable(own, ratio), f"C{place}")
    right.legend([*right.lines], [literal(label(each)) for each in shown], frameon=False)
