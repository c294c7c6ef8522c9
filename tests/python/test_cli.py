"""The command line, run in this process except where the process itself is the point."""

import io
import os
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from commands import run
from designs import daily
from lagwise.cli import build_app
from lagwise.cli.model import Model
from lagwise.formula.specification import Specification

FORMULA = "y ~ dl(x, 3)"
FIT = ["fit", "data.csv", FORMULA, "--time", "date", "--seed", "1"]
QUICK = ["--draws", "50", "--chains", "1", "--no-check"]


def refusal(*arguments):
    result = run(*arguments, status=2)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def printed_table(result):
    return pd.read_csv(io.StringIO(result.stdout), index_col=0)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)
    x, z, noise = random.normal(size=(3, 150))
    y = np.convolve(x, [1, 0.5])[:150] + 0.5 * noise
    table = pd.DataFrame({"date": pd.date_range("2020", periods=150), "x": x, "z": z, "y": y})
    table.to_csv("data.csv", index=False)
    return table


@pytest.fixture(scope="module")
def python():
    def python(*arguments):
        path = os.pathsep.join([str(Path(lw.__file__).parents[1]), *sys.path])
        environment = os.environ | {"PYTHONPATH": path}
        return subprocess.run(
            [sys.executable, *arguments],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )

    return python


def test_help_imports_no_heavy_library(python):
    result = python("-X", "importtime", "-m", "lagwise", "fit", "--help")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "matplotlib"}
    assert "dl(x, 40)" in result.stdout


def test_every_setting_of_a_model_is_an_option():
    assert {each.name for each in fields(Specification)} - {
        each.name for each in fields(Model)
    } == {"formula"}


def test_demo_finds_okuns_law_and_keeps_an_earlier_plot():
    Path("lagwise-demo.png").write_text("mine")
    text = " ".join(run("demo").stdout.split())
    assert "time step: quarter" in text
    assert "provisional" not in text
    assert "clearly negative at lags 0 to" in text
    assert Path("lagwise-demo.png").read_text() == "mine"
    assert Path("lagwise-demo-2.png").read_bytes().startswith(b"\x89PNG")


def test_csv_is_the_curve_that_python_gives(table):
    result = run(*FIT, *QUICK, "--csv", "--per", "10", "--ar", "0", "--subset", "z > -1")
    options = {"draws": 50, "chains": 1, "check": False, "seed": 1}
    fit = lw.fit(FORMULA, table, time="date", ar=0, subset=table["z"] > -1, **options)
    pd.testing.assert_frame_equal(printed_table(result), fit.curve(per=10))
    assert "rows used" in result.stderr


def test_csv_names_each_of_several_terms():
    result = run("fit", "data.csv", "y ~ dl(x, 1) + dl(z, 2)", *QUICK, "--csv")
    assert printed_table(result).index.tolist() == ["x", "x", "z", "z", "z"]


def test_a_european_file_gives_the_same_fit(table):
    clean = run(*FIT, *QUICK, "--csv").stdout
    body = table[::-1].to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    Path("data.csv").write_text("Messwerte;;;\n\n" + body, "utf-16")
    assert run(*FIT, *QUICK, "--csv").stdout == clean


def test_ambiguous_dates_are_settled_by_the_option_named(table):
    table["date"] = pd.date_range("2000", periods=150, freq="MS").strftime("%d/%m/%Y")
    table.to_csv("data.csv", index=False)
    assert "--date-format" in refusal(*FIT)
    assert "time step: month" in run(*FIT, *QUICK, "--date-format", "dmy").stdout


def test_an_error_points_at_the_files_line(table):
    table["x"] = table["x"].astype(object)
    table.loc[10, "x"] = "<5"
    Path("data.csv").write_text("A title\n\n" + table.to_csv(index=False))
    assert "'x' is '<5' in line 14" in refusal(*FIT)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "absent.csv", FORMULA], "absent.csv: No such file"),
        (["fit", ".", FORMULA], "directory"),
        (["fit", "data.csv", "y ~ dl(table, 3)"], "no column 'table'"),
        (["fit", "data.csv", "y ~ dl(x"], "formula"),
        (["fit", "data.csv", "y ~ x", "--csv"], "no dl()"),
        ([*FIT, "--family", "cauchy"], "family"),
        ([*FIT, "--level", "95"], "level"),
        ([*FIT, "--per", "nan"], "per"),
        ([*FIT, "--draws", "0"], "draws"),
        ([*FIT, "--encoding", "klingon"], "klingon"),
        ([*FIT, "--out", "data.csv"], "not a folder"),
        (["report", "data.csv"], "data.csv"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause):
    assert cause in refusal(*arguments)


def test_a_fit_that_did_not_converge_has_its_own_status():
    result = run(*FIT, "--draws", "10", "--csv", status=3)
    assert len(printed_table(result)) == 4
    assert "did not converge" in result.stderr


def test_names_reach_the_terminal_as_text(table):
    name = "[bold]x\x1b[2J"
    table.rename(columns={"x": name}).to_csv("data.csv", index=False)
    text = run("fit", "data.csv", f"y ~ dl(`{name}`, 2)", *QUICK).stdout
    assert r"[bold]x\x1b[2J" in text
    assert "\x1b" not in text


def test_out_is_written_once_unless_asked(monkeypatch):
    first = run(*FIT, "--out", "new/results", "--csv").stdout
    folder = Path("new/results")
    written = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert set(written) == {
        "report.html",
        "curve.csv",
        "cumulative.csv",
        "critical_windows.csv",
        "summary.csv",
        "fit.nc",
    }
    assert (
        written["curve.csv"].decode() == first == run("report", f"{folder}/fit.nc", "--csv").stdout
    )

    with monkeypatch.context() as patch:
        patch.setattr(Model, "fit", lambda *_: pytest.fail("the fit was started"))
        assert "--overwrite" in refusal(*FIT, "--out", str(folder))
    assert written == {path.name: path.read_bytes() for path in folder.iterdir()}

    run("fit", "data.csv", "y ~ x", *QUICK, "--out", str(folder), "--overwrite")
    assert {path.name for path in folder.iterdir()} == {"report.html", "summary.csv", "fit.nc"}
    assert not lw.load(folder / "fit.nc").terms


def test_a_saved_fit_answers_predicts_and_contrasts(table):
    fit = lw.fit(FORMULA, table, time="date", seed=1)
    fit.save("fit.nc")
    text = run("report", "fit.nc", "--window", "1", "2", "--per", "100").stdout
    assert (
        f"Effect over lags 1 to 2: {fit.total(per=100, lags=(1, 2))['mean'].item():.0f} (" in text
    )
    assert "Lag of the peak: 0.0 (95% interval 0 to 0)" in text

    predicted = printed_table(run("predict", "fit.nc", "data.csv"))
    assert predicted.loc[2, "date"] == "2020-01-01"
    np.testing.assert_allclose(predicted[["mean", "lower", "upper"]], fit.predict(table))

    Path("more.csv").write_text("A title\n" + table.assign(x=table["x"] + 1).to_csv(index=False))
    change = printed_table(run("predict", "fit.nc", "more.csv", "--baseline", "data.csv"))
    np.testing.assert_allclose(change["mean"][3:], fit.total()["mean"].item())


def test_compare_prefers_the_exposure_that_matters(table):
    for name in "zx":
        lw.fit(f"y ~ dl({name}, 3)", table, seed=1).save(f"{name}.nc")
    assert printed_table(run("compare", "z.nc", "x.nc", "--csv")).index.tolist() == ["x.nc", "z.nc"]


def test_trials_and_strata_reach_the_model(table):
    arguments = Model(trials="20", strata=["x,z", "date"]).specification(FORMULA, table)
    assert (arguments.trials, arguments.strata) == (20, ("x", "z", "date"))
    assert Model(trials="z").specification(FORMULA, table).trials == "z"


def test_a_non_linear_term_gives_its_response_or_its_curve_at_an_exposure():
    formula = "y ~ dl(x, 2, shape='spline')"
    response = printed_table(
        run("fit", "data.csv", formula, *QUICK, "--reference", "0", "--csv", "--out", "out")
    )
    fit = lw.load("out/fit.nc")
    np.testing.assert_allclose(response["mean"], fit.response(reference=0)["mean"])
    assert response.equals(pd.read_csv("out/response.csv", index_col=0))
    curve = printed_table(run("report", "out/fit.nc", "--at", "90%", "--reference", "0", "--csv"))
    np.testing.assert_allclose(curve["upper"], fit.curve(at="90%", reference=0)["upper"])
    assert "'hot'" in refusal("fit", "data.csv", formula, "--at", "hot")
    assert "shape=" in refusal(*FIT, "--at", "1")


def test_a_single_fits_results_are_replaced_together_by_one_run(tmp_path, monkeypatch):
    daily().to_csv(file := tmp_path / "table.csv", index=False)
    out = tmp_path / "out"

    def run(formula):
        options = ["--draws", "50", "--no-check", "--out", str(out), "--overwrite"]
        return CliRunner().invoke(build_app(), ["fit", str(file), formula, *options])

    def fail(*_, **__):
        assert "another run is writing" in run("x ~ dl(y, 1)").stderr
        raise OSError("No space left on device")

    assert run("y ~ dl(x, 3)").exit_code == 0
    before = {path: path.read_bytes() for path in out.iterdir()}
    monkeypatch.setattr("lagwise.report.page.write_report", fail)
    assert "No space left" in run("y ~ dl(z, 2)").stderr
    assert {path: path.read_bytes() for path in out.iterdir()} == before
