"""Draws of attributable events, which can be added over sites, and their table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats, slices
from lagwise.results.counted_rows import Label
from lagwise.results.effects import noting, noting_held_outcomes
from lagwise.results.intervals import summarise

Measure = Literal["fraction", "number", "rate"]
RATE_BASE = 100_000
MEASURES = {
    "fraction": "fractions of the events",
    "number": "numbers of events",
    "rate": f"events per {RATE_BASE:,} person-years",
}


@dataclass(frozen=True)
class Sums:
    """Each array has a row for each label.

    A fraction is `attributed / judged`, from the rows that have their exposures. Both are scaled up
    to all of a site's events, which are its weight among sites. In `numbers`, the other rows take
    the fraction of the whole series, so that periods add up to it.
    """

    attributed: Floats  # (labels, parts, draws)
    judged: Floats
    numbers: Floats  # (labels, parts, draws)
    events: Floats
    person_years: Floats
    outside: Floats  # (labels, parts): exposures beyond the fitted ones


@dataclass(frozen=True)
class Reference:
    value: float
    percentile: float
    is_drawn: bool  # each draw has its own minimum, and the value is their median


@dataclass(frozen=True)
class Account:
    """What a table says of itself."""

    references: tuple[Reference, ...]  # one for each site in it
    counts: Counter[str]  # of events, and of rows by what became of them
    statements: tuple[str, ...]
    holds_outcomes: bool
    sites: int = 1  # that were pooled

    def __add__(self, other: "Account") -> "Account":
        return replace(
            self,
            references=self.references + other.references,
            counts=self.counts + other.counts,
            statements=tuple(dict.fromkeys(self.statements + other.statements)),
        )

    def stated(self, table: pd.DataFrame, measure: Measure) -> pd.DataFrame:
        """pandas hides columns to make room for a long header, so a remark has the rest."""
        counts, first, header = self.counts, self.references[0], ["own references"]
        if all(each.value == first.value for each in self.references):
            table.attrs["reference"] = first.value
            header = [f"reference {'near ' * first.is_drawn}{first.value:.4g}"]
        if measure == "number":
            table.attrs["events"] = counts["events"]
            header += [f"of {counts['events']:,.0f} events"] * (table.index.nlevels == 1)
        if counts["exposures"]:
            table.attrs |= {name: counts[name] for name in ("outside", "out_of_season", "lacking")}
        if counts["out_of_season"]:
            header.append(f"{counts['out_of_season']:,} rows left out")
        if len(self.references) < self.sites:
            header.append(f"{len(self.references):,} of {self.sites:,} sites")
        table.attrs["remark"] = " ".join([f"These are {MEASURES[measure]}.", *self.sentences()])
        return noting_held_outcomes(noting(table, "; ".join(header)), self.holds_outcomes)

    def sentences(self) -> Iterator[str]:
        counts = self.counts
        yield self._reference()
        yield from self.statements
        if counts["exposures"]:
            yield (
                f"Of the {counts['exposures']:,} exposures, {counts['outside']:,} lie outside the "
                f"fitted range{', where the response goes on as a line' * (counts['outside'] > 0)}."
            )
        phrases = {
            "out_of_season": "Rows left out, since their day of the year was not observed",
            "lacking": "Rows that lack exposures, whose events take the mean fraction",
        }
        yield from (f"{text}: {counts[name]:,}." for name, text in phrases.items() if counts[name])
        if len(self.references) < self.sites:
            yield f"This covers {len(self.references):,} of the {self.sites:,} pooled sites."

    def _reference(self) -> str:
        values = [each.value for each in self.references]
        drawn = sum(each.is_drawn for each in self.references)
        low, high = f"{min(values):.4g}", f"{max(values):.4g}"
        span = low if low == high else f"{low} to {high}"
        if drawn == len(values):
            whose = "the" if drawn == 1 else "each site's"
            return f"The reference is {whose} minimum-risk exposure, near {span}."
        some = f", and is the minimum-risk exposure at {drawn:,} of {len(values):,} sites"
        return f"The reference is {span}{some * (drawn > 0)}."


@dataclass(frozen=True)
class Burden:
    by: tuple[str, ...]
    labels: list[Label]
    parts: tuple[str, ...]
    sums: Sums
    account: Account

    def __add__(self, other: "Burden") -> "Burden":
        """Draw by draw, over the labels of both."""
        labels = self.labels
        if not {*other.labels} <= {*labels}:
            labels = sorted({*labels, *other.labels}, key=_order)
        places = {label: place for place, label in enumerate(labels)}
        mine, theirs = ([places[label] for label in each.labels] for each in (self, other))
        sums = {}
        for name in (each.name for each in fields(Sums)):
            first, second = getattr(self.sums, name), getattr(other.sums, name)
            sums[name] = np.zeros((len(labels), *first.shape[1:]))
            sums[name][mine] = first
            sums[name][theirs] += second
        return replace(self, labels=labels, sums=Sums(**sums), account=self.account + other.account)

    def table(self, measure: Measure, level: float) -> pd.DataFrame:
        return finished(self.estimates(measure, level), self.account, measure)

    def estimates(self, measure: Measure, level: float) -> pd.DataFrame:
        """Rows of a table, to be `finished`."""
        sums, draws = (
            self.sums,
            self.sums.attributed if measure == "fraction" else self.sums.numbers,
        )
        divisors = {"fraction": sums.judged, "rate": sums.person_years / RATE_BASE}
        divisor = divisors.get(measure, np.ones(len(draws)))
        divisor = np.where(divisor > 0, divisor, np.nan)[:, None, None]
        tables = []
        for some in slices(len(draws), draws[0].size):
            values = (draws[some] / divisor[some]).reshape(-1, draws.shape[2])
            tables.append(summarise(values.T, pd.RangeIndex(len(values)), level))
        index = pd.Index(self.parts)
        if self.by:
            keys = [(*label, part) for label in self.labels for part in self.parts]
            index = pd.MultiIndex.from_tuples(keys, names=[*self.by, "part"])
        outside = sums.outside.ravel().astype(int)
        return pd.concat(tables).set_axis(index).assign(outside=outside)


def finished(estimates: pd.DataFrame, account: Account, measure: Measure) -> pd.DataFrame:
    table = estimates if estimates["outside"].any() else estimates.drop(columns="outside")
    return account.stated(table, measure)


def _order(label: Label) -> list[tuple[bool, object]]:
    return [(isinstance(each, str), each) for each in label]
