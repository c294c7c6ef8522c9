"""Seeds, threads, interruption, progress, warnings and the choice of instruction set."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import lagwise as lw
from lagwise.base.native import usable_builds
from workloads import CURVES, simulate

SERIES = simulate(CURVES["decay"], 0, max_lag=10)


def fit(**options):
    return lw.fit_series(SERIES.x, SERIES.y, 10, **{"check": False, "draws": 200, **options})


def test_a_seed_gives_the_same_draws_on_any_number_of_threads():
    first, *others = (fit(seed=1, threads=threads).posterior for threads in (1, 2, 4, 9))
    assert all(other.equals(first) for other in others)
    assert len(np.unique(first["sigma"].isel(draw=-1))) == 4
    assert not np.isin(fit(seed=2).posterior["sigma"], first["sigma"]).any()


def test_a_fit_without_a_seed_can_be_repeated():
    first = fit()
    assert fit(seed=first.sampling.seed).posterior.equals(first.posterior)
    assert not fit().posterior.equals(first.posterior)


def test_fits_can_run_side_by_side():
    results = []
    callers = [threading.Thread(target=lambda: results.append(fit(seed=1))) for _ in range(3)]
    for caller in callers:
        caller.start()
    alone = fit(seed=1)
    for caller in callers:
        caller.join()
    assert [result.posterior.equals(alone.posterior) for result in results] == [True] * 3


@pytest.mark.parametrize("threads", [1, 4])
def test_ctrl_c_stops_a_fit_within_a_second(threads):
    """The timer is a Python thread, so this also shows that sampling releases the GIL."""
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        signal.raise_signal(signal.SIGINT)

    before = fit(seed=1)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, interrupt)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            lw.fit_series(SERIES.x, SERIES.y, 50, draws=200_000, threads=threads)
        assert time.monotonic() - sent[0] < 1
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)

    busy = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - busy < 0.02
    assert fit(seed=1).posterior.equals(before.posterior)


def test_a_fit_that_has_not_converged_says_so_everywhere():
    with pytest.warns(lw.ConvergenceWarning, match="draws=") as caught:
        result = fit(seed=1, draws=10, warmup=0, check=True)
    assert caught[0].filename == __file__
    assert not result.diagnostics().ok
    assert "DID NOT CONVERGE" in str(result)


@pytest.mark.parametrize(("chains", "draws"), [(1, 1), (4, 1), (1, 3), (2, 4)])
def test_too_few_draws_to_judge_do_not_count_as_converged(chains, draws):
    with pytest.warns(lw.ConvergenceWarning):
        result = fit(seed=1, chains=chains, draws=draws, check=True)
    assert not result.diagnostics().ok


@pytest.mark.filterwarnings("error")
def test_check_false_skips_the_warning_but_not_the_verdict():
    result = fit(seed=1, draws=10, warmup=0)
    assert "not checked" in str(result)
    assert not result.diagnostics().ok


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "progress", "is_long", "shown"),
    [
        (Terminal, None, True, True),
        (Terminal, None, False, False),
        (Terminal, False, True, False),
        (io.StringIO, None, True, False),
        (io.StringIO, True, False, True),
    ],
)
def test_the_progress_bar(monkeypatch, capsys, stream, progress, is_long, shown):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("lagwise.base.progress._QUIET_SECONDS", -1 if is_long else 1000)
    monkeypatch.setattr(sys, "stderr", stream())
    fit(progress=progress)
    assert ("100%" in sys.stderr.getvalue()) if shown else not sys.stderr.getvalue()
    assert not capsys.readouterr().out


def run_with_instruction_set(name):
    program = """
import json, sys
import lagwise as lw
from lagwise.base.native import core
fit = lw.fit_series(*json.load(sys.stdin), 10, seed=1, check=False)
print(json.dumps([core.built_for, fit.curve()["mean"].tolist()]))
"""
    return subprocess.run(
        [sys.executable, "-c", program],
        input=json.dumps([SERIES.x.tolist(), SERIES.y.tolist()]),
        env={**os.environ, "LAGWISE_INSTRUCTION_SET": name},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("name", ["baseline", "avx2", "avx512"])
def test_each_instruction_set_can_be_forced_and_agrees(name):
    if name not in usable_builds():
        pytest.skip(f"this processor or build has no {name}")
    result = run_with_instruction_set(name)
    assert result.returncode == 0, result.stderr
    loaded, means = json.loads(result.stdout)
    assert loaded == name
    here = fit(seed=2, draws=1000).summary().filter(like="x[", axis=0)
    assert (np.abs(means - here["mean"]) / here["sd"] * np.sqrt(here["ess_bulk"] / 2)).max() < 5


def test_an_unknown_instruction_set_is_refused():
    assert "LAGWISE_INSTRUCTION_SET is 'sse9'" in run_with_instruction_set("sse9").stderr
