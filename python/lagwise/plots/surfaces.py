"""A non-linear term: its overall response, its lag curves and its whole surface."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import MaxNLocator

from lagwise.plots.ratios import LARGEST_RATIO, drawable, label_ratios, measure_name
from lagwise.plots.style import draw_band, draw_no_effect, literal
from lagwise.results.curves import curve
from lagwise.results.posterior import Posterior
from lagwise.results.surfaces import Surface, response

PANELS = 3


def draw_surface(
    panels: Any,
    fit: Posterior,
    name: str,
    at: Any,
    reference: Any,
    level: float,
    ratio: bool,
    lag: str,
) -> None:
    """`lag` is the label of the axes of lags."""
    surface = Surface.of(fit, name)
    base, exposure = surface.reference(reference), literal(surface.term.variable)
    measure = f"{measure_name(fit, ratio)} against {base:.3g}"
    overall, by_lag, whole = panels

    draw_band(overall, drawable(response(fit, name, None, base, ratio, level), ratio))
    draw_no_effect(overall, ratio)
    overall.axvline(base, color="0.45", linewidth=0.8, linestyle=":")
    overall.set_title(f"{literal(name)}: over all lags", loc="left")
    overall.set(xlabel=exposure, ylabel=f"{measure}, {level * 100:g}% interval")
    _draw_distribution(overall, surface)

    exposures = surface.basis.locate(["1%", "99%"] if at is None else at, "at")
    colours = colormaps["coolwarm"](np.linspace(0, 1, max(len(exposures), 2)))
    for value, colour in zip(np.sort(exposures), colours * [0.85, 0.85, 0.85, 1], strict=False):
        table = curve(fit, name, level=level, ratio=ratio, at=value, reference=base)
        label = f"{value:.3g}" + " (outside the data)" * ("outside" in table)
        draw_band(by_lag, drawable(table, ratio), colour, label)
    by_lag.legend(title=exposure, frameon=False)
    by_lag.set_title("At each lag", loc="left")
    by_lag.set(xlabel=lag, ylabel=measure)
    by_lag.xaxis.set_major_locator(MaxNLocator(integer=True))
    draw_no_effect(by_lag, ratio)

    _draw_heat_map(whole, surface, base, ratio, measure)
    whole.set_title("Posterior mean surface", loc="left")
    whole.set(xlabel=exposure, ylabel=lag)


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
        exposures, surface.term.lags, effects, cmap="RdBu_r", norm=norm, rasterized=True
    )
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    bar = axes.figure.colorbar(mesh, ax=axes, label=measure)
    if ratio:
        label_ratios(bar.ax.yaxis)
