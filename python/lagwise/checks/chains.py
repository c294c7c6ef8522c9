"""Whether the chains converged, in sentences that say what to do."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lagwise.checks.tables import hyperparameters
from lagwise.mcmc.convergence import (
    FEWEST_DRAWS,
    HYPERPARAMETERS,
    REPORTED,
    Standard,
    convergence_table,
    least_sizes,
)
from lagwise.mcmc.variables import flatten, parameter_names
from lagwise.results.posterior import PlainPosterior, Posterior, once_for_each

_TOLERATED_DIVERGENCES = 0.0025  # of the draws


@once_for_each
def convergence_problems(fit: Posterior) -> tuple[str, ...]:
    """What is wrong with the chains, and what to do."""
    return tuple(_problems(fit))


def _problems(fit: Posterior) -> Iterator[str]:
    if (draws := fit.posterior.sizes["draw"]) < FEWEST_DRAWS:
        yield f"Chains of {draws} draws are too short to judge; use draws=1000."
        return
    yield from _broken_draws(fit)
    problems = list(_mixing_problems(fit, fit.convergence, REPORTED))
    yield from problems or _mixing_problems(
        fit, convergence_table(*flatten(hyperparameters(fit))), HYPERPARAMETERS
    )
    if (count := divergences(fit)) > _TOLERATED_DIVERGENCES * draws * fit.posterior.sizes["chain"]:
        yield f"{count:,} trajectories diverged, which can bias the draws; {_more_warmup(fit)}."


def divergences(fit: Posterior) -> int:
    return int(fit.sample_stats["diverging"].values.sum()) if "diverging" in fit.sample_stats else 0


def _broken_draws(fit: Posterior) -> Iterator[str]:
    """Faults that leave R-hat missing, and so would pass for constant parameters."""
    if fit.convergence["rhat"].notna().all():
        return
    for variable in fit.posterior.values():
        if not (finite := np.isfinite(variable.values).all(axis=(0, 1))).all():
            name = parameter_names(variable)[int(np.argmin(finite))]
            yield f"Some draws of {name} are not finite; look for extreme values in the data."
    for key, statistic in fit.sample_stats.items():
        is_acceptance = key == "acceptance_rate" or str(key).endswith("_accepted")
        if is_acceptance and statistic.values.mean() * statistic.size < 1:
            yield f"The chains are stuck: they accepted no proposal; {_more_warmup(fit)}."
            return


def _mixing_problems(fit: Posterior, table: pd.DataFrame, standard: Standard) -> Iterator[str]:
    table = table[table["rhat"].notna()]
    if table.empty:
        return
    chains, draws = fit.posterior.sizes["chain"], fit.posterior.sizes["draw"]
    rhat = table["rhat"].to_numpy()
    sizes = least_sizes(table)
    needed = standard.needed_size(chains)
    if (failed := rhat > standard.rhat_limits(sizes, chains)).any():
        worst = int(np.argmax(np.where(failed, rhat, 0)))
        who = "chains" if chains > 1 else "halves of the chain"
        value = f"{rhat[worst]:.3f}" if rhat[worst] < 100 else "over 100"
        yield (
            f"The {who} disagree on {table.index[worst]} (R-hat {value})"
            f"{_others(failed.sum())}; {_more_warmup(fit)}."
        )
    if (failed := sizes < needed).any():
        worst = int(np.argmin(sizes))
        factor = math.ceil(min(2 * needed / sizes[worst], 10))
        yield (
            f"There are too few effective draws of {table.index[worst]} ({sizes[worst]:.0f}, where "
            f"{needed} are needed){_others(failed.sum())}; "
            f"try draws={max(factor * draws, fit.sampling.draws)}."
        )


def _others(failures: int) -> str:
    others = failures - 1
    return f" and {others:,} other parameter{'s' * int(others > 1)}" if others else ""


def _more_warmup(fit: Posterior) -> str:
    sampling = fit.sampling
    longer = f"draws={4 * sampling.draws}"
    if sampling.sampler == "exact":
        return f"try {longer}"
    is_plain = isinstance(fit, PlainPosterior)
    exact = ", or sampler='exact', which takes no tuning or starts" * is_plain
    return f"try warmup={max(4 * sampling.warmup, 1000)}, {longer}{exact}"
