"""Datasets of draws: collecting them, and reading them as a flat list of named parameters."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats


class Variables:
    """Collects arrays of (chain, iteration) or (chain, iteration, labels) into a dataset."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._arrays: dict[str, Any] = {}
        self._coords: dict[str, Any] = {}
        self._reserved = {"chain", "draw", *reserved}

    def add(self, name: str, values: Any, labels: Mapping[str, Any] = {}, **attrs: Any) -> None:
        while name in self._arrays or name in self._coords or name in ("chain", "draw"):
            name += "_"
        dimensions = [self._dimension(name, *pair) for pair in labels.items()]
        self._arrays[name] = (("chain", "draw", *dimensions), np.ascontiguousarray(values), attrs)

    def add_named_by_user(
        self, name: str, values: Any, labels: Mapping[str, Any], **attrs: Any
    ) -> None:
        self.add(name + "_" * (name in self._reserved), values, labels, **attrs)

    def _dimension(self, variable: str, name: str, labels: Any) -> str:
        """Variables share a dimension only where its labels are the same."""
        if name in self._arrays or not np.array_equal(self._coords.get(name, labels), labels):
            name = f"{variable}_{name}"
        self._coords[name] = np.asarray(labels)
        return name

    def dataset(self, chains: int, draws: int, first: int = 0) -> xr.Dataset:
        """Of `draws` iterations, from the one numbered `first`."""
        kept = {k: (a, v[:, first : first + draws], b) for k, (a, v, b) in self._arrays.items()}
        return xr.Dataset(
            kept, {"chain": np.arange(chains), "draw": np.arange(draws), **self._coords}
        )


def parameter_names(variable: xr.DataArray) -> list[str]:
    dimensions = variable.dims[2:]
    if not dimensions:
        return [str(variable.name)]
    if str(dimensions[0]).endswith("_column"):
        return [str(label) for label in variable[dimensions[0]].values]
    labels = product(*(variable[dimension].values for dimension in dimensions))
    return [f"{variable.name}[{', '.join(map(str, label))}]" for label in labels]


def flatten(*datasets: xr.Dataset) -> tuple[list[str], Floats]:
    """The names, and the draws as (parameter, chain, draw)."""
    parts = [part for dataset in datasets for part in by_variable(dataset)]
    nothing = np.empty((0, datasets[0].sizes["chain"], datasets[0].sizes["draw"]))
    names = [name for each, _ in parts for name in each]
    return names, np.concatenate([nothing, *(draws for _, draws in parts)])


def shown(dataset: xr.Dataset) -> xr.Dataset:
    """Without the background's coefficients, which mean nothing one by one."""
    latent = [each.dims[2] for each in dataset.values() if "latent" in each.attrs]
    return dataset.drop_dims(latent) if latent else dataset


def by_variable(dataset: xr.Dataset) -> Iterator[tuple[list[str], Floats]]:
    """The same for each variable in turn, with no copy."""
    for variable in shown(dataset).values():
        draws = variable.values.reshape(*variable.shape[:2], -1)
        yield parameter_names(variable), np.moveaxis(draws, -1, 0)


def pooled(variable: xr.DataArray) -> Floats:
    """The draws of all chains along one first axis."""
    return np.asarray(variable.values.reshape(-1, *variable.shape[2:]))
