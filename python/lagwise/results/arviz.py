"""A fit in ArviZ's container."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from lagwise.base import limits
from lagwise.results.pointwise import log_likelihood_blocks

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_AFFORDABLE_NUMBERS = 25_000_000


def to_arviz(fit: "Fit", log_likelihood: bool | None) -> xr.DataTree:
    groups = {
        "posterior": fit.posterior,
        "sample_stats": fit.sample_stats,
        "smoothness": fit.smoothness,
        "warmup_posterior": fit.warmup_posterior,
    }
    if (observed := _observed(fit)) is not None:
        groups["observed_data"] = observed.to_dataset()
        strata = fit.design.strata if fit.design else None
        units = fit.rows.used if strata is None else int(strata.max()) + 1
        size = units * fit.posterior.sizes["chain"] * fit.posterior.sizes["draw"]
        if log_likelihood and size > limits.STORED_NUMBERS:
            raise ValueError(
                f"the log likelihood has {size:,} numbers, and the limit is "
                f"{limits.STORED_NUMBERS:,}; thin() the fit, or use lagwise.compare"
            )
        if log_likelihood or (log_likelihood is None and size <= _AFFORDABLE_NUMBERS):
            groups["log_likelihood"] = _log_likelihood(fit, observed, units).to_dataset()
    return xr.DataTree.from_dict({k: _export(group, fit) for k, group in groups.items() if group})


def _observed(fit: "Fit") -> xr.DataArray | None:
    """Labelled by place in the table. `fit_zip` keeps no order, so its counts come sorted."""
    if (design := fit.design) is not None:
        name = design.outcome_name + "_" * (
            design.outcome_name in ("chain", "draw", "row", "stratum")
        )
        return xr.DataArray(design.observed, {"row": design.positions}, name=name)
    if (tally := fit.frequencies) is not None:
        return xr.DataArray(tally["count"].values.repeat(tally.values), dims="row", name="counts")
    return None


def _log_likelihood(fit: "Fit", observed: xr.DataArray, units: int) -> xr.DataArray:
    shape = fit.posterior.sizes["chain"], fit.posterior.sizes["draw"]
    tally, first = fit.frequencies, 0
    values = np.empty((*shape, units if tally is None else len(tally)))
    for block in log_likelihood_blocks(fit):
        values[..., first : (first := first + len(block))] = block.T.reshape(*shape, -1)
    if tally is not None:
        values = values.repeat(tally.values, axis=2)
    by_row = fit.design is None or fit.design.strata is None
    coords = {name: fit.posterior[name].values for name in ("chain", "draw")}
    coords |= {"row": observed["row"].values} if by_row else {"stratum": np.arange(units)}
    return xr.DataArray(values, coords, name=observed.name)


def _export(group: xr.Dataset, fit: "Fit") -> xr.Dataset:
    """A tree reads "/" in a name as a path, so it becomes a division slash."""
    names = [str(name) for name in {*group.variables, *group.dims} if "/" in str(name)]
    slashed = {name: name.replace("/", "\N{DIVISION SLASH}") for name in names}
    renamed = group.drop_attrs().rename(slashed)
    return renamed.assign_attrs(inference_library="lagwise", inference_library_version=fit.version)
