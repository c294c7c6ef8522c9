"""One `max_lag` for all the sites, where `dl()` names none."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from statistics import median_high
from typing import Any

from lagwise.api.fitting import fit_specification
from lagwise.checks.replicates import spaced
from lagwise.formula.functions import FUNCTION_NAMES
from lagwise.formula.parsing import argument, hide_awkward_names, parse
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import SamplingOptions
from lagwise.model.build import build_design
from lagwise.sites.job import Job
from lagwise.sites.sources import Source
from lagwise.tables.levels import Level

_PILOTS = 5
# With a seed of their own, so that a rerun makes the same choice.
_SHORT: SamplingOptions = {
    **{"chains": 1, "warmup": 150, "draws": 200, "seed": 0},
    **{"threads": 1, "progress": False, "check": False},
}


def common_lag(job: Job, sources: Mapping[Level, Source]) -> int | None:
    """The median of what short fits of a few sites choose. None if no term needs it."""
    model, sites, lags = job.specification, sorted(sources, key=str), []
    for place in spaced(len(sites), _PILOTS):
        with suppress(Exception):  # the site's own job reports it
            inputs = job.inputs(sources[sites[place]])
            if not _needs_default(model, inputs):
                return None
            lags.append(fit_specification(model, options=_SHORT, **inputs).recipe.default_max_lag)
    return median_high(lag or 0 for lag in lags) if lags else None


def _needs_default(model: Specification, inputs: Mapping[str, Any]) -> bool:
    """The formula is evaluated outside a worker only if its text leaves that open."""
    tables = (inputs[name] for name in ("table", "exposures") if inputs[name] is not None)
    columns = [str(name) for table in tables for name in table.columns]
    hidden = hide_awkward_names(model.formula, columns, FUNCTION_NAMES)
    calls, _ = parse(hidden, with_outcome=True).split(["dl"])
    if all(ast.unparse(argument(call, "max_lag", 1)) != "None" for call in calls):
        return False
    build_design(recipe := Recipe(model), **inputs)
    return recipe.default_max_lag is not None  # a history has its own
