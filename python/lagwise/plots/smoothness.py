"""Where along the lags the model lets the curve bend."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lagwise.mcmc.variables import pooled
from lagwise.plots.style import COLOUR, draw_band, draw_no_effect, literal, new_figure
from lagwise.results.curves import curve
from lagwise.results.estimates import require_own_smoothness
from lagwise.results.intervals import tail_shares
from lagwise.results.posterior import Posterior

_DECADES = 4  # shown below the largest bend; any smaller one is as good as none


def plot_smoothness(fit: Posterior, term: str | None, level: float) -> Figure:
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
    places, draws = places[shown], pooled(bends)[:, shown]

    figure, ((effects,), (smoothness,)) = new_figure(2, 1, height=2.8)
    figure.set_figwidth(7)
    draw_band(effects, curve(fit, chosen.name, level=level))
    draw_no_effect(effects, ratio=False)
    effects.set_title(f"{literal(chosen.name)}: effect at each lag", loc="left")
    effects.set_ylabel(f"Effect, {level * 100:g}% interval")

    # Medians, because the draws are skewed over many orders of magnitude.
    lower, median, upper = np.quantile(draws, [low, 0.5, high], axis=0)
    smoothness.fill_between(places, lower, upper, color=COLOUR, alpha=0.22, lw=0)
    smoothness.plot(places, median, color=COLOUR, marker="o", ms=3)
    smoothness.set_title("Freedom to bend (lower is smoother)", loc="left")
    smoothness.set(xlabel="Lag", ylabel="Prior sd of the bend, median", yscale="log")
    floor = median.max() / 10**_DECADES
    smoothness.set_ylim(max(lower.min() / 2, floor), 2 * upper.max())
    smoothness.sharex(effects)
    smoothness.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
