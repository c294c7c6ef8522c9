"""Runs the code of each guide and of the README, and checks what their text says of the results."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import commands

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a page's Python and its lagwise commands, and gives the variables."""

    def run(page):
        exec("".join(blocks(page, "python")), names := {})
        lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
        for line in (each for each in lines if each.startswith("lagwise ")):
            commands.run(*shlex.split(line)[1:])
        return names

    monkeypatch.chdir(tmp_path)
    yield run
    pyplot.close("all")


def holds(table, truth):
    """Within three standard deviations, since a simulated table is one draw."""
    return (abs(table["mean"] - truth) < 3 * table["sd"]).all()


def test_every_guide_has_a_test():
    names = {f"test_{path.stem.replace('-', '_')}" for path in ROOT.glob("docs/guides/*.md")}
    assert names <= globals().keys()


def test_first_series(follow):
    fit = follow("docs/guides/first-series.md")["fit"]
    assert (fit.rows.used, fit.rows.total) == (190, 203)
    assert fit.curve().loc[0, "mean"] == pytest.approx(-0.16, abs=0.02)
    assert fit.total()["mean"].item() == pytest.approx(-0.37, abs=0.01)
    assert Path("results/report.html").read_bytes() == Path("report.html").read_bytes()


def test_counts(follow, capsys):
    names = follow("docs/guides/counts.md")
    assert re.search("elpd_diff +se_diff +observed_zeros +predicted_zeros", capsys.readouterr().out)
    assert holds(names["total"], 1.105)
    assert names["fit"].diagnostics().ok
    poisson, scores = names["ranking"].loc["poisson"], names["ranking"]["elpd"]
    assert abs(poisson["elpd_diff"]) > 3 * poisson["se_diff"]
    assert poisson["predicted_zeros"] < 0.9 * poisson["observed_zeros"]
    assert scores["poisson"] + 20 < scores["negbin"] > scores["zinb"] - 2


def test_temperature(follow):
    names = follow("docs/guides/temperature.md")
    assert holds(names["least"], names["days"]["tmean"].quantile(0.8))
    change = names["changing"].difference("90%", "10%", at="99%")
    assert 0.025 < change.attrs["probability"] < 0.975


def test_many_cities(follow):
    names = follow("docs/guides/many-cities.md")
    pooled, heat = names["pooled"], {"at": "99%", "reference": "80%"}
    assert holds(pooled.response(**heat), 0.2)
    assert holds(pooled.response(**heat), names["federated"].response(**heat)["mean"].item())
    moves = pooled.totals(at="1%") - pooled.totals(at="1%", alone=True)
    assert (moves["sd"] < 0).all()
    assert moves["mean"].abs().idxmax() == "Elmbay"


def test_districts(follow):
    names = follow("docs/guides/districts.md")
    assert holds(names["total"], 1.65)
    east = [int(name[-1]) for name in names["by_district"].index]
    assert np.corrcoef(east, names["by_district"]["mean"])[0, 1] > 0.3
    assert names["ahead"].eval("lower <= cases <= upper").mean() > 0.85


def test_cohorts(follow):
    names = follow("docs/guides/cohorts.md")
    ((first, last),) = names["windows"][["first", "last"]].to_numpy()
    assert 11 <= first < last <= 18
    assert holds(names["total"], 1.82)


def test_from_dlnm(follow):
    names, asked = follow("docs/guides/from-dlnm.md"), {"at": [0, 24], "reference": 17}
    assert holds(names["same"].response(**asked), names["fit"].response(**asked)["mean"])


def test_the_readme_prints_what_it_shows(capsys):
    exec(*blocks("README.md", "python"), {})
    (shown,), printed = blocks("README.md", "text"), capsys.readouterr().out
    assert re.sub(r"[\d.\s]", "", printed) == re.sub(r"[\d.\s]", "", shown)
    found, expected = (np.array(re.findall(r"\d\.\d+", each), float) for each in (printed, shown))
    assert found == pytest.approx(expected, abs=0.015)
