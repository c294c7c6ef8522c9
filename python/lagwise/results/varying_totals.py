"""The total of a varying curve, along its modifier or by level. `totals` is a method of `Fit`."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats, slices
from lagwise.results.amounts import Per
from lagwise.results.curves import Curve
from lagwise.results.effects import dynamics_of
from lagwise.results.given import chosen, conditioned, draws_of, stated, varied_term, varying
from lagwise.results.intervals import summarise_effects
from lagwise.results.posterior import Posterior
from lagwise.terms.variation import Variation


def totals(
    fit: Posterior,
    /,
    term: str | None = None,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    given: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """The total for each level of `vary=`, or over the range of `modifier=`, or at each of `given`.

    For a surface, all rows have one `at` and one reference, by default that of the common curve.
    Where a curve varies in both ways, `given` is a mapping, whose last entry makes the rows.
    """
    name = varied_term(fit, term).name
    *fixed, (variation, values) = (
        [(varying(fit, name)[0], None)] if given is None else chosen(fit, given, name)
    )
    fit = conditioned(fit, fixed)
    curve, (index, places) = Curve.of(fit, name, per, **options), variation.places(values)
    found = departures(fit, curve, variation, places)
    table = curve.stated(summarise_effects(curve.totals[:, None] + found, index, level, ratio))
    if (is_beyond := variation.is_beyond(places)).any():
        table["outside"] = is_beyond | table.get("outside", False)
    return stated(table, fixed) if fixed else table


def departures(fit: Posterior, curve: Curve, variation: Variation, places: Any) -> Floats:
    """(draws, places): what each adds to the curve's total."""
    sizes, draws = (
        variation.shapes @ variation.curve.counted @ curve.functions,
        draws_of(fit, variation),
    )
    runs = slices(len(places), len(draws) * len(sizes))
    direct = np.hstack([variation.coefficients(places[some], draws) @ sizes for some in runs])
    if curve.is_long_run and (dynamics := dynamics_of(fit, True)):
        return dynamics.long_run(direct[dynamics.is_stable, :, None])
    return direct
