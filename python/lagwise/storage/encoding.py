"""Turns a result into JSON, flat arrays and datasets, and back. docs/format.md has the schema.

Numbers, text, None and lists are themselves in the JSON. All else is `{kind: content}`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from lagwise.base.records import BY_KIND, BY_TYPE, UnknownPart
from lagwise.formula.recipe import Unsaved


class Writer:
    """Collects the numbers that its JSON refers to."""

    def __init__(self) -> None:
        self.datasets: dict[str, xr.Dataset] = {}
        self._parts: dict[str, list[Any]] = {}
        self._sizes: dict[str, int] = {}
        self._known: dict[int, Any] = {}

    def arrays(self) -> dict[str, Any]:
        """All arrays of one type are joined, since each variable of a file costs milliseconds."""
        return {dtype: np.concatenate(parts) for dtype, parts in self._parts.items()}

    def encode(self, value: Any, name: str = "") -> Any:
        """A dataset's group is named after the field that holds it."""
        match value:
            case np.bool_() | np.integer() | np.floating() | np.str_():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(item, name) for item in value]
            case tuple():
                return {"tuple": self.encode(list(value), name)}
            case range():
                return {"range": [value.start, value.stop, value.step]}
            case pd.Timestamp():
                return {"timestamp": value.isoformat()}
            case np.ndarray() if value.dtype.kind in "UO":
                return {"labels": self.encode(value.tolist())}
            case np.ndarray() if value.dtype.kind in "biuf":
                return {"array": self._array(value)}
            case np.ndarray() if value.dtype.kind == "M":
                return {"dates": self._array(value.astype("M8[us]").view(np.int64))}
            case sparse.csr_array():
                parts = [value.data, value.indices, value.indptr, value.shape]
                return {"sparse": self.encode(parts)}
            case xr.Dataset():
                return {"dataset": self._dataset(value, name)}
            case xr.DataArray():
                dataset = value.to_dataset(name=name)
                return {"variable": [self._dataset(dataset, name), name, value.name]}
            case Mapping():
                return {"mapping": [self.encode(list(pair), name) for pair in value.items()]}
        if (record := BY_TYPE.get(type(value))) is None:
            raise TypeError(f"cannot save {name!r}, which holds a {type(value).__name__}")
        value = value.for_saving() if hasattr(value, "for_saving") else value
        fields = record.attributes.items()
        return {record.kind: {key: self.encode(getattr(value, each), key) for key, each in fields}}

    def _array(self, values: Any) -> Any:
        if id(values) not in self._known:  # the subgroups of a term share their exposure
            dtype = values.dtype.name
            first = self._sizes.get(dtype, 0)
            self._parts.setdefault(dtype, []).append(values.ravel())
            self._sizes[dtype] = first + values.size
            self._known[id(values)] = values, [dtype, first, values.shape]
        return self._known[id(values)][1]

    def _dataset(self, dataset: xr.Dataset, name: str) -> Any:
        group = f"{name}_{len(self.datasets)}" if name in self.datasets else name
        self.datasets[group] = dataset
        variables = [
            [key, variable.dims, self.encode(variable.attrs), key in dataset.coords]
            for key, variable in dataset.variables.items()
        ]
        return [group, variables, self.encode(dataset.attrs)]


class Reader:
    """`read(group, name)` gives a variable of the file. `names` fill in what was not saved."""

    def __init__(
        self, arrays: Mapping[str, Any], read: Callable[[str, str], Any], names: Mapping[str, Any]
    ) -> None:
        self._arrays, self._read, self._names = arrays, read, names

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        match kind:
            case "tuple":
                return tuple(self.decode(content))
            case "range":
                return range(*content)
            case "timestamp":
                return pd.Timestamp(content)
            case "labels":
                return np.array(self.decode(content))
            case "array":
                dtype, first, shape = content
                return self._arrays[dtype][first : first + np.prod(shape, dtype=int)].reshape(shape)
            case "dates":
                return self.decode({"array": content}).view("M8[us]")
            case "sparse":
                data, indices, row_starts, shape = self.decode(content)
                matrix = sparse.csr_array((data, indices, row_starts), shape=shape)
                matrix.check_format()
                return matrix
            case "dataset":
                return self._dataset(*content)
            case "variable":
                return self._dataset(*content[0])[content[1]].rename(content[2])
            case "mapping":
                return dict(self.decode(content))
        if (record := BY_KIND.get(kind)) is None:
            raise UnknownPart(f"a record of the kind {kind!r}")
        for key in content.keys() - record.attributes.keys():
            raise UnknownPart(f"the field {key!r} of {kind!r}")
        fields = {record.attributes[key]: self.decode(item) for key, item in content.items()}
        result = getattr(record.type, "from_saved", record.type)(**fields)
        return self._names.get(result.name, result) if isinstance(result, Unsaved) else result

    def _dataset(self, group: str, variables: list[Any], attrs: Any) -> xr.Dataset:
        data: dict[str, Any] = {}
        coords: dict[str, Any] = {}
        for name, dimensions, details, is_coordinate in variables:
            variable = dimensions, self._read(group, name), self.decode(details)
            (coords if is_coordinate else data)[name] = variable
        return xr.Dataset(data, coords, self.decode(attrs))
