"""Where along the lags the model lets the curve bend."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lagwise.mcmc.variables import pooled
from lagwise.plots.curves import lag_label
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import COLOUR, draw_band, draw_no_effect, literal
from lagwise.results.curves import curve
from lagwise.results.estimates import require_own_smoothness
from lagwise.results.intervals import tail_shares
from lagwise.results.posterior import Posterior

_DECADES = 4  # shown below the largest bend; any smaller one is as good as none


def plot_smoothness(fit: Posterior, term: str | None, level: float) -> Sheet:
    require_own_smoothness(fit, "plot_smoothness")
    chosen, (low, high) = fit.term(term), tail_shares(level)
    bends = fit.smoothness.get(f"{chosen.name}_bend_sd")
    if bends is None or chosen.shape != "linear":
        raise ValueError(
            f"{chosen.name!r} has no local smoothness to plot: that needs a linear term with "
            "prior='adaptive', 'rushworth' or 'pspline'"
        )
    places = bends[bends.dims[-1]].values
    inside = np.flatnonzero((chosen.min_lag <= places) & (places <= chosen.max_lag))
    shown = inside[np.argsort(places[inside])]  # leads are stored after the lags
    labels, draws = chosen.shown_lags, pooled(bends)[:, shown]
    places = np.interp(places[shown], chosen.lags, labels)

    def draw_curve(axes: Axes) -> None:
        draw_band(axes, curve(fit, chosen.name, level=level))
        draw_no_effect(axes, ratio=False)
        finish(axes, f"{literal(chosen.name)}: effect at each {literal(chosen.unit)}")
        axes.set_ylabel(f"Effect, {level * 100:g}% interval")

    def draw_bends(axes: Axes) -> None:
        # Medians, because the draws are skewed over many orders of magnitude.
        lower, median, upper = np.quantile(draws, [low, 0.5, high], axis=0)
        axes.fill_between(places, lower, upper, color=COLOUR, alpha=0.22, lw=0)
        axes.plot(places, median, color=COLOUR, marker="o", ms=3)
        finish(axes, "Local roughness (lower is smoother)")
        axes.set(ylabel="Innovation sd, median", yscale="log")
        axes.set_ylim(max(lower.min() / 2, median.max() / 10**_DECADES), 2 * upper.max())

    def finish(axes: Axes, title: str) -> None:
        margin = 0.05 * (np.ptp(labels) + 1)
        axes.set_title(title, loc="left")
        axes.set(xlabel=lag_label(fit, chosen), xlim=(labels.min() - margin, labels.max() + margin))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    return Sheet([Panel("curve", draw_curve), Panel("smoothness", draw_bends)], 1, (7, 2.8))
