"""Runs the command line in this process."""

from typer.testing import CliRunner

from lagwise.cli import build_app


def run(*arguments, status=0):
    result = CliRunner().invoke(build_app(), [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
