"""The file: a netCDF group for each dataset, as ArviZ lays them out, and one for the rest."""

import io
import json
import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from lagwise.base.atomic import replacing
from lagwise.base.discovery import import_all
from lagwise.base.errors import DataError
from lagwise.base.records import UnknownPart
from lagwise.base.version import __version__
from lagwise.storage.encoding import Reader, Writer
from lagwise.storage.format_1 import migrate

FORMAT = 2
# These packages, with what they import, declare every record and note.
_WITH_RECORDS = "lagwise.engines", "lagwise.results", "lagwise.pooling"
_DAMAGE = OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError
_OWN_GROUP = "lagwise"
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable."  # netCDF's own mark
_NOT_IN_NAMES = re.compile(r"[/%\x00-\x1f\x7f]|^[^\w\x80-\U0010ffff]| $")


def save(result: object, path: str | os.PathLike[str]) -> None:
    """Write a result to one netCDF file. A failure leaves what was at `path` untouched."""
    with replacing(path) as scratch:
        scratch.write_bytes(file_image(result))


def file_image(result: object) -> memoryview:
    """The file's content. It is made in memory, since HDF5 crashes after a write has failed."""
    import h5py

    writer = Writer()
    description = np.frombuffer(json.dumps(writer.encode(result)).encode(), np.uint8)
    arrays = {"description": description, **writer.arrays()}
    own = xr.Dataset({name: (f"{name}_place", values) for name, values in arrays.items()})
    with h5py.File(image := io.BytesIO(), "w", track_order=True) as file:
        file.attrs["lagwise_format"] = FORMAT
        file.attrs["lagwise_version"] = __version__
        for name, dataset in {**writer.datasets, _OWN_GROUP: own}.items():
            _write_group(file.create_group(name, track_order=True), dataset)
    return image.getbuffer()


def read(path: str | os.PathLike[str], names: Mapping[str, Any] | None = None) -> Any:
    """What `save` wrote. `names` has the caller's functions, which no file holds."""
    import h5py

    source, shown = Path(path).expanduser(), repr(os.fspath(path))
    source.open("rb").close()  # a missing or unreadable file gets Python's usual error
    if not h5py.is_hdf5(source):
        raise DataError(f"{shown} is not a fit saved by lagwise: it is not a netCDF-4 file")
    for package in _WITH_RECORDS:
        import_all(package)
    try:
        with h5py.File(source, "r") as file:
            if (found := file.attrs.get("lagwise_format")) is None:
                raise DataError(f"{shown} is not a fit saved by lagwise: it has no format version")
            writer = file.attrs.get("lagwise_version")
            if (version := np.asarray(found).item()) not in range(1, FORMAT + 1):
                raise UnknownPart(f"format {version}")
            variable = partial(_read_variable, file)
            stored = (name for name in file[_OWN_GROUP] if not name.endswith("_place"))
            arrays = {name: variable(_OWN_GROUP, name) for name in stored}
            description = json.loads(arrays["description"].tobytes())
            decode = Reader(arrays, variable, names or {}).decode
            return decode(migrate(description, decode, arrays) if version == 1 else description)
    except UnknownPart as error:
        raise DataError(
            f"{shown} was saved by lagwise {writer}, and has {error}, which lagwise {__version__} "
            "does not know. It may come from a newer release, so upgrade lagwise"
        ) from None
    except DataError:
        raise
    except _DAMAGE as error:
        raise DataError(f"{shown} is cut off or damaged ({error})") from error


def _stored_name(name: object) -> str:
    """Characters that netCDF forbids are written as in a URL. A name cannot start with %."""
    escaped = _NOT_IN_NAMES.sub(lambda match: f"%{ord(match[0]):02X}", str(name))
    return f"_{escaped}" if escaped.startswith("%") else escaped


def _write_group(group: Any, dataset: xr.Dataset) -> None:
    """netCDF-4 is HDF5 whose axes have dimension scales. h5netcdf is ten times slower."""
    import h5py

    stored = {}
    for name, variable in dataset.variables.items():
        values, create = variable.values, partial(group.create_dataset, _stored_name(name))
        if values.dtype.kind in "UO":
            stored[name] = create(data=values.astype(str).astype(object), dtype=h5py.string_dtype())
        elif values.dtype == bool:
            stored[name] = create(data=values.view(np.int8), **_checksum(values))
            stored[name].attrs["dtype"] = "bool"  # as xarray marks it
        else:
            stored[name] = create(data=values, **_checksum(values))
    for name, size in dataset.sizes.items():
        if name in stored:
            stored[name].make_scale(_stored_name(name))
        else:
            stored[name] = group.create_dataset(_stored_name(name), (size,), ">f4")
            stored[name].make_scale(f"{_BARE_DIMENSION}{size:10}")
    for name, variable in dataset.variables.items():
        for axis, dimension in enumerate(variable.dims):
            if dimension != name:
                stored[name].dims[axis].attach_scale(stored[dimension])


def _checksum(values: Any) -> dict[str, Any]:
    """HDF5 keeps a checksum for each chunk."""
    if values.size == 0 or values.ndim == 0:
        return {}
    chunks, room = [], 1 << 20
    for length in reversed(values.shape):
        chunks.append(-(-length // -(-length // room)))  # equal pieces, none longer than the room
        room //= chunks[-1]
    return {"fletcher32": True, "chunks": tuple(reversed(chunks))}


def _read_variable(file: Any, group: str, name: str) -> Any:
    variable = file[_stored_name(group)][_stored_name(name)]
    if variable.file != file or variable.external or variable.is_virtual:
        raise ValueError(f"{name} points to another file")
    if variable.fletcher32:  # HDF5 crashes on a chunk that is said to be shorter than its checksum
        chunks = map(variable.id.get_chunk_info, range(variable.id.get_num_chunks()))
        if any(chunk.size <= 4 for chunk in chunks):
            raise ValueError(f"part of {name} is missing")
    if variable.dtype.kind == "O":
        return np.array(variable.asstr()[...].tolist(), dtype=str)
    return variable[...].astype(bool) if "dtype" in variable.attrs else variable[...]
