"""Bayesian distributed lag models, with smoothness learned lag by lag."""

from importlib import import_module
from typing import TYPE_CHECKING

from lagwise.base.errors import ConvergenceWarning, DataError
from lagwise.base.version import __version__

# Each is imported when first used, so that `import lagwise` and `lagwise --help` are quick.
_MODULES = {
    "Fit": "api.fit",
    "compare": "api.comparing",
    "fit": "api.fitting",
    "fit_many": "sites.many",
    "fit_series": "api.fitting",
    "fit_zip": "api.plain_zip",
    "load": "api.loading",
    "person_steps": "api.person_steps",
    "pool": "api.pooling",
    "simulate": "api.simulation",
    "read_table": "files.reading",
}

__all__ = ["ConvergenceWarning", "DataError", "__version__"]

if TYPE_CHECKING:
    from lagwise.api.comparing import compare as compare
    from lagwise.api.fit import Fit as Fit
    from lagwise.api.fitting import fit as fit
    from lagwise.api.fitting import fit_series as fit_series
    from lagwise.api.loading import load as load
    from lagwise.api.person_steps import person_steps as person_steps
    from lagwise.api.plain_zip import fit_zip as fit_zip
    from lagwise.api.pooling import pool as pool
    from lagwise.api.simulation import simulate as simulate
    from lagwise.files.reading import read_table as read_table
    from lagwise.sites.many import fit_many as fit_many
else:
    __all__ += _MODULES

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'lagwise' has no attribute {name!r}")
        return getattr(import_module(f"lagwise.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
