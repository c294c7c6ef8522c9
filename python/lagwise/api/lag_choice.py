"""Lengthens the lags of `dl(x)`, while the effect has not died out by the last."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagwise.base.errors import DataError
from lagwise.checks.lag_checks import longer_lags
from lagwise.checks.replicates import FEWEST_DRAWS, Sample
from lagwise.formula.recipe import Recipe
from lagwise.mcmc.sampling import Sampling
from lagwise.model.design import Design
from lagwise.results.fitting import LENGTHENED, fit_design
from lagwise.results.posterior import RegressionPosterior
from lagwise.terms.lags import LagTerm

_MOST_REFITS = 3


def lengthened(
    fit: RegressionPosterior, build: Callable[[Recipe], Design], sampling: Sampling
) -> RegressionPosterior:
    """The fit itself, or one with a longer default lag that keeps half of its rows or more."""
    first, rows, cause = fit.recipe.default_max_lag, fit.rows.used, None
    for _ in range(_MOST_REFITS if first is not None and fit.draw_count >= FEWEST_DRAWS else 0):
        lag = fit.recipe.default_max_lag
        with np.errstate(all="ignore"):
            wanted = longer_lags(Sample(fit, FEWEST_DRAWS))
        wanted = {name: last for name, last in wanted.items() if fit.term(name).max_lag == lag}
        if not wanted:
            break
        recipe = Recipe(fit.recipe.specification, default_max_lag=max(wanted.values()))
        try:
            design = build(recipe)
            # A term that was given the same lag stays as it is, and is no reason to go on.
            grown = [t.name for t in design.terms if isinstance(t, LagTerm) and t.max_lag != lag]
            if not (causes := wanted.keys() & grown) or 2 * design.rows.used < rows:
                break
            fit, cause = fit_design(design, recipe, sampling), cause or min(causes)
        except DataError:  # the rows that are left cannot be fitted, and the check will speak
            break
    if cause is None:
        return fit
    note = LENGTHENED(chosen=fit.recipe.default_max_lag, term=cause, first=first)
    return replace(fit, notes=(*fit.notes, note))
