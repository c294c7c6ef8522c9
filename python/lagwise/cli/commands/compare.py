"""`lagwise compare`."""

from pathlib import Path
from typing import Annotated

import typer

import lagwise
from lagwise.cli.console import exit_unless_converged, show, show_csv
from lagwise.cli.options import option


def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FIT", help="Saved fits of the same outcome and rows.")
    ],
    csv: Annotated[bool, option("Output", "Print the table as CSV.", "--csv")] = False,
) -> None:
    """Rank saved fits by how well they predict a row that was left out, best first."""
    fits = {str(path): lagwise.load(path) for path in files}
    table = lagwise.compare(fits)
    if csv:
        show_csv(table)
    else:
        show(table.to_string(float_format="{:.2f}".format))
    exit_unless_converged(*fits.values())
