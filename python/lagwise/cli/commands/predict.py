"""`lagwise predict`."""

from pathlib import Path
from typing import Annotated, Literal

import lagwise
from lagwise.cli.console import exit_unless_converged, note, show_csv
from lagwise.cli.options import FileOptions, FitFile, IntervalLevel, TableFile, option
from lagwise.cli.rows import with_keys


def command(
    saved: FitFile,
    file: TableFile,
    reading: FileOptions,
    level: IntervalLevel = 0.95,
    interval: Annotated[
        Literal["mean", "observation"],
        option("Output", "What the interval bounds.", metavar="mean|observation"),
    ] = "mean",
    exposures: Annotated[
        Path | None,
        option("Model", "For a fit with --exposures: another such file.", metavar="FILE"),
    ] = None,
    baseline_exposures: Annotated[
        Path | None, option("Contrast", "The exposures of the other scenario.", metavar="FILE")
    ] = None,
    baseline: Annotated[
        Path | None,
        option("Contrast", "The same rows in another scenario, to subtract.", metavar="FILE"),
    ] = None,
    ratio: Annotated[bool, option("Contrast", "Divide, and do not subtract.", "--ratio")] = False,
    total: Annotated[bool, option("Contrast", "Compare sums over the rows.", "--total")] = False,
) -> None:
    """Predict each row of a table from a saved fit, as CSV.

    A row that lacks history or a covariate is left blank.
    """
    baseline = baseline or (baseline_exposures and file)
    if baseline is None and (ratio or total):
        raise ValueError("--ratio and --total need --baseline")
    if baseline is not None and interval != "mean":
        raise ValueError("a contrast compares means, so it takes no --interval")
    fit, table = lagwise.load(saved), reading.read(file)
    series, other_series = map(reading.companion, (exposures, baseline_exposures))
    if baseline is None:
        result = fit.predict(table, level, interval=interval, exposures=series)
    else:
        other = reading.read(baseline)
        if len(other) == len(table):
            other = other.set_axis(table.index)  # a title in one file shifts its lines
        result = fit.contrast(
            table,
            other,
            level,
            ratio,
            total=total,
            exposures=series,
            baseline_exposures=other_series,
        )
    note(result.attrs["rows"])
    show_csv(result if total else with_keys(result, fit, table))
    exit_unless_converged(fit)
