"""`lagwise report`."""

from lagwise.cli.console import exit_unless_converged
from lagwise.cli.options import FileOptions
from lagwise.cli.results import Effects, ResultFolder
from lagwise.cli.saved_sites import NEEDS_SITES, BurdenInputs, FitOrRun


def command(
    file: FitOrRun,
    effects: Effects,
    folder: ResultFolder,
    inputs: BurdenInputs,
    reading: FileOptions,
) -> None:
    """Print a saved fit's results, and with --out write its report and tables.

    A pooled fit gets a burden table too, if the sites' own fits are at hand.
    """
    folder.claim(with_fit=False)
    (fit, sites), options = inputs.load(file), inputs.options(reading)
    if options and sites is None:
        raise ValueError(f"{NEEDS_SITES}; for a single fit, use lagwise attributable")
    burdens = effects.burdens(fit, sites, is_asked=bool(options or inputs.site), **options)
    effects.show(fit, burdens)
    folder.write(fit, effects, burdens, with_fit=False)
    exit_unless_converged(fit)
