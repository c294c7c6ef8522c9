"""`lagwise fitted`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import lagwise
from lagwise.cli.console import exit_unless_converged, note, show_csv
from lagwise.cli.options import FileOptions, FitFile, IntervalLevel, option
from lagwise.cli.rows import held_keys, with_keys


def command(
    saved: FitFile,
    reading: FileOptions,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="The fitted file, to label rows by its lines."),
    ] = None,
    level: IntervalLevel = 0.95,
    residuals: Annotated[
        Literal["response", "standardised", "quantile"],
        option("Output", "The kind of residual.", metavar="response|standardised|quantile"),
    ] = "response",
    given_past: Annotated[
        bool, option("Output", "Add what the rows before say of each error.", "--given-past")
    ] = False,
) -> None:
    """Print the fitted value and the residual of each row of a saved fit, as CSV.

    A row that the fit did not use is left blank.
    """
    fit = lagwise.load(saved)
    table = held_keys(fit) if file is None else reading.read(file)
    result = fit.fitted(level, given_past=given_past, table=table)
    result["residual"] = fit.residuals(residuals, given_past=given_past or None, table=table)
    note(fit.rows)
    show_csv(with_keys(result, fit, table))
    exit_unless_converged(fit)
