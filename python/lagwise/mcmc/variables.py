"""A dataset of draws as a flat list of named parameters."""

from itertools import product

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats


def parameter_names(variable: xr.DataArray) -> list[str]:
    dimensions = variable.dims[2:]
    if not dimensions:
        return [str(variable.name)]
    if str(dimensions[0]).endswith("_column"):
        return [str(label) for label in variable[dimensions[0]].values]
    labels = product(*(variable[dimension].values for dimension in dimensions))
    return [f"{variable.name}[{', '.join(map(str, label))}]" for label in labels]


def flatten(dataset: xr.Dataset) -> tuple[list[str], Floats]:
    """The names, and the draws as (parameter, chain, draw)."""
    shape = dataset.sizes["chain"], dataset.sizes["draw"]
    names = [name for variable in dataset.values() for name in parameter_names(variable)]
    parts = [np.moveaxis(v.values.reshape(*shape, -1), -1, 0) for v in dataset.values()]
    return names, np.concatenate([np.empty((0, *shape)), *parts])


def pooled(variable: xr.DataArray) -> Floats:
    """The draws of all chains along one first axis."""
    return np.asarray(variable.values.reshape(-1, *variable.shape[2:]))
