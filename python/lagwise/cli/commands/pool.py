"""`lagwise pool`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli.console import exit_unless_converged, note
from lagwise.cli.options import FileOptions, Pooling, Sampler, names_listed, option
from lagwise.cli.outputs import claim
from lagwise.cli.results import REPORT, Effects, ResultFolder

_TABLE = "A table of estimates"


def _column(text: str) -> Any:
    return option(_TABLE, text, metavar="COLUMN")


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Files from 'lagwise share', or their folder. Or a table of published estimates.",
        ),
    ],
    pooling: Pooling,
    effects: Effects,
    folder: ResultFolder,
    sampler: Sampler,
    reading: FileOptions,
    by: Annotated[
        str | None, option("Pooling", "The column that names the sites.", metavar="COLUMN")
    ] = None,
    estimate: Annotated[str | None, _column("The estimates, such as log relative risks.")] = None,
    variance: Annotated[str | None, _column("Their variances.")] = None,
    se: Annotated[str | None, _column("Or their standard errors.")] = None,
    predictor: Annotated[
        list[str] | None, _column("A meta-regression predictor. May be repeated.")
    ] = None,
) -> None:
    """Pool sites whose rows are not at hand, by random-effects meta-analysis.

    For example: lagwise pool shared/ --predictors cities.csv --levels country --out pooled
    """
    from lagwise.api.pooling import shared_files
    from lagwise.cli.pooled import present
    from lagwise.sites.destination import POOLED_FILES

    if effects.sensitivity:
        raise ValueError("--sensitivity refits one model's rows, so it cannot go with pooling")
    if folder.out:
        claim(*(folder.out / name for name in POOLED_FILES), overwrite=folder.overwrite)
    paths = shared_files(files[0] if len(files) == 1 else files)
    sites = reading.read(files[0]) if paths is None else paths
    if predictor and (paths is not None or pooling.predictors):
        raise ValueError("--predictor names a column of the estimates; --predictors is a file")
    options: dict[str, Any] = {**pooling.options(reading), **sampler.options, "by": by}
    if predictor:
        options["predictors"] = names_listed(predictor, sites)
    pooled = lagwise.pool(sites, estimate=estimate, variance=variance, se=se, **options)
    present(pooled, effects, folder.out)
    if folder.out:
        note(f"Wrote {folder.out / REPORT}, with the tables and the fit beside it.")
    exit_unless_converged(pooled)
