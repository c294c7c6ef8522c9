"""`lagwise report`."""

import lagwise
from lagwise.cli.console import exit_unless_converged
from lagwise.cli.options import FitFile
from lagwise.cli.results import Effects, ResultFolder


def command(file: FitFile, effects: Effects, folder: ResultFolder) -> None:
    """Print a saved fit's results, and with --out write its report and tables."""
    folder.claim(with_fit=False)
    fit = lagwise.load(file)
    effects.show(fit)
    folder.write(fit, effects, with_fit=False)
    exit_unless_converged(fit)
