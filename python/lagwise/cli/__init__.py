"""The command line. No heavy library is imported until a command runs."""

import atexit
import gc
import os
from typing import Annotated

import typer

from lagwise.base.discovery import import_all
from lagwise.base.version import __version__
from lagwise.cli.console import reporting_errors
from lagwise.cli.groups import with_option_groups

_EPILOG = (
    "Exit status: 0 for success, 2 for bad input, 3 for a fit that did not converge, "
    "4 if some sites of --by failed. "
    "Start with 'lagwise demo'."
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"lagwise {__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian distributed lag models: how the effect of an exposure is spread over time."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        epilog=_EPILOG,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_program)
    for module in import_all("lagwise.cli.commands"):
        name = module.__name__.rpartition(".")[2]
        app.command(name)(reporting_errors(with_option_groups(module.command)))
    return app


def main() -> None:
    os.environ["MPLBACKEND"] = "agg"  # figures go to files, so no window system is needed
    # Collecting among the libraries' long-lived objects would take a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    build_app()(prog_name="lagwise")
