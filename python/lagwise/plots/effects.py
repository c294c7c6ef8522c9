"""A panel for each term without lags."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from lagwise.plots.ratios import drawable
from lagwise.plots.style import draw_band, draw_no_effect, literal, new_figure
from lagwise.results.estimates import effect
from lagwise.results.posterior import Posterior
from lagwise.terms.term import Term


def plot_effects(
    fit: Posterior,
    terms: Sequence[Term],
    level: float,
    ratio: bool,
    at: Any = None,
    reference: Any = None,
) -> Figure:
    figure, grid = new_figure(len(terms), 1)
    for term, axes in zip(terms, grid.flat, strict=True):
        draw_band(axes, drawable(effect(fit, term.name, at, reference, ratio, level), ratio))
        draw_no_effect(axes, ratio)
        axes.set_title(literal(term.name), loc="left")
        measure = f"{'Ratio' if ratio else 'Effect'}, {level * 100:g}% interval"
        axes.set(xlabel=literal(term.variable), ylabel=measure)
    return figure
