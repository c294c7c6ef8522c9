"""Fitting many sites: inputs, executors, failures and resuming."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from lagwise.cli import build_app
from many_sites import simulate_sites

FORMULA = "y ~ dl(x, 3)"
QUICK = {"chains": 1, "warmup": 20, "draws": 20, "check": False, "progress": False}
COMMAND = ["--by", "site", "--time", "day", "--chains", "1", "--warmup", "20", "--draws", "20"]
COMMAND += ["--no-check", "--seed", "1"]


def sites_table(count):
    return simulate_sites(np.tile([1, 0.5, 0.2, 0], (count, 1)), 80, 1)


@pytest.fixture
def table():
    return sites_table(4)


def fit_many(table, formula=FORMULA, **options):
    settings = {"by": "site", "time": "day", "seed": 1, "threads": 1, **QUICK}
    return lw.fit_many(formula, table, **settings | options)


def assert_same_draws(sites, expected):
    assert len(sites) > 0
    for name, fit in sites.items():
        assert fit.posterior.equals(expected[name].posterior), name


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def importable(monkeypatch):
    """Lets new processes import this lagwise."""
    paths = [str(Path(lw.__file__).parents[1]), *sys.path]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))


def test_a_sites_draws_depend_only_on_the_seed_its_name_and_its_rows(table):
    sites = fit_many(table)
    assert list(sites) == ["s000", "s001", "s002", "s003"]
    others = table[table["site"] != "s000"].sample(frac=1, random_state=1)
    with ThreadPoolExecutor(3) as executor:
        assert_same_draws(fit_many(others, executor=executor), sites)
    rows, seed = table[table["site"] == "s002"], sites["s002"].sampling.seed
    alone = lw.fit(FORMULA, rows, time="day", seed=seed, **QUICK)
    assert alone.posterior.equals(sites["s002"].posterior)
    assert (
        len({fit.sampling.seed for fit in (*sites.values(), *fit_many(rows, seed=2).values())}) == 5
    )


def test_files_folders_and_partitions_give_the_same_fits(table, tmp_path):
    table["site"] = table["site"].replace({"s000": "São Paulo", "s001": "a=b"})
    table["half"] = table["day"] // 40
    table[["x", "y"]] = table[["x", "y"]].round(4)
    sites = fit_many(table)
    table.to_csv(tmp_path / "all.csv", index=False)
    table.to_parquet(tmp_path / "by_site", partition_cols=["half", "site"])
    table.to_parquet(tmp_path / "by_half", partition_cols=["half"])
    (folder := tmp_path / "files").mkdir()
    for name in ("_SUCCESS", ".hidden.csv", "~$lock.xlsx", "notes.pdf"):
        (folder / name).touch()
    for name, rows in table.groupby("site"):
        rows.drop(columns="site").to_csv(folder / f"{name}.csv", index=False)
    for source in ("all.csv", "by_site", "by_half", "files"):
        found = fit_many(tmp_path / source)
        assert list(found) == list(sites)
        assert_same_draws(found, sites)


def test_a_file_with_several_sites_is_not_taken_for_one(table, tmp_path):
    table.to_csv(tmp_path / "all.csv", index=False)
    with pytest.raises(lw.DataError, match="4 values of 'site'"):
        fit_many(tmp_path)


def test_numbers_as_names_and_a_subset_as_booleans(table):
    table["site"] = table["site"].str[1:].astype(float)
    sites = fit_many(table, subset=(table["day"] < 50 + table["site"]).to_numpy())
    assert list(sites) == [0, 1, 2, 3]
    assert sites[2] is sites["2"]
    assert [fit.rows.used for fit in sites.values()] == [47, 48, 49, 50]


def test_a_failed_site_is_listed_and_the_rest_go_on(table):
    table.loc[table["site"] == "s001", "x"] = 1.0
    with pytest.warns(UserWarning, match="Not fitted: 's001'"):
        sites = fit_many(table)
    assert list(sites) == ["s000", "s002", "s003"]
    assert "is constant" in sites.failures["s001"]
    assert "s001" not in sites
    with pytest.raises(KeyError, match="is constant"):
        sites["s001"]
    assert "'s001'" in " ".join(sites.pool(**QUICK).remarks)


def test_sites_that_did_not_converge_give_one_warning(table):
    with pytest.warns(lw.ConvergenceWarning) as caught:
        sites = fit_many(table, check=True)
    assert len(caught) == 1
    assert sites.problems["s000"] == sites["s000"].convergence_problems


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"by": "city"}, "city"),
        ({"formula": "y ~ dl(z, 3)"}, "no site could be fitted.*z"),
        ({"family": "normal"}, "^family must be"),
        ({"executor": 4}, "executor="),
    ],
)
def test_bad_settings_are_refused(table, change, message):
    with pytest.raises(ValueError, match=message):
        fit_many(table, **change)


def test_a_row_with_no_site_is_refused(table):
    table.loc[7, "site"] = None
    with pytest.raises(lw.DataError, match=r"7.*name of its site"):
        fit_many(table)


def test_a_rerun_fits_only_what_is_missing_or_changed(table, tmp_path):
    first = fit_many(table, out=tmp_path, seed=None)
    assert_same_draws(first, fit_many(table, seed=first.seed))
    assert fit_many(table.assign(unused=1), out=tmp_path, seed=None).reused == list(first)

    table.loc[table["site"] == "s001", "y"] += 1e-9
    first.path("s002").unlink()
    first.path("s003").write_bytes(first.path("s003").read_bytes()[:1000])
    second = fit_many(table, out=tmp_path, seed=None)
    assert second.reused == ["s000"]
    assert lw.load(second.path("s003")).posterior.equals(first["s003"].posterior)
    with pytest.raises(lw.DataError, match="another run has replaced"):
        first["s001"]


def test_any_change_to_the_model_fits_again(table, tmp_path):
    def reused(formula="y ~ dl(x, last)", last=3, **options):
        settings = {"by": "site", "seed": 1, "out": tmp_path, **QUICK} | options
        return lw.fit_many(formula, table[:80], **settings).reused

    for change in ({"last": 2}, {"ar": 2}, {"seed": 2}, {"draws": 21}, {"subset": "day > 9"}):
        assert not reused(overwrite=True)
        assert not reused(overwrite=True, **change)
    assert reused(subset="day > 9", threads=2)


def test_any_name_gets_its_own_file_inside_the_folder(table, tmp_path):
    names = {"s000": "../up", "s001": "Leeds", "s002": "LEEDS", "s003": "東京" * 200}
    sites = fit_many(table.replace({"site": names}), out=tmp_path)
    assert len({sites.path(name).name.lower() for name in names.values()}) == 4
    assert {sites.path(name).parent for name in sites} == {tmp_path / "sites"}


def test_progress_reaches_a_log(table, capsys):
    fit_many(table, progress=True)
    assert "4 of 4 sites done, 0 failed" in capsys.readouterr().err


def test_a_site_that_kills_its_worker_costs_no_other(table, importable):
    driver = os.getpid()

    def fatal(values):
        if values.max() > 100 and os.getpid() != driver:
            os._exit(1)
        return values

    expected = fit_many(table)
    table.loc[table["site"] == "s001", "x"] += 1000
    with pytest.warns(UserWarning, match="s001"):
        sites = lw.fit_many(
            "y ~ dl(fatal(x), 3, name='x')",
            table,
            by="site",
            time="day",
            seed=1,
            threads=2,
            **QUICK,
        )
    assert list(sites) == ["s000", "s002", "s003"]
    assert "killed" in sites.failures["s001"]
    assert_same_draws(sites, expected)


def test_a_killed_run_resumes_with_nothing_lost_or_fitted_twice(tmp_path, importable):
    (table := sites_table(16)).to_parquet(data := tmp_path / "data.parquet")
    command = ["fit", str(data), FORMULA, *COMMAND, "--threads", "2", "--out", str(tmp_path)]
    run = subprocess.Popen([sys.executable, "-m", "lagwise", *command], start_new_session=True)
    try:
        wait_for(lambda: len([*tmp_path.glob("sites/*.summary.nc")]) >= 3 or run.poll() is not None)
    finally:
        os.killpg(run.pid, signal.SIGKILL)
    assert run.wait() == -signal.SIGKILL
    time.sleep(0.2)  # for the workers to die
    done = [*tmp_path.glob("sites/*.summary.nc")]
    fits = [path.with_name(path.name.replace(".summary", "")) for path in done]
    written = [path.stat().st_mtime_ns for path in fits]

    sites = fit_many(data, out=tmp_path)
    assert 3 <= len(sites.reused) == len(done) < len(sites) == 16
    assert [path.stat().st_mtime_ns for path in fits] == written
    assert_same_draws(sites, fit_many(table))


def test_dask_gives_the_same_draws_and_survives_the_loss_of_a_worker(tmp_path, importable):
    from distributed import Client

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", address_file]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    processes, address_file, table = [], tmp_path / "scheduler.json", sites_table(10)
    table.to_parquet(data := tmp_path / "data", partition_cols=["site"])
    expected, busy, release = fit_many(table), tmp_path / "busy", tmp_path / "release"

    def held(values):
        """Keeps one worker in the middle of a site until it is killed."""
        if os.getpid() == victim:
            busy.touch()
            while not release.exists():
                time.sleep(0.01)
        return values

    def run():
        formula = "y ~ dl(held(x), 3, name='x')"
        assert held
        return lw.fit_many(formula, data, by="site", time="day", seed=1, executor=client, **QUICK)

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path)
        victim = processes[1].pid
        wait_for(address_file.exists)
        with Client(scheduler_file=str(address_file)) as client, ThreadPoolExecutor(1) as driver:
            client.wait_for_workers(2, timeout=180)
            running = driver.submit(run)
            wait_for(lambda: busy.exists() or running.done())
            assert not running.done()
            processes[1].kill()
            sites = running.result(180)
            assert list(sites) == list(expected)
            assert_same_draws(sites, expected)

            options = ["--scheduler", client.scheduler.address, "--no-pool", "--out", str(tmp_path)]
            result = CliRunner().invoke(
                build_app(), ["fit", str(data), FORMULA, *COMMAND, *options]
            )
            assert result.exit_code == 0, result.output
            assert len(resumed := fit_many(data, out=tmp_path)) == len(resumed.reused) == 10
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_command_fits_pools_and_resumes(table, tmp_path, monkeypatch):
    def run(*options):
        command = ["fit", "data.csv", FORMULA, *COMMAND, "--threads", "1", "--out", "out", *options]
        return CliRunner().invoke(build_app(), command, catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    table["site"] = table["site"].replace({"s000": "=1+1"})
    table.loc[table["site"] == "s001", "x"] = 1.0
    table.to_csv("data.csv", index=False)
    result = run()
    assert result.exit_code == 4
    assert "Pooled over 3 sites" in result.stdout
    status = pd.read_csv("out/sites.csv", index_col="site")
    assert status["status"].value_counts().to_dict() == {"fitted": 3, "failed": 1}
    assert lw.load(Path("out", status.loc["'=1+1", "file"])).rows.used == 77
    pooled, totals = lw.load("out/pooled/fit.nc"), pd.read_csv("out/pooled/totals.csv")
    assert totals["mean"].to_numpy() == pytest.approx(pooled.totals()["mean"])
    assert "<h2>The sites</h2>" in Path("out/pooled/report.html").read_text()
    assert Path("out/pooled/forest.png").read_bytes().startswith(b"\x89PNG")

    table[table["site"] != "s001"].to_csv("data.csv", index=False)
    pd.DataFrame({"site": pooled.sites, "size": [1, 2, 4]}).to_csv("sizes.csv", index=False)
    result = run("--csv", "--predictors", "sizes.csv")
    assert result.exit_code == 0
    assert "3 by an earlier run" in result.stderr
    assert result.stdout.startswith("lag,mean,sd,lower,upper\n")
    assert "x:size" in lw.load("out/pooled/fit.nc").posterior
