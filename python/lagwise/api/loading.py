"""`load`."""

import os
from collections.abc import Mapping
from typing import Any

from lagwise.api.fit import Fit
from lagwise.api.pooled import Pooled
from lagwise.base.errors import DataError
from lagwise.pooling.posterior import PooledPosterior
from lagwise.pooling.sharing import Shared
from lagwise.results.posterior import Posterior
from lagwise.storage.netcdf import read


def load(path: str | os.PathLike[str], names: Mapping[str, Any] | None = None) -> Fit:
    """Read what `save` wrote. No code from the file is run.

    `names` has your own functions that the formula calls. A file cannot hold them, and only
    `predict` needs them.
    """
    if not isinstance(data := read(path, names), Posterior):
        hint = "; it is a shared file, for lagwise.pool" * isinstance(data, Shared)
        raise DataError(f"{os.fspath(path)!r} does not hold a fit{hint}")
    return Pooled(data) if isinstance(data, PooledPosterior) else Fit(data)
