"""Figures and tables in the form that the page's template takes."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure

from lagwise.report.scale import Scale, rounded

_MOST_VECTOR_POINTS = 400
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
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
    def of(draw: Callable[[], Figure], caption: str) -> "Picture":
        """Text stays text in the SVG, so the browser can show any script that it has fonts for."""
        settings = {"svg.fonttype": "none", "svg.hashsalt": "lagwise", "text.usetex": False}
        with pyplot.ioff(), rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure = draw()
            pyplot.close(figure)
            for line in (line for axes in figure.axes for line in axes.lines):
                line.set_rasterized(len(line.get_path()) > _MOST_VECTOR_POINTS)
            figure.savefig(svg := io.StringIO(), format="svg", dpi=130, metadata={"Date": None})
        encoded = base64.b64encode(_NOT_IN_XML.sub("", svg.getvalue()).encode()).decode()
        return Picture(f"data:image/svg+xml;base64,{encoded}", caption)


@dataclass(frozen=True)
class Cells:
    headings: list[str]
    rows: list[list[str]]

    @staticmethod
    def of(corner: str, scale: Scale, tables: dict[str, pd.DataFrame]) -> "Cells":
        """Tables of estimates with one index, side by side. Their keys head the means."""
        columns = [(corner, list(map(str, next(iter(tables.values())).index)))]
        for heading, table in tables.items():
            values = table[["mean", "lower", "upper"]].to_numpy(float)
            texts = [[rounded(v, row[2] - row[1]) for v in row] for row in values.tolist()]
            columns.append((heading, [mean for mean, _, _ in texts]))
            columns.append((scale.interval, [f"{a} to {b}" if a else "" for _, a, b in texts]))
            columns += [
                (title, ["" if pd.isna(value) else format(value, form) for value in table[name]])
                for name, (title, form) in _MEASURES.items()
                if name in table
            ]
        headings, cells = zip(*columns, strict=True)
        return Cells(list(headings), [list(row) for row in zip(*cells, strict=True)])
