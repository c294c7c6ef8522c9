"""How many of the events an exposure accounts for. `attributable` is a method of `Fit`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError, is_finite_number
from lagwise.results.burden import Account, Burden, Measure, Reference, Sums
from lagwise.results.counted_rows import CountedRows, observed_rows
from lagwise.results.intervals import tail_shares
from lagwise.results.own_curves import OwnCurves
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.projection import project
from lagwise.results.shares import Shares
from lagwise.results.surfaces import Exposure, Surface

Direction = Literal["backward", "forward"]
By = str | Sequence[str] | None

PARTS = ("total", "below", "above")

_EVERYWHERE = (-np.inf, np.inf)
_MOST_NUMBERS = limits.STORED_NUMBERS // 10  # a table's draws are held several times over


def attributable(
    fit: Posterior,
    term: str | None = None,
    reference: Exposure = None,
    level: float = 0.95,
    *,
    between: tuple[Any, Any] | None = None,
    direction: Direction | None = None,
    number: bool = False,
    by: By = None,
    table: Any = None,
    population: Any = None,
    exposure: Any = None,
    shift: float | None = None,
    change: bool = False,
) -> pd.DataFrame:
    """The attributable fraction: the share of events that the reference exposure would avoid.

    The rows are `total`, and `below` and `above` the reference. Where that is the minimum, each
    draw has its own, so the intervals include that uncertainty.

    Args:
        between: Gives one row instead, for the exposures in this range, such as `("97.5%", None)`.
        direction: `"backward"` asks what past exposures did to each row's events, and `"forward"`
            what each exposure does to the events that follow. Projections are forward by default.
        number: Gives the fractions times all events, those of rows that lack history included.
        by: `"year"`, `"decade"`, `"month"`, a column, or a list of those.
        table: The fitted table, for the columns that `by` and `population` name.
        population: Gives rates per 100,000 person-years. It is a number, a column's name, or a
            mapping from group to number.
        exposure: Projects the burden under these exposures: a table with dates, a Series indexed
            by date, or a value for each row of the fitted table. Each row's events are the
            observed mean for its day of the year.
        shift: Projects it with this added to every exposure, such as 2 degrees.
        change: Gives the projection less the burden under the observed exposures.
    """
    asked = Request(
        term,
        reference,
        between,
        direction,
        names_in(by),
        table,
        population,
        exposure,
        shift,
        change,
    )
    measure = measure_of(number, population, level)
    return burden(fit, asked).table(measure, level)


@dataclass(frozen=True)
class Request:
    """The arguments of `attributable` that decide its draws."""

    term: str | None = None
    reference: Exposure = None
    between: tuple[Any, Any] | None = None
    direction: Direction | None = None
    by: tuple[str, ...] = ()
    table: Any = None
    population: Any = None
    exposure: Any = None
    shift: float | None = None
    change: bool = False

    def __post_init__(self) -> None:
        if self.direction not in (None, "backward", "forward"):
            raise ValueError(f"direction must be 'backward' or 'forward', not {self.direction!r}")
        if self.shift is not None and not is_finite_number(self.shift):
            raise ValueError(f"shift must be a finite number, not {self.shift!r}")
        if self.change and not self.is_projection:
            raise ValueError("change= compares a projection, so it needs exposure= or shift=")

    @property
    def is_projection(self) -> bool:
        return self.exposure is not None or self.shift is not None


def names_in(by: By) -> tuple[str, ...]:
    names = () if by is None else tuple(by) if isinstance(by, list | tuple) else (by,)
    if not all(isinstance(name, str) for name in names):
        raise ValueError(
            "by takes 'year', 'decade', 'month' or the names of columns, which table= supplies"
        )
    if len({*names}) < len(names):
        raise ValueError(f"by names a column twice: {by!r}")
    return tuple(map(str, names))


def measure_of(number: bool, population: Any, level: float) -> Measure:
    tail_shares(level)  # refused before the work
    if number and population is not None:
        raise ValueError("number=True gives numbers and population= gives rates; ask for one")
    return "number" if number else "fraction" if population is None else "rate"


def burden(fit: Posterior, asked: Request) -> Burden:
    if not isinstance(fit, RegressionPosterior) or fit.family.is_additive:
        raise ValueError(
            "attributable() needs the rows of a fit with a log or logit link, such as one to counts"
        )
    surface = Surface.of(fit, asked.term)
    base = surface.reference(asked.reference)
    is_drawn = asked.reference is None and surface.refers_to_minimum
    references = surface.minima if is_drawn else np.full(len(surface.draws), base)
    rows, projection = observed_rows(fit, surface.term, asked.table), None
    is_forward, between = _is_forward(asked, rows), _range(surface, asked.between)
    own = OwnCurves(fit.variations(surface.term), asked.exposure is not None)
    shares = Shares(surface, fit.adjusted, references, between, is_forward, own)
    if asked.is_projection:
        projection = project(rows, surface.term, asked.exposure, asked.shift or 0, is_forward)
        rows = projection.rows

    labels, codes = rows.labelled(asked.by)
    if len(PARTS) * len(labels) * len(references) > _MOST_NUMBERS:
        raise DataError(f"by= makes {len(labels):,} groups of rows, which is too many to hold")
    years = (
        np.zeros(len(codes)) if asked.population is None else rows.person_years(asked.population)
    )
    comparison = projection.comparison() if projection and asked.change else None
    is_judged = (rows["window"] >= 0) & (comparison.is_possible if comparison else True)
    if not rows["events"][is_judged].any():
        raise DataError("no row that has its exposures has any events")

    def weights(places: Integers, count: int) -> sparse.csr_array:
        entries = rows["events"][is_judged], (places[is_judged], codes[is_judged])
        return sparse.csr_array(entries, (count, len(labels)))

    draws = shares.summed(rows, weights(rows["window"], len(rows.windows.starts)))
    counts = Counter(events=rows.scale * rows["events"].sum())
    parts = (range_name(between),) if between else PARTS
    outside, said = np.zeros((len(parts), len(codes)), bool), []
    if projection:
        is_outside = surface.basis.is_outside(rows["exposure"])
        ranges = [True] * (between is None) + shares.ranges(rows["exposure"], base)
        outside = np.array([is_outside & each for each in ranges])
        counts.update(exposures=rows.frame["exposure"].count(), outside=int(is_outside.sum()))
        counts.update(out_of_season=projection.out_of_season, lacking=int((~is_judged).sum()))
        shifted = f" with {surface.term.variable} {asked.shift:+g}" if asked.shift else ""
        said.append(
            f"The projection{shifted} is in the {'forward' if is_forward else 'backward'} "
            "direction, from the observed mean events for each day of the year."
        )
    if projection and comparison:
        moved = comparison.means.T @ weights(comparison.cells, comparison.means.shape[0])
        draws -= shares.summed(projection.observed, moved.tocsr())
        days = "days" if comparison.is_same_day else "days of the year"
        said.append(f"The change is from the observed exposures on the same {days}.")
    percentile = float(np.interp(base, surface.basis.percentiles, np.arange(101)))
    return Burden(
        asked.by,
        labels,
        parts,
        _sums(draws, rows, codes, is_judged, years, outside),
        Account(
            (Reference(base, percentile, is_drawn),), counts, tuple(said), surface.holds_outcomes
        ),
    )


def _sums(
    draws: Floats,
    rows: CountedRows,
    codes: Integers,
    is_judged: Flags,
    years: Floats,
    outside: Flags,
) -> Sums:
    judged, events, years, *beyond = (
        np.bincount(codes, each, len(draws)).astype(np.float64)
        for each in (rows["events"] * is_judged, rows["events"], years, *outside)
    )
    unjudged = np.multiply.outer(events - judged, draws.sum(axis=0) / judged.sum())
    scale, weight = rows.scale, rows.scale * events.sum() / judged.sum()
    numbers: Floats = scale * (draws + unjudged)
    return Sums(
        weight * draws,
        weight * judged,
        numbers,
        scale * events,
        scale * years,
        np.transpose(beyond),
    )


def _is_forward(asked: Request, rows: CountedRows) -> bool:
    if rows.fit.family.has_risk_sets and (asked.direction == "forward" or asked.is_projection):
        raise ValueError(
            "a Cox fit has no baseline hazard, so it gives only the backward fraction of the "
            "observed events: no direction='forward', exposure= or shift="
        )
    if rows.risks is None:
        return asked.direction == "forward" if asked.direction else asked.is_projection
    if asked.direction == "forward":
        raise ValueError("binomial outcomes have only direction='backward'")
    return False


def range_name(between: tuple[Any, Any]) -> str:
    ends = (edge if end is None else end for end, edge in zip(between, _EVERYWHERE, strict=True))
    return " to ".join(end if isinstance(end, str) else f"{end:.4g}" for end in ends)


def _range(surface: Surface, between: Any) -> tuple[float, float] | None:
    if between is None:
        return None
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise ValueError(f"between must be a pair (lowest, highest), not {between!r}")
    low, high = (
        unbounded if end is None or end == unbounded else surface.one(end, "between")
        for end, unbounded in zip(between, _EVERYWHERE, strict=True)
    )
    if low > high:
        raise ValueError(f"between must be a pair (lowest, highest), not {between!r}")
    return low, high
