"""The part of a pooled fit's report that sets the sites side by side."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from lagwise.report.changes import EXTREMES
from lagwise.report.parts import Cells, Picture
from lagwise.report.scale import Scale

if TYPE_CHECKING:
    from lagwise.sites.pooled import Pooled


@dataclass(frozen=True)
class SiteSection:
    picture: Picture
    totals: Cells


def site_questions(pooled: "Pooled", scale: Scale) -> list[dict[str, Any]]:
    """Arguments of `totals`. Percentiles stay as they were given, since each site has its own."""
    surface = [{"at": at, "reference": scale.reference} for at in scale.at or EXTREMES]
    return [
        {"term": term.name, **place, "level": scale.level, "ratio": scale.ratio}
        for term in pooled.terms
        for place in ([{"per": scale.per}] if term.basis is None else surface)
    ]


def site_sections(pooled: "Pooled", scale: Scale) -> list[SiteSection]:
    sections = []
    for question in site_questions(pooled, scale):
        change = f"at {question['at']}" if "at" in question else f"per {scale.per:g}"
        caption = (
            f"{scale.measure} of {question['term']} {change}, over all lags: at each site alone "
            "and improved by the others, pooled, and at a new site."
        )
        improved, alone = pooled.compared_totals(**question)
        sections.append(
            SiteSection(
                Picture.of(partial(pooled.plot_forest, **question), caption),
                Cells.of(pooled.hierarchy.by, scale, {"Improved": improved, "Alone": alone}),
            )
        )
    return sections
