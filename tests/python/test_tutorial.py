"""Runs the tutorial's code, and checks the figures in its text."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lagwise.cli import build_app

TEXT = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL))


def test_the_tutorial_leads_from_a_csv_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks("python"), names)
    fit = names["fit"]
    assert (fit.rows.used, fit.rows.total) == (190, 203)
    assert fit.curve().loc[0, "mean"] == pytest.approx(-0.16, abs=0.02)
    assert fit.total()["mean"].item() == pytest.approx(-0.38, abs=0.02)

    for line in blocks("sh").replace("\\\n", "").splitlines():
        result = CliRunner().invoke(build_app(), shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert Path("results/report.html").read_bytes() == Path("report.html").read_bytes()
