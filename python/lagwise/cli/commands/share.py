"""`lagwise share`."""

from pathlib import Path
from typing import Annotated

import typer

import lagwise
from lagwise.cli.console import exit_unless_converged, note
from lagwise.cli.options import FitFile, Overwrite, by_name, option
from lagwise.cli.outputs import claim


def command(
    saved: FitFile,
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="What to write, named after the site: leeds.nc."),
    ],
    units: Annotated[
        list[str] | None,
        option(
            "Output",
            "Of an exposure or the outcome, as in tmean=C. Pooling refuses units that differ.",
            metavar="NAME=UNITS",
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write what 'lagwise pool' needs of one site's fit, and none of its rows."""
    if file.exists() and file.samefile(saved):
        raise ValueError(f"{file} is the fit itself, which would be lost; name another file")
    claim(file, overwrite=overwrite)
    fit = lagwise.load(saved)
    file.parent.mkdir(parents=True, exist_ok=True)
    fit.share(file, by_name(units, "--units", str) if units else None)
    note(f"Wrote {file}.")
    exit_unless_converged(fit)
