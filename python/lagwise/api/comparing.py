"""`compare`."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from lagwise.api.fit import Fit
from lagwise.base.errors import ConvergenceWarning
from lagwise.checks.comparison import comparison_table


def compare(fits: Mapping[Any, Fit]) -> pd.DataFrame:
    """Rank fits to the same rows by leave-one-out cross-validation (PSIS-LOO), best first.

    Columns:
        elpd, se: The log predictive density of rows left out, summed, and its standard error.
        elpd_diff, se_diff: How far that is below the best fit's, and the standard error of the gap.
        p_loo: The effective number of parameters.
        unreliable: How many rows have a Pareto k too high for their estimate to be trusted.
        observed_zeros, predicted_zeros: For counts.
        errors: The family, and its serial dependence.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ValueError("compare takes fits by name, such as {'poisson': one, 'negbin': other}")
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise ValueError(f"{name!r} must be a fit, not {type(fit).__name__}")
    table = comparison_table({name: fit.data for name, fit in fits.items()})
    checked = {name: fit for name, fit in fits.items() if fit.sampling.check}
    if names := [repr(name) for name, fit in checked.items() if fit.convergence_problems]:
        message = f"The comparison cannot be trusted: {', '.join(names)} did not converge."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return table
