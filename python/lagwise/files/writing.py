"""Figures, and tables as CSV that a spreadsheet can open safely."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from lagwise.base.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(table: pd.DataFrame) -> str:
    """The table with its index. Text that a spreadsheet would run gets a leading apostrophe."""
    flat = table.reset_index(allow_duplicates=True)
    for place, dtype in enumerate(flat.dtypes):
        if dtype.kind not in "biufmM":
            flat.isetitem(place, flat.iloc[:, place].map(_as_text).to_numpy())
    return flat.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(csv_text(table), encoding="utf-8", newline="")


def write_png(figure: "Figure", path: Path, dpi: int) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=dpi)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
