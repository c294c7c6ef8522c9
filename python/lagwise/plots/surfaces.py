"""A non-linear term: its overall response, its lag curves and its whole surface."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import MaxNLocator

from lagwise.plots.ratios import LARGEST_RATIO, drawable, label_ratios, measure_name
from lagwise.plots.sheet import Panel
from lagwise.plots.style import draw_band, draw_no_effect, literal
from lagwise.results.curves import curve
from lagwise.results.posterior import Posterior
from lagwise.results.surfaces import Surface, response


def surface_panels(
    fit: Posterior, name: str, at: Any, reference: Any, level: float, ratio: bool, lag: str
) -> list[Panel]:
    """`lag` is the label of the axes of lags."""
    surface = Surface.of(fit, name)
    base, exposure = surface.reference(reference), literal(surface.term.variable)
    exposures = np.sort(surface.basis.locate(["1%", "99%"] if at is None else at, "at"))
    unit = literal(surface.term.unit)
    measure = f"{measure_name(fit, ratio)} against {base:.3g}"

    def overall(axes: Axes) -> None:
        is_first = not axes.has_data()
        draw_band(axes, drawable(response(fit, name, None, base, ratio, level), ratio))
        draw_no_effect(axes, ratio)
        axes.axvline(base, color="0.45", linewidth=0.8, linestyle=":")
        axes.set_title(f"{literal(name)}: over all {unit}s", loc="left")
        axes.set(xlabel=exposure, ylabel=f"{measure}, {level * 100:g}% interval")
        if is_first:
            _draw_distribution(axes, surface)

    def by_lag(axes: Axes) -> None:
        colours = colormaps["coolwarm"](np.linspace(0, 1, max(len(exposures), 2)))
        for value, colour in zip(exposures, colours * [0.85, 0.85, 0.85, 1], strict=False):
            table = curve(fit, name, level=level, ratio=ratio, at=value, reference=base)
            label = f"{value:.3g}" + " (outside the data)" * ("outside" in table)
            draw_band(axes, drawable(table, ratio), colour, label)
        axes.legend(title=exposure, frameon=False)
        axes.set_title(f"{literal(name)}: at each {unit}", loc="left")
        axes.set(xlabel=lag, ylabel=measure)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        draw_no_effect(axes, ratio)

    def whole(axes: Axes) -> None:
        _draw_heat_map(axes, surface, base, ratio, measure)
        axes.set_title(f"{literal(name)}: mean surface", loc="left")
        axes.set(xlabel=exposure, ylabel=lag)

    return [Panel("response", overall), Panel("curve", by_lag), Panel("surface", whole)]


def _draw_distribution(axes: Axes, surface: Surface) -> None:
    """A histogram along the foot, from the percentiles."""
    percentiles, edges = surface.basis.percentiles, surface.basis.span(31)
    shares = np.diff(np.interp(edges, percentiles, np.arange(101)), axis=0)
    shares[0] += 100 - shares.sum()  # a heap at the lowest value
    scale = axes.yaxis.get_transform()
    low, high = scale.transform(np.array(axes.get_ylim()))
    heights = np.append(0, 0.16 * shares / shares.max()) - 0.18
    foot, *tops = scale.inverted().transform(low + (high - low) * heights)
    top = axes.get_ylim()[1]
    axes.stairs(tops, edges, baseline=foot, fill=True, color="0.8")
    axes.set_ylim(foot, top)


def _draw_heat_map(axes: Axes, surface: Surface, base: float, ratio: bool, measure: str) -> None:
    exposures = surface.basis.span(101)
    effects = (surface.against(exposures, base) @ surface.draws.mean(axis=0)).T
    size = np.abs(effects).max() or 1.0
    norm = Normalize(-size, size)
    if ratio:
        size = min(size, np.log(LARGEST_RATIO))
        effects, norm = np.exp(effects.clip(-size, size)), LogNorm(np.exp(-size), np.exp(size))
    mesh = axes.pcolormesh(
        exposures, surface.term.shown_lags, effects, cmap="RdBu_r", norm=norm, rasterized=True
    )
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    bar = axes.figure.colorbar(mesh, ax=axes, label=measure)
    if ratio:
        label_ratios(bar.ax.yaxis)
