"""The full tables of diagnostics, by chain and pooled."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from lagwise.base.arrays import Floats, slices
from lagwise.base.errors import whole_number
from lagwise.mcmc import classical
from lagwise.mcmc.convergence import (
    FEWEST_DRAWS,
    autocovariance,
    convergence_table,
    effective_size,
    scale_reduction,
    split_chains,
    varies,
)
from lagwise.mcmc.variables import flatten
from lagwise.results.posterior import Posterior


def hyperparameters(fit: Posterior) -> xr.Dataset:
    return fit.smoothness.drop_vars(
        [name for name, array in fit.smoothness.items() if not array.attrs.get("hyperparameter")]
    )


def watched_draws(fit: Posterior) -> tuple[list[str], Floats]:
    """The parameters, then the smoothness hyperparameters, as (parameter, chain, draw)."""
    return flatten(fit.posterior, hyperparameters(fit))


def acceptance_rates(fit: Posterior, names: list[str]) -> Floats:
    """(parameter, chain). It is 1 under a sampler that never rejects."""
    statistics, rates = fit.sample_stats, np.ones((len(names), fit.posterior.sizes["chain"]))
    if "acceptance_rate" in statistics:
        rates[:] = statistics["acceptance_rate"].values.mean(axis=1)
    for row, name in enumerate(names):
        if f"{name}_accepted" in statistics:
            rates[row] = statistics[f"{name}_accepted"].values.mean(axis=1)
    return rates


def chain_table(fit: Posterior) -> pd.DataFrame:
    names, draws = watched_draws(fit)
    index = pd.MultiIndex.from_product([names, range(draws.shape[1])], names=["parameter", "chain"])
    alone = draws.reshape(len(index), 1, -1)
    table = _common_columns([""] * len(index), alone, acceptance_rates(fit, names).ravel())
    return table.set_axis(index)


def pooled_table(fit: Posterior) -> pd.DataFrame:
    names, draws = watched_draws(fit)
    table = _common_columns(names, draws, acceptance_rates(fit, names).mean(axis=1))
    table["gelman_rubin"] = _measure(draws, lambda block: classical.gelman_rubin(block)[0])
    table["gelman_rubin_upper"] = _measure(draws, lambda block: classical.gelman_rubin(block)[1])
    return table


def autocorrelation_table(fit: Posterior, max_lag: int) -> pd.DataFrame:
    names, draws = watched_draws(fit)
    index = pd.MultiIndex.from_product([names, range(draws.shape[1])], names=["parameter", "chain"])
    values = autocorrelations(draws, max_lag).reshape(len(index), -1)
    return pd.DataFrame(values, index, pd.RangeIndex(values.shape[1], name="lag"))


def autocorrelations(draws: Floats, max_lag: int) -> Floats:
    """(parameter, chain, lag). They are missing where a chain never moves."""
    count, chains, length = draws.shape
    lags = min(whole_number(max_lag, "max_lag", 1, 2**63) + 1, length)
    alone, result = draws.reshape(-1, 1, length), np.full((count * chains, lags), np.nan)
    moving = np.flatnonzero(varies(alone))
    for block in slices(len(moving), length):
        covariances = autocovariance(_rescaled(alone[moving[block]]))
        result[moving[block]] = covariances[:, :lags] / covariances[:, :1]
    return result.reshape(count, chains, lags)


def _rescaled(draws: Floats) -> Floats:
    """In units whose squares neither overflow nor vanish."""
    return np.asarray((draws - draws[:, :1, :1]) / np.ptp(draws, axis=(1, 2), keepdims=True))


def _measure(draws: Floats, measure: Callable[[Floats], Floats]) -> Floats:
    """A measure that is free of units, for each parameter that has one."""
    result = np.full(len(draws), np.nan)
    if draws.shape[2] >= FEWEST_DRAWS:
        varying = np.flatnonzero(varies(draws))
        for block in slices(len(varying), draws[0].size):
            result[varying[block]] = measure(_rescaled(draws[varying[block]]))
    return result


def _largest_geweke_z(draws: Floats) -> Floats:
    scores = classical.geweke_z(draws)
    return np.asarray(scores[np.arange(len(scores)), np.nan_to_num(np.abs(scores)).argmax(axis=1)])


def _common_columns(names: list[str], draws: Floats, acceptance: Floats) -> pd.DataFrame:
    ranked = convergence_table(names, draws)
    with np.errstate(invalid="ignore", over="ignore"):
        mean, sd = draws.mean(axis=(1, 2)), draws.std(axis=(1, 2), ddof=int(draws[0].size > 1))
    ess_mean = _measure(draws, lambda block: effective_size(split_chains(block)))
    columns = {
        "mean": mean,
        "sd": sd,
        "mcse_mean": sd / np.sqrt(ess_mean),
        "acceptance_rate": acceptance,
        "ess_bulk": ranked["ess_bulk"].to_numpy(),
        "ess_tail": ranked["ess_tail"].to_numpy(),
        "ess_mean": ess_mean,
        "ess_spectral": _measure(draws, lambda block: classical.spectral_size(block).sum(axis=1)),
        "geweke_z": _measure(draws, _largest_geweke_z),
        "rhat": ranked["rhat"].to_numpy(),
        "rhat_split": _measure(draws, lambda block: scale_reduction(split_chains(block))),
    }
    return pd.DataFrame(columns, ranked.index)
