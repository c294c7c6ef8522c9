"""No accident loses results or mixes two runs', and workers get only what the model reads."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from commands import run
from lagwise.base.atomic import replacing
from lagwise.cli import build_app
from lagwise.sites import collection, folder
from many_sites import simulate_sites
from saved import kinds
from test_saved_files import assert_same_answers, kept_answers

FORMULA = "y ~ dl(x, 3)"
QUICK = {"chains": 1, "warmup": 20, "draws": 20, "check": False, "seed": 1, "threads": 1}
SETTINGS = {"by": "site", "time": "day", **QUICK}
OPTIONS = ["--time", "day", "--chains", "1", "--warmup", "20", "--draws", "20", "--no-check"]
OPTIONS += ["--seed", "1", "--threads", "1", "--out", "out"]
BY = ["--by", "site"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(lw.__file__).parents[1]))
    table = simulate_sites(np.tile([1, 0.5, 0.2, 0], (3, 1)), 80, 1)
    table.to_csv("data.csv", index=False)
    return lw.read_table("data.csv")


def fit_many(table, formula=FORMULA, **options):
    return lw.fit_many(formula, table, **{"out": "out", **SETTINGS, **options})


def command(formula, *options):
    arguments = ["fit", "data.csv", formula, *OPTIONS, *options]
    return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)


def contents(root="out"):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def test_the_command_keeps_another_models_results(table):
    assert command(FORMULA, *BY).exit_code == 0
    before = contents()
    Path("sizes.csv").write_text("site,size\ns000,1\n")
    for formula, options, cause in [
        ("y ~ dl(x, 2)", BY, "formula was 'y ~ dl(x, 3)'"),
        (FORMULA, [*BY, "--subset", "day > 9"], "--overwrite"),
        (FORMULA, ["--group", "site"], "run of many sites"),
        ("y ~ dl(x, 500)", [*BY, "--overwrite"], "no site could be fitted"),
        (FORMULA, [*BY, "--predictors", "sizes.csv"], "predictors have no row"),
    ]:
        result = command(formula, *options)
        assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
        assert before.items() <= contents().items()

    Path("out/sites/notes.nc").touch()
    sites = fit_many(table[:80], "y ~ dl(x, 2)", overwrite=True)
    assert sites["s000"].terms[0].max_lag == 2
    left = {path.name.partition("-")[0] for path in contents()}
    assert left == {"run.json", ".lock", "notes.nc", "s000"}
    assert fit_many(table, "y ~ dl(x, 2)").reused == ["s000"]
    assert len(fit_many(table, "y~dl(x,2)")) == 3


def test_a_run_does_not_mix_into_a_single_fits_folder():
    assert command(FORMULA, "--group", "site").exit_code == 0
    before = contents()
    assert command(FORMULA, *BY, "--no-pool").exit_code == 2
    assert contents() == before
    assert command(FORMULA, *BY, "--no-pool", "--overwrite").exit_code == 0
    assert sorted(os.listdir("out")) == ["sites", "sites.csv"]


def test_a_run_that_was_not_pooled_says_how_to_pool_it(table):
    sites = fit_many(table)
    assert "have no pooled fit" in run("report", "out", "--out", "page", status=2).stderr
    Path("out/pooled").mkdir()
    sites.pool(chains=1, warmup=20, draws=20, check=False).save("out/pooled/fit.nc")
    run("report", "out", "--out", "page")


def test_the_model_includes_the_values_that_it_reads(table):
    def run(settings, **options):
        return lw.fit_many("y ~ dl(x, settings['lag'])", table, out="out", **SETTINGS | options)

    run({"lag": 3})
    assert len(run({"lag": np.int64(3), "other": 1}).reused) == 3
    for settings, options in [({"lag": 2}, {}), ({"lag": 3}, {"ar": 0})]:
        with pytest.raises(lw.DataError, match=r"another model.*overwrite=True"):
            run(settings, **options)


def test_a_record_that_lacks_a_newer_setting_has_its_default(table):
    fit_many(table)
    record = json.loads((path := Path("out/sites/run.json")).read_text())
    del record["model"]["family"]
    path.write_text(json.dumps(record))
    with pytest.raises(lw.DataError, match="family was 'gaussian'"):
        fit_many(table, family="student")
    assert len(fit_many(table).reused) == 3


def test_a_failed_run_claims_nothing_and_loses_nothing(table):
    with pytest.raises(lw.DataError, match="no site"):
        fit_many(table, "y ~ dl(x, 500)")
    Path("out/sites.csv").write_text("site,size\n")
    fit_many(table)
    before = contents()
    with pytest.raises(lw.DataError, match="no site"):
        fit_many(table.assign(x=1.0), seed=2)
    assert contents() == before
    fit_many(table, "y ~ x", overwrite=True)
    assert Path("out/sites.csv").read_text() == "site,size\n"


def test_an_interrupted_overwrite_keeps_the_old_results_and_resumes(table, monkeypatch):
    def interrupted(self, site, *rest, write=folder.Folder.write):
        if site == "s002":
            raise KeyboardInterrupt
        write(self, site, *rest)

    fit_many(table)
    with monkeypatch.context() as patch:
        patch.setattr(folder.Folder, "write", interrupted)
        with pytest.raises(KeyboardInterrupt):
            fit_many(table, "y ~ x", overwrite=True)
    assert len(fit_many(table).reused) == 3
    sites = fit_many(table, "y ~ x", overwrite=True)
    assert sites.reused == ["s000", "s001"]
    assert not any(fit.terms for fit in sites.values())


def test_a_folder_of_the_first_release_knows_its_model():
    shutil.copytree((kept := kinds.FOLDER / "format_1") / "run", "out")
    before, formula = contents(), kinds.POOLED["pooled"]
    for other, options in [(FORMULA, {}), (formula, {"ar": 0})]:
        with pytest.raises(lw.DataError, match="another model"):
            kinds.fit_sites(other, out="out", **options)
    assert before.items() <= contents().items()
    sites, fresh = kinds.fit_sites(formula, out="out"), kinds.fit_sites(formula)
    for site, expected in kept_answers(kept)["run"].items():
        found = kinds.answers("site", sites[site])
        assert_same_answers(found, kinds.answers("site", fresh[site]))
        # Other processors give other draws, so the kept effect is matched within its interval.
        mean, _, lower, upper = expected["total x values"]
        assert abs(found["total x values"][0] - mean) < (upper - lower) / 2


def test_a_second_run_is_refused_until_the_first_has_pooled(table, monkeypatch):
    def pool(*arguments, real=collection.pool):
        with pytest.raises(lw.DataError, match="another run is writing to out"):
            fit_many(table.assign(y=-table["y"]), overwrite=True)
        return real(*arguments)

    monkeypatch.setattr(collection, "pool", pool)
    assert command(FORMULA, *BY, "--csv").exit_code == 0
    assert lw.load("out/pooled/fit.nc").total()["mean"].item() > 1


def test_a_kill_frees_the_lock_and_the_next_run_removes_its_scratch_files(table):
    program = f"""
import os, sys, lagwise as lw
def hang(descriptor, sync=os.fsync):
    if os.path.exists("out/sites/run.json"):
        print(flush=True), sys.stdin.read()
os.fsync = hang
lw.fit_many({FORMULA!r}, "data.csv", out="out", **{SETTINGS})
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as first:
        try:
            first.stdout.readline()
            assert (parts := set(Path("out/sites").glob(".lagwise-*.part")))
            with pytest.raises(lw.DataError, match="another run"):
                fit_many(table)
            lw.fit_zip([0, 1, 2], **QUICK).save("out/sites/other.nc")
        finally:
            first.kill()
    assert all(part.exists() for part in parts)
    assert len(fit_many(table)) == 3
    assert not list(Path("out").rglob(".lagwise-*"))


def test_a_save_removes_abandoned_files_only():
    Path(".lagwise-0.part").touch()
    Path(".lagwise-1.lock").touch()
    os.utime(".lagwise-1.lock", (0, 0))
    with replacing("notes.txt") as scratch:
        scratch.write_text("mine")
        lw.fit_zip([0, 1, 2], **QUICK).save("fit.nc")
    assert sorted(os.listdir()) == ["data.csv", "fit.nc", "notes.txt"]
    assert Path("notes.txt").read_text() == "mine"


def test_a_site_is_fitted_again_unless_both_its_files_are_as_written(table):
    first, other = fit_many(table, ar=0), fit_many(table.assign(y=-table["y"]), ar=0, out="other")
    assert other.path("s000").stat().st_size == first.path("s000").stat().st_size
    shutil.copy(other.path("s000"), first.path("s000"))
    with pytest.raises(lw.DataError, match="replaced"):
        first["s000"]
    for path in (first.path("s001"), first.path("s002").with_suffix(".summary.nc")):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    again = fit_many(table, ar=0)
    assert again.reused == []
    assert all(fit.total()["mean"].item() > 1 for fit in again.values())


@contextmanager
def full_disk(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("options", [["--group", "site"], [*BY, "--threads", "2"]])
def test_a_full_disk_is_one_line(options):
    arguments = ["-m", "lagwise", "fit", "data.csv", FORMULA, *OPTIONS, "--no-progress", *options]
    with full_disk(10_000):
        result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert line.endswith(".nc: File too large")
    assert {path.name for path in contents()} <= {"run.json", ".lock"}


def test_a_full_disk_leaves_any_earlier_file_whole(table):
    from lagwise.files.writing import write_csv, write_png

    fit, path = lw.fit(FORMULA, table, **QUICK), Path("kept")
    path.write_text("before")
    figure = fit.plot()
    writers = (
        fit.save,
        fit.report,
        lambda p: write_csv(table, p),
        lambda p: write_png(figure, p, 99),
    )
    for write in writers:
        with pytest.raises(OSError, match="too large: 'kept'"), full_disk(1000):
            write(path)
    assert path.read_text() == "before"
    assert sorted(os.listdir()) == ["data.csv", "kept"]


class Recording(ThreadPoolExecutor):
    sent = b""

    def submit(self, *work):
        self.sent += pickle.dumps(work)
        return super().submit(*work)


@pytest.mark.parametrize("is_folder", [False, True])
def test_workers_get_only_what_the_model_reads(table, is_folder):
    table = table.assign(patient="PRIVATE", **{"pm2.5": table["x"] ** 2, "w": 2.0, "z": table["x"]})
    table.to_parquet("data", partition_cols=["site"])
    df = x = day = clip = adaptive = ns = site = pd.Series(["PRIVATE"])  # noqa: F841
    settings = {"lags": [1, 3], "password": "PRIVATE"}  # noqa: F841
    limits, first = SimpleNamespace(top=2, token="PRIVATE"), 9  # noqa: F841
    formula = """y ~ dl('z', settings['lags'][1], prior='adaptive') + ns(day, df=4)
        + pm2.5 + I(x.clip(0, limits.top))"""
    options = {"weights": "w", "subset": "day > first", "time": "day", **QUICK}
    with Recording(1) as executor:
        source = "data" if is_folder else table
        fit = lw.fit_many(formula, source, by="site", executor=executor, **options)["s000"]
    assert b"PRIVATE" not in executor.sent
    alone = lw.fit(formula, table[:80], **options | {"seed": fit.sampling.seed})
    assert alone.posterior.equals(fit.posterior)


def test_a_misspelt_column_still_gets_its_hint(table):
    with pytest.raises(lw.DataError, match="did you mean 'ozone'"):
        fit_many(table.assign(ozone=1), "y ~ dl(ozon, 3)")


def test_curves_from_a_pooled_fit_do_not_claim_its_smoothness(table):
    sizes = pd.DataFrame({"site": ["s000", "s001", "s002"], "size": [1, 2, 4]})
    pooled = fit_many(table, out=None).pool(sizes, **QUICK)
    assert 0 < pooled.effective_dimension() < 5
    for curves in (pooled.site("s000"), pooled.new_site(), pooled.modifier("size")):
        for question in (curves.effective_dimension, curves.plot_smoothness):
            with pytest.raises(ValueError, match="no smoothness of their own"):
                question()
        names = list(curves.to_arviz()["smoothness"].data_vars)
        assert names
        assert all(name.startswith("pooled_") for name in names)
        assert curves.diagnostics().table.index.str.startswith("pooled_x").any()
