"""The draws themselves: traces, autocorrelations, ranks and histograms."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lagwise.base.arrays import Floats, Integers
from lagwise.checks.tables import autocorrelations, hyperparameters, watched_draws
from lagwise.mcmc.variables import flatten, parameter_names, shown
from lagwise.plots.sheet import Panel, Sheet
from lagwise.plots.style import COLOUR, literal
from lagwise.results.intervals import tail_shares
from lagwise.results.posterior import Posterior

Names = str | Sequence[str] | None

_DEFAULT_PANELS = 6
_MOST_PANELS = 64
_MOST_POINTS = 4000  # in one chain's trace
_RANK_BINS = 20


def plot_trace(fit: Posterior, parameters: Names, warmup: bool) -> Sheet:
    kept = fit.warmup_posterior if warmup else None
    burn_in = dict(zip(*flatten(kept), strict=True)) if kept else {}

    def draw(name: str, draws: Floats, axes: Axes) -> None:
        before = burn_in.get(name, draws[:, :0])
        if length := before.shape[1]:
            axes.axvspan(-length, 0, color="0.9", lw=0, label="burn-in")
        for chain, values in enumerate(np.hstack([before, draws])):
            shown = _extremes(values)
            axes.plot(shown - length, values[shown], lw=0.5, alpha=0.7, label=f"chain {chain}")
        axes.set_xlabel("Draw")

    return _sheet(fit, parameters, draw)


def plot_autocorrelation(fit: Posterior, parameters: Names, max_lag: int) -> Sheet:
    def draw(_: str, draws: Floats, axes: Axes) -> None:
        axes.set(xlabel="Draws apart", ylabel="Autocorrelation")
        noise = 1.96 / np.sqrt(draws.shape[1])
        axes.axhspan(-noise, noise, color="0.88", lw=0, label="independent draws (95%)")
        for chain, values in enumerate(autocorrelations(draws[None], max_lag)[0]):
            axes.plot(values, lw=1.2, label=f"chain {chain}")
        axes.set_ylim(min(axes.get_ylim()[0], -0.1), 1.05)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    return _sheet(fit, parameters, draw)


def plot_ranks(fit: Posterior, parameters: Names) -> Sheet:
    from scipy.stats import binom, rankdata  # slow to import, and the report needs none of it

    def draw(_: str, draws: Floats, axes: Axes) -> None:
        axes.set(xlabel="Rank among all chains' draws", ylabel="Draws in the bin")
        band = binom.interval(0.95, draws.shape[1], 1 / _RANK_BINS)
        axes.axhspan(*map(float, band), color="0.88", lw=0, label="independent draws (95%)")
        edges = np.linspace(0.5, draws.size + 0.5, _RANK_BINS + 1)
        for chain, ranks in enumerate(rankdata(draws).reshape(draws.shape)):
            heights = np.histogram(ranks, edges)[0]
            axes.stairs(heights, edges, baseline=None, lw=1.2, label=f"chain {chain}")
        axes.set_ylim(0, 1.15 * axes.get_ylim()[1])

    return _sheet(fit, parameters, draw)


def plot_posterior(fit: Posterior, parameters: Names, level: float) -> Sheet:
    shares = tail_shares(level)

    def draw(_: str, draws: Floats, axes: Axes) -> None:
        axes.set_ylabel("Draws")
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

    return _sheet(replace(fit, posterior=fit.adjusted), parameters, draw)


def _extremes(values: Floats) -> Integers:
    """The places of the lowest and highest draws in each stretch: all that a long trace shows."""
    width = -(-2 * len(values) // _MOST_POINTS)
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    firsts = np.arange(0, len(values), width)
    return np.union1d(firsts + stretches.argmin(axis=1), firsts + stretches.argmax(axis=1))


def _sheet(fit: Posterior, parameters: Names, draw: Callable[[str, Floats, Axes], None]) -> Sheet:
    draws = dict(zip(*watched_draws(fit), strict=True))
    names = _default_parameters(fit) if parameters is None else _expand(fit, parameters, [*draws])

    def titled(name: str, axes: Axes) -> None:
        draw(name, draws[name], axes)
        axes.set_title(literal(name), loc="left")

    columns = min(len(names), 2 if len(names) <= 8 else 4)
    panels = [Panel("parameter", partial(titled, name)) for name in names]
    return Sheet(panels, columns, (4.8, 2.5 if 2 < len(names) <= 8 else 3.4), shares_legend=True)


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
