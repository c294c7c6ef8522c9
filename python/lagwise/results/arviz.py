"""A fit in ArviZ's container."""

import numpy as np
import xarray as xr

from lagwise.base import limits
from lagwise.mcmc.variables import shown
from lagwise.results.pointwise import as_regression, log_likelihood_blocks
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior

_AFFORDABLE_NUMBERS = 25_000_000


def to_arviz(fit: Posterior, log_likelihood: bool | None = None) -> xr.DataTree:
    """ArviZ's container, with the draws as sampled, and the log likelihood where that is small."""
    names = ("sample_stats", "smoothness", "warmup_posterior")
    groups = {"posterior": shown(fit.posterior), **{name: getattr(fit, name) for name in names}}
    groups["background"] = fit.posterior.filter_by_attrs(latent=1)
    if isinstance(fit, RegressionPosterior | PlainPosterior):
        groups |= _data_groups(fit, log_likelihood)
    return xr.DataTree.from_dict({k: _export(group, fit) for k, group in groups.items() if group})


def _data_groups(fit: Posterior, wanted: bool | None) -> dict[str, xr.Dataset]:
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
    if wanted and size > limits.STORED_NUMBERS:
        raise ValueError(
            f"the log likelihood has {size:,} numbers, and the limit is "
            f"{limits.STORED_NUMBERS:,}; thin() the fit, or use lagwise.compare"
        )
    if wanted or (wanted is None and size <= _AFFORDABLE_NUMBERS):
        coords = {each: fit.posterior[each].values for each in ("chain", "draw")} | units
        values = np.concatenate([*log_likelihood_blocks(regression)])
        values = values if repeats is None else values.repeat(repeats, axis=0)
        shape = [len(labels) for labels in coords.values()]
        groups["log_likelihood"] = xr.DataArray(values.T.reshape(shape), coords)
    return {key: group.to_dataset(name=name) for key, group in groups.items()}


def _export(group: xr.Dataset, fit: Posterior) -> xr.Dataset:
    """A tree reads "/" in a name as a path, so it becomes a division slash."""
    names = [str(name) for name in {*group.variables, *group.dims} if "/" in str(name)]
    slashed = {name: name.replace("/", "\N{DIVISION SLASH}") for name in names}
    renamed = group.drop_attrs().rename(slashed)
    return renamed.assign_attrs(inference_library="lagwise", inference_library_version=fit.version)
