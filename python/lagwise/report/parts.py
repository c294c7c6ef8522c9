"""Figures and tables in the form that the page's template takes."""

import base64
from dataclasses import dataclass

import pandas as pd

from lagwise.plots.sheet import Sheet
from lagwise.plots.style import off_screen
from lagwise.report.numbers import plain_texts, ratio_texts
from lagwise.report.scale import Scale
from lagwise.report.svg import as_svg

_MEASURES = {
    "ess_bulk": ("Bulk ESS", ",.0f"),
    "ess_tail": ("Tail ESS", ",.0f"),
    "rhat": ("R-hat", ".3f"),
}


@dataclass(frozen=True)
class Picture:
    address: str
    caption: str

    @staticmethod
    def of(sheet: Sheet, caption: str) -> "Picture":
        with off_screen():
            encoded = base64.b64encode(as_svg(sheet.figure()).encode()).decode()
        return Picture(f"data:image/svg+xml;base64,{encoded}", caption)


@dataclass(frozen=True)
class Cells:
    headings: list[str]
    rows: list[list[str]]

    @staticmethod
    def of(
        corner: str, scale: Scale, tables: dict[str, pd.DataFrame], *, are_effects: bool = True
    ) -> "Cells":
        """Tables of estimates with one index, side by side. Their keys head the means."""
        as_texts = ratio_texts if scale.ratio and are_effects else plain_texts
        columns = [(corner, list(map(str, next(iter(tables.values())).index)))]
        for heading, table in tables.items():
            values = table[["mean", "lower", "upper"]].to_numpy(float)
            texts = [as_texts(*row) for row in values.tolist()]
            columns.append((heading, [mean for mean, _, _ in texts]))
            columns.append((scale.interval, [f"{a} to {b}" if a else "" for _, a, b in texts]))
            columns += [
                (title, ["" if pd.isna(value) else format(value, form) for value in table[name]])
                for name, (title, form) in _MEASURES.items()
                if name in table
            ]
        headings, cells = zip(*columns, strict=True)
        return Cells(list(headings), [list(row) for row in zip(*cells, strict=True)])
