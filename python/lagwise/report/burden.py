"""The burden table of a pooled fit: each site, each group of sites, and all of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.pooling.burden import SiteFits, described_by, site_burdens, summed
from lagwise.pooling.posterior import PooledPosterior
from lagwise.report.numbers import plain_texts
from lagwise.report.parts import Cells
from lagwise.report.scale import Scale
from lagwise.results.attribution import PARTS, Request
from lagwise.results.burden import Account, Burden, Measure

ALL = "All sites"

_HEADINGS = {
    "fraction": "Per cent of events",
    "number": "Number of events",
    "rate": "Events per 100,000 person-years",
}


@dataclass(frozen=True)
class BurdenTable:
    term: str
    is_projected: bool
    about: pd.DataFrame  # a row for each label, with its events and any reference
    estimates: dict[Measure, pd.DataFrame]  # each has the parts of every label in turn
    account: Account

    @property
    def title(self) -> str:
        return (
            f"{'Projected change in the burden' if self.is_projected else 'Burden'} of {self.term}"
        )

    def tidy(self) -> pd.DataFrame:
        """For a spreadsheet."""
        about = self.about.iloc[np.arange(len(self.about)).repeat(len(PARTS))]
        about = about.rename_axis("of").set_index(
            pd.Index(PARTS * len(self.about), name="part"), append=True
        )
        parts = {
            measure: table.set_axis(about.index).assign(
                **{str(k): v.to_numpy() for k, v in about.items()}
            )
            for measure, table in self.estimates.items()
        }
        return pd.concat(parts, names=["measure"])

    def cells(self, scale: Scale) -> Iterator[tuple[str, Cells]]:
        first = [[str(label), f"{row.events:,.0f}"] for label, row in self.about.iterrows()]
        headings = [str(self.about.index.name), "Events"]
        if "reference" in self.about:
            headings.append("Reference (percentile)")
            for cells, (_, row) in zip(first, self.about.iterrows(), strict=True):
                place = f"{row.reference:.3g} ({row.percentile:.0f})"
                cells.append(place * bool(np.isfinite(row.reference)))
        for measure, table in self.estimates.items():
            values = table[["mean", "lower", "upper"]].to_numpy(float)
            texts = [plain_texts(*row) for row in values * (100 if measure == "fraction" else 1)]
            cells = [f"{mean} ({low} to {high})" * bool(low) for mean, low, high in texts]
            rows = [[*each, *cells[3 * k : 3 * k + 3]] for k, each in enumerate(first)]
            caption = f"{_HEADINGS[measure]}, with {scale.interval}s"
            yield caption, Cells([*headings, *map(str.capitalize, PARTS)], rows)
            first, headings = [each[:1] for each in first], headings[:1]  # numbers need the width

    @property
    def remark(self) -> str:
        return " ".join(self.account.sentences())


def has_burden(pooled: PooledPosterior) -> bool:
    """Whether the table is worth making unasked: for counts, with a non-linear term."""
    has_baseline = pooled.family.link == "log" or bool(pooled.model.strata)
    return pooled.family.is_discrete and has_baseline and any(t.basis for t in pooled.lag_terms)


def burden_tables(
    pooled: PooledPosterior, sites: SiteFits, scale: Scale, population: Any = None, **scenario: Any
) -> list[BurdenTable]:
    """Of the non-linear terms, or of all if there is none. `scenario` has `exposure` or `shift`."""
    measures: list[Measure] = ["fraction", "number"]
    if population is not None:
        measures.append("rate")
    tables = []
    for term in [each for each in pooled.lag_terms if each.basis] or pooled.lag_terms:
        asked = Request(term.name, scale.reference, by=("site",))
        burdens = site_burdens(pooled, sites, asked, population=population)
        parts = _by_site(pooled, burdens, measures, scale.level)
        tables.append(BurdenTable(term.name, False, *parts))
        if all(each is None for each in scenario.values()):
            continue
        is_dated = scenario.get("exposure") is not None
        asked = replace(asked, by=("decade",)) if is_dated else asked
        burdens = site_burdens(pooled, sites, asked, True, population=population, **scenario)
        if is_dated:
            parts = _by_decade(summed(burdens), measures, scale.level)
        else:
            parts = _by_site(pooled, burdens, measures, scale.level)
        tables.append(BurdenTable(term.name, True, *parts))
    return tables


_Parts = tuple[pd.DataFrame, dict[Measure, pd.DataFrame], Account]


def _by_site(
    pooled: PooledPosterior, burdens: Iterator[Burden], measures: list[Measure], level: float
) -> _Parts:
    """One pass over the sites gives their own rows and the sums."""
    about, estimates, sums = [], [], dict[tuple[bool, str], Burden]()

    def add_row(label: str, burden: Burden, **more: float) -> None:
        about.append({pooled.hierarchy.by: label, "events": burden.sums.events[0], **more})
        estimates.append([burden.estimates(measure, level) for measure in measures])

    for each in burdens:
        (site,), base = each.labels[0], each.account.references[0]
        add_row(str(site), each, reference=base.value, percentile=base.percentile)
        groups = [
            f"{name}: {value}"
            for name, value in described_by(pooled, site).items()
            if isinstance(value, str)
        ]
        each = replace(each, by=(), labels=[()])
        for key in (*((False, group) for group in groups), (True, ALL)):
            sums[key] = sums[key] + each if key in sums else each
    for (_, label), whole in sorted(sums.items()):
        add_row(label, whole)
    tables = {
        measure: pd.concat(each, ignore_index=True)
        for measure, each in zip(measures, zip(*estimates, strict=True), strict=True)
    }
    return pd.DataFrame(about).set_index(pooled.hierarchy.by), tables, sums[True, ALL].account


def _by_decade(whole: Burden, measures: list[Measure], level: float) -> _Parts:
    index = pd.Index([f"{decade}s" for (decade,) in whole.labels], name="decade")
    tables = {measure: whole.estimates(measure, level) for measure in measures}
    return pd.DataFrame({"events": whole.sums.events}, index), tables, whole.account
