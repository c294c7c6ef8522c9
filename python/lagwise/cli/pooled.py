"""A pooled result: on the terminal, and in a folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from lagwise.api.pooled import Pooled
from lagwise.base.atomic import replacing_together
from lagwise.cli.console import show
from lagwise.cli.results import FIT, REPORT, Effects
from lagwise.files.writing import write_csv, write_png
from lagwise.plots.forest import plot_forest
from lagwise.report.burden import BurdenTable
from lagwise.report.sites import site_comparisons
from lagwise.sites.destination import POOLED_FILES


def present(
    pooled: Pooled, effects: Effects, out: Path | None, burdens: Sequence[BurdenTable] = ()
) -> None:
    scale = replace(effects.scale(pooled), ratio=bool(effects.ratio))
    comparisons = site_comparisons(pooled.data, scale)
    names = [each.question.term for each in comparisons]
    totals = pd.concat([each.improved for each in comparisons], keys=names, names=["term"])
    if len(pooled.terms) == 1:
        totals = totals.droplevel("term")
    if out:
        tables = {**effects.tables(pooled, burdens), "totals.csv": totals}
        with replacing_together(out, [FIT, *tables, "forest.png", REPORT]) as scratch:
            pooled.save(scratch[FIT])
            for name, table in tables.items():
                write_csv(table, scratch[name])
            write_png(
                plot_forest(pooled.data, comparisons[0]).figure(), scratch["forest.png"], dpi=150
            )
            effects.report(pooled, scratch[REPORT], burdens)
            for name in {*POOLED_FILES} - {*scratch}:
                (out / name).unlink(missing_ok=True)  # it belongs to the fit being replaced
    effects.show(pooled, burdens)
    if not effects.csv:
        measure = "ratio" if effects.ratio else "effect"
        show(f"\nEach site's {measure} over all lags, after pooling (BLUP):")
        show(totals.to_string(float_format="{:.4g}".format, max_rows=60))
