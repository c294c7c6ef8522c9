"""`lagwise zip`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from lagwise.cli.console import exit_unless_converged, note, show, show_csv
from lagwise.cli.model import Extremes
from lagwise.cli.options import FileOptions, Sampler, option
from lagwise.cli.results import ResultFolder

_HELP = "Counts separated by spaces or lines, or a table with a column of them."


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=_HELP)],
    reading: FileOptions,
    sampler: Sampler,
    folder: ResultFolder,
    column: Annotated[
        str | None, option("Model", "The column of counts, if there are several.", metavar="NAME")
    ] = None,
    theta_prior: Annotated[
        tuple[float, float], option("Model", "The shapes of theta's beta prior.", metavar="A B")
    ] = (1, 1),
    lambda_prior: Annotated[
        tuple[float, float], option("Model", "Lambda's gamma prior.", metavar="SHAPE RATE")
    ] = (0.01, 0.01),
    extremes: Extremes = "refuse",
    proposal_variance: Annotated[
        float | None, option("Sampling", "For metropolis; by default it is tuned.", metavar="V")
    ] = None,
    initial: Annotated[
        list[str] | None,
        option("Sampling", "Where a chain starts; give one for each.", metavar="THETA,LAMBDA"),
    ] = None,
    csv: Annotated[bool, option("Output", "Print only the summary, as CSV.", "--csv")] = False,
) -> None:
    """Fit the zero-inflated Poisson model to counts. Samplers: exact, metropolis, gibbs."""
    from lagwise.api.plain_zip import fit_zip

    starts = [start.split(",") for start in initial] if initial else None
    if starts and len(starts) > 1 and sampler.chains == Sampler().chains:
        sampler = replace(sampler, chains=len(starts))
    folder.claim()
    counts = _read_counts(file, column, reading)
    if reading.missing_code and (missing := counts.isna().sum()):
        note(f"Left out as missing: {missing:,} of {len(counts):,} counts.")
        counts = counts.dropna()
    fit = fit_zip(
        counts,
        theta_prior=theta_prior,
        lambda_prior=lambda_prior,
        proposal_variance=proposal_variance,
        initial=starts,
        extremes=extremes,
        **sampler.options,
    )
    if csv:
        show_csv(fit.summary())
    else:
        show(fit)
    folder.write(fit)
    exit_unless_converged(fit)


def _read_counts(file: Path, column: str | None, reading: FileOptions) -> Any:
    from lagwise.files.counts import read_bare_counts
    from lagwise.tables.table import Table

    if column is None and reading.header is None:
        counts = read_bare_counts(file, reading.encoding, reading.missing_code)
        if counts is not None:
            return counts
    frame = reading.read(file)
    if frame.shape[1] > 1:
        frame = frame.dropna(how="all")  # counts have no steps for an empty row to be
    table = Table(frame)
    if column is None and frame.shape[1] != 1:
        raise ValueError(
            f"choose the counts with --column: {file} has {', '.join(table.names[:30])}"
        )
    return table.column(column or table.names[0]).set_axis(frame.index)
