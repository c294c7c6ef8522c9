"""The draws themselves: traces, autocorrelations, ranks and histograms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lagwise.base.arrays import Floats, Integers
from lagwise.checks.tables import autocorrelations, hyperparameters, watched_draws
from lagwise.mcmc.variables import flatten, parameter_names, shown
from lagwise.plots.style import COLOUR, literal, new_figure
from lagwise.results.intervals import tail_shares
from lagwise.results.posterior import Posterior

Names = str | Sequence[str] | None

_DEFAULT_PANELS = 6
_MOST_PANELS = 64
_MOST_IN_LEGEND = 8
_MOST_POINTS = 4000  # in one chain's trace
_RANK_BINS = 20


def plot_trace(fit: Posterior, parameters: Names, warmup: bool) -> Figure:
    kept = fit.warmup_posterior if warmup else None
    burn_in = dict(zip(*flatten(kept), strict=True)) if kept else {}
    figure, panels = _panels(fit, parameters, "Draw", "")
    for name, draws, axes in panels:
        before = burn_in.get(name, draws[:, :0])
        if length := before.shape[1]:
            axes.axvspan(-length, 0, color="0.9", lw=0, label="burn-in")
        for chain, values in enumerate(np.hstack([before, draws])):
            shown = _extremes(values)
            axes.plot(shown - length, values[shown], lw=0.5, alpha=0.7, label=f"chain {chain}")
    return _with_legend(figure)


def plot_autocorrelation(fit: Posterior, parameters: Names, max_lag: int) -> Figure:
    figure, panels = _panels(fit, parameters, "Draws apart", "Autocorrelation")
    for _, draws, axes in panels:
        noise = 1.96 / np.sqrt(draws.shape[1])
        axes.axhspan(-noise, noise, color="0.88", lw=0, label="independent draws (95%)")
        for chain, values in enumerate(autocorrelations(draws[None], max_lag)[0]):
            axes.plot(values, lw=1.2, label=f"chain {chain}")
        axes.set_ylim(min(axes.get_ylim()[0], -0.1), 1.05)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _with_legend(figure)


def plot_ranks(fit: Posterior, parameters: Names) -> Figure:
    from scipy.stats import binom, rankdata  # slow to import, and the report needs none of it

    figure, panels = _panels(fit, parameters, "Rank among all chains' draws", "Draws in the bin")
    for _, draws, axes in panels:
        band = binom.interval(0.95, draws.shape[1], 1 / _RANK_BINS)
        axes.axhspan(*map(float, band), color="0.88", lw=0, label="independent draws (95%)")
        edges = np.linspace(0.5, draws.size + 0.5, _RANK_BINS + 1)
        for chain, ranks in enumerate(rankdata(draws).reshape(draws.shape)):
            heights = np.histogram(ranks, edges)[0]
            axes.stairs(heights, edges, baseline=None, lw=1.2, label=f"chain {chain}")
        axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    return _with_legend(figure)


def plot_posterior(fit: Posterior, parameters: Names, level: float) -> Figure:
    shares = tail_shares(level)
    figure, panels = _panels(replace(fit, posterior=fit.adjusted), parameters, "", "Draws")
    for _, draws, axes in panels:
        mean, (lower, upper) = draws.mean(), np.quantile(draws, shares)
        axes.axvspan(lower, upper, color=COLOUR, alpha=0.12, lw=0)
        bins = int(np.clip(np.sqrt(draws.size) / 1.5, 1, 60))
        axes.hist(draws.ravel(), bins, color=COLOUR, histtype="stepfilled", alpha=0.85)
        axes.axvline(mean, color="black", lw=1)
        for end in (lower, upper):
            axes.axvline(end, color="black", lw=1, ls="--")
        # Enough digits to tell the ends of the interval apart.
        digits = int(np.clip(3 + np.log10(abs(mean) / (upper - lower or 1) + 1), 3, 12))
        axes.set_xlabel(
            f"Mean {mean:.{digits}g}; {100 * level:g}% interval "
            f"{lower:.{digits}g} to {upper:.{digits}g}"
        )
        axes.xaxis.set_major_locator(MaxNLocator(5))
    return figure


def _extremes(values: Floats) -> Integers:
    """The places of the lowest and highest draws in each stretch: all that a long trace shows."""
    width = -(-2 * len(values) // _MOST_POINTS)
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    firsts = np.arange(0, len(values), width)
    return np.union1d(firsts + stretches.argmin(axis=1), firsts + stretches.argmax(axis=1))


def _panels(
    fit: Posterior, parameters: Names, across: str, up: str
) -> tuple[Figure, list[tuple[str, Floats, Axes]]]:
    draws = dict(zip(*watched_draws(fit), strict=True))
    names = _default_parameters(fit) if parameters is None else _expand(fit, parameters, [*draws])
    columns = min(len(names), 2 if len(names) <= 8 else 4)
    figure, grid = new_figure(-(-len(names) // columns), columns, 2.5 if len(names) > 2 else 3.4)
    for axes in grid.flat[len(names) :]:
        axes.remove()
    panels = [(name, draws[name], axes) for name, axes in zip(names, grid.flat, strict=False)]
    for name, _, axes in panels:
        axes.set_title(literal(name), loc="left")
        axes.set(xlabel=across, ylabel=up)
    return figure, panels


def _default_parameters(fit: Posterior) -> list[str]:
    """The one that mixes worst, each curve at its strongest lag, and the single parameters."""
    table = fit.convergence
    if len(table) <= _DEFAULT_PANELS:
        return list(table.index)
    worst = list(table["rhat"].fillna(0).nlargest(_DEFAULT_PANELS).index)
    peaks = [
        parameter_names(variable)[int(np.abs(variable.values.mean(axis=(0, 1))).argmax())]
        for variable in shown(fit.posterior).values()
        if "term" in variable.attrs
    ]
    single = [str(name) for name, variable in fit.posterior.items() if variable.ndim == 2]
    chosen = list(dict.fromkeys([worst[0], *peaks, *single[::-1], *worst]))[:_DEFAULT_PANELS]
    return [name for name in table.index if name in chosen]


def _expand(fit: Posterior, parameters: str | Sequence[str], known: list[str]) -> list[str]:
    """A variable's name, such as a lag term's, stands for all its parameters."""
    variables = {**hyperparameters(fit).data_vars, **shown(fit.posterior).data_vars}
    names: list[str] = []
    for name in [parameters] if isinstance(parameters, str) else parameters:
        if name not in variables and name not in known:
            raise ValueError(
                f"there is no parameter {name!r}; give names from diagnostics().table, or any of "
                + ", ".join(map(str, variables))
            )
        names += parameter_names(variables[name]) if name in variables else [name]
    if not 0 < len(names) <= _MOST_PANELS:
        raise ValueError(f"a figure holds from 1 to {_MOST_PANELS} parameters, not {len(names):,}")
    return names


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if len(labels) <= _MOST_IN_LEGEND:
        columns = 5 if len(figure.axes) > 1 else 2
        legend = figure.legend(
            handles, labels, loc="outside lower center", ncols=columns, frameon=False
        )
        for line in legend.get_lines():
            line.set_linewidth(2)
    return figure
