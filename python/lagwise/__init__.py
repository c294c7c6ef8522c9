"""Bayesian distributed lag models, with smoothness learned lag by lag."""

from lagwise.errors import ConvergenceWarning, DataError
from lagwise.fitting import fit, fit_series
from lagwise.results.fit import Fit
from lagwise.version import __version__

__all__ = ["ConvergenceWarning", "DataError", "Fit", "__version__", "fit", "fit_series"]
