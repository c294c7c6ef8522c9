"""Results go to standard output; notes, warnings and errors to standard error."""

import re
import textwrap
import warnings
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import typer

from lagwise.base.errors import ConvergenceWarning

if TYPE_CHECKING:
    import pandas as pd

    from lagwise.api.fit import Fit

BAD_INPUT = 2
NOT_CONVERGED = 3

_LINE_WIDTH = 80
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(result: object) -> None:
    typer.echo(_printable(result))


def show_paragraphs(paragraphs: list[str]) -> None:
    for paragraph in paragraphs:
        show(f"\n{textwrap.fill(paragraph, _LINE_WIDTH, break_on_hyphens=False)}")


def show_csv(table: "pd.DataFrame") -> None:
    from lagwise.files.writing import csv_text

    typer.echo(_printable(csv_text(table)), nl=False)


def note(message: object) -> None:
    typer.echo(_printable(message), err=True)


def exit_unless_converged(*fits: "Fit") -> None:
    """Call this last, once the results are printed and saved."""
    problems = [each for fit in fits if fit.sampling.check for each in fit.convergence_problems]
    if problems:
        note(" ".join(["lagwise: the fit did not converge.", *problems]))
        raise typer.Exit(NOT_CONVERGED)


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Bad input becomes one line and an exit status, and each warning one line."""

    @wraps(command)
    def run(**values: Any) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"lagwise: warning: {message}")
            try:
                command(**values)
            except BrokenPipeError:
                raise
            except (ValueError, OSError, MemoryError) as error:
                note(f"lagwise: error: {' '.join(_explain(error).splitlines())}")
                raise typer.Exit(BAD_INPUT) from error

    return run


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "there is not enough memory"


def _printable(text: object) -> str:
    """A name from the user's file must not reach the terminal as a control sequence."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))
