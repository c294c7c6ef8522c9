"""`lagwise fit`."""

from typing import Annotated

from lagwise.cli.console import exit_unless_converged, show, show_csv
from lagwise.cli.model import Formula, Model
from lagwise.cli.options import Reading, Sampler, TableFile, option


def command(
    file: TableFile,
    formula: Formula,
    model: Model,
    reading: Reading,
    sampler: Sampler,
    csv: Annotated[bool, option("Output", "Print only the curve, as CSV.", "--csv")] = False,
) -> None:
    """Fit a distributed lag model to a table."""
    fit = model.fit(formula, reading.read(file), sampler)
    if csv:
        show_csv(fit.curve())
    else:
        show(fit)
    exit_unless_converged(fit)
