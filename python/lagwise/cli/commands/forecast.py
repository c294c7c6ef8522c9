"""`lagwise forecast`."""

from pathlib import Path
from typing import Annotated

import lagwise
from lagwise.cli.console import exit_unless_converged, note, show_csv
from lagwise.cli.options import FileOptions, FitFile, IntervalLevel, Seed, TableFile, option
from lagwise.cli.rows import with_keys


def command(
    saved: FitFile,
    file: TableFile,
    reading: FileOptions,
    level: IntervalLevel = 0.95,
    one_step: Annotated[
        bool, option("History", "Use the outcomes in FILE's earlier rows.", "--one-step")
    ] = False,
    table: Annotated[
        Path | None,
        option("History", "The fitted file, with any rows up to FILE's.", metavar="FILE"),
    ] = None,
    seed: Seed = None,
) -> None:
    """Forecast new observations in the rows that follow a saved fit's, as CSV.

    The fit supplies the first lags and the latest errors. A row that lacks a value is left blank.
    """
    fit, future = lagwise.load(saved), reading.read(file)
    history = None if table is None else reading.read(table)
    result = fit.forecast(future, level, one_step=one_step, table=history, seed=seed)
    note(result.attrs["rows"])
    show_csv(with_keys(result, fit, future))
    exit_unless_converged(fit)
