"""The effect over all lags: of one exposure, of each, or of several together. A method of `Fit`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.results.amounts import Per, entry, for_linear, is_by_term
from lagwise.results.curves import Curve
from lagwise.results.effects import noting_held_outcomes
from lagwise.results.intervals import summarise_effects
from lagwise.results.posterior import Posterior
from lagwise.results.surfaces import EXTREMES, Lags, lag_window
from lagwise.terms.lags import LagTerm


def total(
    fit: Posterior,
    /,
    term: str | Sequence[str] | None = None,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    lags: Lags = None,
    **options: Any,
) -> pd.DataFrame:
    """The overall cumulative effect: the sum over the lags, without any leads, or over
    `lags=(first, last)` inclusive.

    With several terms and no name there is a row for each, and a list of names gives their joint
    effect. `per` is then for the linear ones, and `at` and `reference` for the others; each may be
    a mapping from term to value. With a lagged outcome, the whole sum is the long-run effect.
    """
    if isinstance(term, list | tuple):
        return _joint(fit, term, per, level, ratio, lags, options)
    if term is None and len(fit.lag_terms) > 1:
        return _each(fit, per, level, ratio, lags, options)
    return _one(Curve.of(fit, term, per, **options), level, ratio, lags)  # type: ignore[arg-type]


def _summed(curve: Curve, lags: Lags) -> Floats:
    return (
        curve.totals if lags is None else curve.draws[:, lag_window(curve.term, lags)].sum(axis=1)
    )


def _one(curve: Curve, level: float, ratio: bool, lags: Lags) -> pd.DataFrame:
    first, last = np.sort(curve.term.shown_lags[lag_window(curve.term, lags)])[[0, -1]]
    label = "long run" if curve.is_long_run and lags is None else f"{first} to {last}"
    index = pd.Index([label], name=f"{curve.term.unit}s")
    return curve.table(_summed(curve, lags)[:, None], index, level, ratio)


def _curves(
    fit: Posterior, terms: Sequence[LagTerm], per: Per, options: dict[str, Any], default_at: Any
) -> Iterator[Curve]:
    is_mixed = len({term.basis is None for term in terms}) > 1
    for term in terms:
        own = dict(options)
        for name in ("at", "reference"):
            given = options.get(name)
            is_others = is_mixed and term.basis is None and not is_by_term(given)
            own[name] = None if is_others else entry(fit, term, given, name, None)
        for at in default_at if term.basis and own["at"] is None else [own["at"]]:
            amount = for_linear(term, per) if is_mixed else per
            yield Curve.of(fit, term.name, amount, **own | {"at": at})


def _each(
    fit: Posterior, per: Per, level: float, ratio: bool, lags: Lags, options: dict[str, Any]
) -> pd.DataFrame:
    curves = [*_curves(fit, fit.lag_terms, per, options, EXTREMES)]
    tables = [_one(curve, level, ratio, lags) for curve in curves]
    is_held = any("feedback" in each.attrs for each in tables)
    rows = [
        each.iloc[0].to_dict() | curve.change for each, curve in zip(tables, curves, strict=True)
    ]
    table = pd.DataFrame(rows, pd.Index([curve.term.name for curve in curves], name="term"))
    if not (isinstance(per, str) or is_by_term(per)):
        table = table.drop(columns="per", errors="ignore")
    if "outside" in table:
        table["outside"] = table["outside"].notna()
    return noting_held_outcomes(table, is_held)


def _joint(
    fit: Posterior,
    names: Sequence[str],
    per: Per,
    level: float,
    ratio: bool,
    lags: Lags,
    options: dict[str, Any],
) -> pd.DataFrame:
    """The draws are added, so the interval has the exposures' correlation in it."""
    terms = [fit.term(name) for name in names]
    if not terms or len({*names}) < len(names):
        raise ValueError(f"a joint effect takes each term once, not {names!r}")
    for term in terms:
        if term.basis is None and entry(fit, term, per, "per", None) is None:
            raise ValueError(f"per= must give the change in {term.name!r} too")
    curves = [*_curves(fit, terms, per, options, [None])]
    if len({curve.is_long_run for curve in curves}) > 1:
        raise ValueError("a long-run effect cannot be added to a direct one; give feedback=False")
    draws = np.sum([_summed(curve, lags) for curve in curves], axis=0)
    table = summarise_effects(
        draws[:, None], pd.Index([" + ".join(names)], name="term"), level, ratio
    )
    alone = [_one(curve, level, ratio, lags) for curve in curves]
    if any("outside" in each for each in alone):
        table["outside"] = True
    table.attrs["changes"] = {curve.term.name: curve.change for curve in curves}
    return noting_held_outcomes(table, any("feedback" in each.attrs for each in alone))
