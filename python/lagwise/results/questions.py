"""The questions that people ask of a lag curve. Each is put to every draw, so it has an interval.

These are methods of `Fit`. Further keywords go to `Fit.curve_draws`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import whole_number
from lagwise.results.amounts import Per
from lagwise.results.bands import clear_signs
from lagwise.results.curves import Curve
from lagwise.results.effects import noting
from lagwise.results.given import chosen, conditioned, marked, varied_term
from lagwise.results.intervals import summarise
from lagwise.results.posterior import Posterior
from lagwise.results.surfaces import Surface

_EARLY_SHARE = 0.9
_CLEAR = 3  # standard deviations from zero


@dataclass(frozen=True)
class Displacement:
    """Whether the lags after `split` undo the effect of those up to it."""

    probability: float  # that the two sums have opposite signs
    split: int
    table: pd.DataFrame  # the rows early, later and net
    unit: str = "lag"

    def __repr__(self) -> str:
        return (
            f"The probability that the {self.unit}s after {self.split} reverse the early effect "
            f"is {self.probability:.3f}.\n{self.table}"
        )


def windows(
    fit: Posterior,
    /,
    term: str | None = None,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Critical windows: the runs of lags with a clear effect of one sign, each with its summed
    effect and its `first` and `last` lag. With none, the table is empty.

    A lag is clear if `curve(simultaneous=True)` excludes no effect there. Leads are left out.
    """
    lags, draws = _without_leads(curve := Curve.of(fit, term, per, **options))
    signs = clear_signs(draws, level)
    runs = np.split(np.arange(len(lags)), np.flatnonzero(np.diff(signs)) + 1)
    runs = sorted((run for run in runs if signs[run[0]]), key=lambda run: lags[run[0]])
    firsts, lasts = (np.array([end(lags[run]) for run in runs], int) for end in (min, max))
    sums = np.reshape([draws[:, run].sum(axis=1) for run in runs], (-1, len(draws))).T
    index = pd.Index([*map("{} to {}".format, firsts, lasts)], name=f"{curve.term.unit}s")
    return curve.table(sums, index, level, ratio).assign(first=firsts, last=lasts)


def peak_lag(
    fit: Posterior, /, term: str | None = None, level: float = 0.95, **options: Any
) -> pd.DataFrame:
    """The lag of the largest effect, in the direction in which the mean curve goes farthest."""
    lags, draws = _without_leads(curve := Curve.of(fit, term, **options))
    mean = draws.mean(axis=0)
    peaks = (np.sign(mean[np.abs(mean).argmax()]) * draws).argmax(axis=1)
    return curve.stated(_lag_table(lags[peaks], f"peak {curve.term.unit}", level))


def duration(
    fit: Posterior,
    /,
    term: str | None = None,
    share: float = 0.9,
    level: float = 0.95,
    **options: Any,
) -> pd.DataFrame:
    """The lag by which the effect is over.

    From there on, the cumulative effect stays within 1 - `share` of its greatest size from its
    final value. For an effect of one sign, it is when `share` of the total has arrived.
    """
    if not 0 < share < 1:
        raise ValueError(f"share must be between 0 and 1, such as 0.9, not {share!r}")
    lags, draws = _without_leads(curve := Curve.of(fit, term, **options))
    sums = draws.cumsum(axis=1)
    unsettled = np.abs(sums - sums[:, -1:]) > (1 - share) * np.abs(sums).max(axis=1, keepdims=True)
    places = np.where(unsettled, np.arange(1, len(lags) + 1), 0).max(axis=1)
    return curve.stated(_lag_table(lags[places], f"over by {curve.term.unit}", level))


def displacement(
    fit: Posterior,
    /,
    term: str | None = None,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    split: int | None = None,
    **options: Any,
) -> Displacement:
    """The probability that the lags after `split` reverse the earlier effect (harvesting).

    By default the split is where the mean cumulative effect first reaches 90% of its greatest size
    in the direction of the first clear effect. At the very top, noise alone would make a reversal
    more likely than not.
    """
    lags, draws = _without_leads(curve := Curve.of(fit, term, per, **options))
    if len(lags) < 2:
        raise ValueError("displacement needs a curve of at least two lags")
    sums = draws.cumsum(axis=1)
    if split is None:
        means = sums.mean(axis=0)[:-1]
        clear = np.flatnonzero(np.abs(means) > _CLEAR * sums.std(axis=0)[:-1])
        sizes = means * np.sign(means[clear[0] if clear.size else np.abs(means).argmax()])
        split = lags[np.argmax(sizes >= _EARLY_SHARE * sizes.max())]
    if (split := whole_number(split, "split", lags[:-1].min(), lags[:-1].max())) not in lags:
        raise ValueError(f"split must be one of the labels of {curve.term.name}, not {split}")
    early, net = sums[:, np.argmax(lags == split)], curve.totals
    parts, index = np.column_stack([early, net - early, net]), pd.Index(["early", "later", "net"])
    probability = float(np.mean(np.sign(early) * np.sign(net - early) < 0))
    return Displacement(
        probability, split, curve.table(parts, index, level, ratio), curve.term.unit
    )


def difference(
    fit: Posterior,
    /,
    first: object,
    second: object,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    cumulative: bool = False,
    term: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """One curve less another, at each lag or, with `cumulative`, summed up to each lag.

    Name each curve by its term, such as `"pm10[F]"`, or by its subgroup alone. For a `term` whose
    curve varies, give two values of its modifier, or two of its levels. The header, and
    `attrs["probability"]`, have the probability that the first has the larger total.
    """
    names, fits, choices = [_term_name(fit, each) for each in (first, second)], [fit, fit], []
    if term is not None or (fit.variations() and not {*names} <= {t.name for t in fit.lag_terms}):
        names = [varied_term(fit, term).name] * 2
        pair = [chosen(fit, each, names[0]) for each in (first, second)]
        fits, choices = [conditioned(fit, each) for each in pair], [*pair[0], *pair[1]]
    one, other = map(fit.term, names)
    if options.get("at") is not None:  # each curve has its own percentiles and minimum
        surface = Surface.of(fit, one.name)
        options["at"] = surface.one(options["at"], "at")
        options["reference"] = surface.reference(options.get("reference"))
    curve, rival = (Curve.of(*each, per, **options) for each in zip(fits, names, strict=True))
    if not curve.lags.equals(rival.lags):
        raise ValueError(f"{one.name} and {other.name} have different lags")
    draws = curve.draws - rival.draws
    table = curve.table(draws.cumsum(axis=1) if cumulative else draws, curve.lags, level, ratio)
    table.attrs["probability"] = probability = float(np.mean(curve.totals > rival.totals))
    return noting(marked(table, choices), f"P(larger) {probability:.3f}")


def _term_name(fit: Posterior, name: object) -> str:
    matches = [term.name for term in fit.lag_terms if str(name) in (term.name, term.subgroup)]
    return matches[0] if len(matches) == 1 else str(name)


def _without_leads(curve: Curve) -> tuple[Integers, Floats]:
    """Leads are a placebo, so they have no part in the timing of an effect."""
    lags = curve.term.lags
    if lags[-1] < 0:
        raise ValueError("this term has only leads")
    return curve.term.shown_lags[lags >= 0], curve.draws[:, lags >= 0]


def _lag_table(draws: Integers, name: str, level: float) -> pd.DataFrame:
    table = summarise(draws[:, None].astype(np.float64), pd.Index([name]), level)
    return table.assign(lower=np.floor(table["lower"]), upper=np.ceil(table["upper"]))
