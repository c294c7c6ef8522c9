"""A fit in ArviZ's container."""

from typing import TYPE_CHECKING

import xarray as xr

if TYPE_CHECKING:
    from lagwise.results.fit import Fit


def to_arviz(fit: "Fit", log_likelihood: bool | None) -> xr.DataTree:
    groups = {
        "posterior": fit.posterior,
        "sample_stats": fit.sample_stats,
        "smoothness": fit.smoothness,
        "warmup_posterior": fit.warmup_posterior,
    }
    return xr.DataTree.from_dict(
        {name: _export(group, fit) for name, group in groups.items() if group}
    )


def _export(group: xr.Dataset, fit: "Fit") -> xr.Dataset:
    """A tree reads "/" in a name as a path, so it becomes a division slash."""
    names = [str(name) for name in {*group.variables, *group.dims} if "/" in str(name)]
    renamed = group.drop_attrs().rename(
        {name: name.replace("/", "\N{DIVISION SLASH}") for name in names}
    )
    return renamed.assign_attrs(inference_library="lagwise", inference_library_version=fit.version)
