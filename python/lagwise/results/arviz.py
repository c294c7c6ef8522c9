"""A fit in ArviZ's container."""

from typing import Any

import numpy as np
import xarray as xr

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.mcmc.variables import shown
from lagwise.results.likelihood import Likelihood
from lagwise.results.pointwise import as_regression, log_likelihood_blocks
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior

_AFFORDABLE_NUMBERS = 25_000_000


def to_arviz(
    fit: Posterior, log_likelihood: bool | None = None, posterior_predictive: bool = False
) -> xr.DataTree:
    """ArviZ's container, with the draws as sampled.

    Args:
        log_likelihood: Whether to add each row's. By default it is added where it is small.
        posterior_predictive: Whether to add a new outcome for each row and draw, given the rows
            before it and its stratum's total, for ArviZ's posterior predictive checks.
    """
    names = ("sample_stats", "smoothness", "warmup_posterior")
    groups = {"posterior": shown(fit.posterior), **{name: getattr(fit, name) for name in names}}
    groups["background"] = fit.posterior.filter_by_attrs(latent=1)
    if isinstance(fit, RegressionPosterior | PlainPosterior):
        groups |= _data_groups(fit, log_likelihood, posterior_predictive)
    elif posterior_predictive:
        raise ValueError("posterior_predictive needs a fit with rows, such as one site's own")
    return xr.DataTree.from_dict({k: _export(group, fit) for k, group in groups.items() if group})


def _data_groups(fit: Posterior, wanted: bool | None, replicated: bool) -> dict[str, xr.Dataset]:
    """Rows are labelled by place in the table. The counts of `fit_zip` come sorted."""
    design = (regression := as_regression(fit)).design
    name = design.outcome_name + "_" * (design.outcome_name in ("chain", "draw", "row", "stratum"))
    observed, repeats = xr.DataArray(design.observed, {"row": design.positions}), None
    if isinstance(fit, PlainPosterior):
        repeats = fit.frequencies.values
        observed = xr.DataArray(fit.frequencies["count"].values.repeat(repeats), dims="row")
    units = {"row": observed["row"].values}
    if design.strata is not None:
        units = {"stratum": np.arange(design.strata.max() + 1)}
    size, groups = len(*units.values()) * fit.draw_count, {"observed_data": observed}
    draws = {each: fit.posterior[each].values for each in ("chain", "draw")}

    def labelled(values: Floats, own: dict[str, Any]) -> xr.DataArray:
        return xr.DataArray(values.T.reshape(*map(len, draws.values()), -1), draws | own)

    if wanted or (wanted is None and size <= _AFFORDABLE_NUMBERS):
        limits.require_storable(
            size, "the log likelihood", "thin() the fit, or use lagwise.compare"
        )
        values = np.concatenate([*log_likelihood_blocks(regression)])
        values = values if repeats is None else values.repeat(repeats, axis=0)
        groups["log_likelihood"] = labelled(values, units)
    if replicated:
        limits.require_storable(
            observed.size * fit.draw_count, "the new outcomes", "thin() the fit"
        )
        rows = {"row": observed["row"].values}
        whole = regression if repeats is None else as_regression(fit, observed.values)
        groups["posterior_predictive"] = labelled(_replicates(whole), rows)
    return {key: group.to_dataset(name=name) for key, group in groups.items()}


def _replicates(fit: RegressionPosterior) -> Floats:
    model, random = Likelihood(fit), np.random.default_rng(fit.sampling.seed)
    values = np.empty((fit.design.rows.used, fit.draw_count))
    for rows in model.blocks():
        values[rows] = model.simulate(rows, random, given_past=True)
    return values


def _export(group: xr.Dataset, fit: Posterior) -> xr.Dataset:
    """A tree reads "/" in a name as a path, so it becomes a division slash."""
    names = [str(name) for name in {*group.variables, *group.dims} if "/" in str(name)]
    slashed = {name: name.replace("/", "\N{DIVISION SLASH}") for name in names}
    renamed = group.drop_attrs().rename(slashed)
    return renamed.assign_attrs(inference_library="lagwise", inference_library_version=fit.version)
