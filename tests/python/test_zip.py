import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from typer.testing import CliRunner

import lagwise as lw
from lagwise.cli import build_app

SAMPLERS = ["exact", "metropolis", "gibbs"]
CLASSIC = np.repeat([0, 5, 6], [49, 886, 65])  # n = 1000, n0 = 49, S = 4820
SMALL = np.repeat([0, 1, 2, 3], [6, 6, 10, 8])  # n = 30, n0 = 6, S = 50


def assert_matches(fit, name, mean, sd, interval=(), rounding=5e-6):
    from arviz_stats.base import array_stats

    draws = fit.posterior[name].values
    comparisons = [
        (draws.mean(), mean, array_stats.mcse(draws, method="mean")),
        (draws.std(), sd, array_stats.mcse(draws, method="sd")),
    ]
    for share, end in zip((0.025, 0.975), interval, strict=False):
        error = array_stats.mcse(draws, method="quantile", prob=share)
        comparisons.append((np.quantile(draws, share), end, error))
    for found, exact, error in comparisons:
        assert error < sd / 20
        assert abs(found - exact) < 4.5 * error + rounding


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_samplers_match_the_exact_posterior(sampler):
    fit = lw.fit_zip(CLASSIC, sampler=sampler, draws=25_000, seed=1)
    assert_matches(fit, "theta", 0.04366, 0.00694, (0.03094, 0.05808))
    assert_matches(fit, "lambda", 5.03525, 0.07375, (4.89166, 5.18077))
    fit = lw.fit_zip(SMALL, sampler=sampler, draws=25_000, seed=2)
    assert_matches(fit, "theta", 0.09894, 0.07206)
    assert_matches(fit, "lambda", 1.80236, 0.2772, rounding=5e-5)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_priors_match_quadrature(sampler):
    theta, rate = np.meshgrid((np.arange(400) + 0.5) / 400, (np.arange(400) + 0.5) / 50)
    weights = stats.beta.pdf(theta, 3, 2) * stats.gamma.pdf(rate, 4, scale=1 / 3)
    counts = [0, 0, 0, 1, 4]
    for count in counts:
        weights *= theta * (count == 0) + (1 - theta) * stats.poisson.pmf(count, rate)
    priors = {"theta_prior": (3, 2), "lambda_prior": (4, 3)}
    fit = lw.fit_zip(counts, sampler=sampler, draws=10_000, seed=3, **priors)
    for name, grid in (("theta", theta), ("lambda", rate)):
        mean = np.average(grid, weights=weights)
        assert_matches(fit, name, mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights)))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_default_fits_pass_and_repeat(sampler):
    fits = [lw.fit_zip(SMALL, sampler=sampler, seed=seed, check=False) for seed in range(40)]
    assert sum(fit.diagnostics().converged for fit in fits) >= 38
    one, four = (lw.fit_zip(CLASSIC, sampler=sampler, seed=1, threads=n) for n in (1, 4))
    assert one.posterior.equals(four.posterior)
    assert len(set(one.posterior["theta"].values[:, -1])) == 4


def test_metropolis_tunes_itself_unless_given_a_variance():
    def rates(**options):
        fit = lw.fit_zip(CLASSIC, sampler="metropolis", draws=5000, seed=1, **options)
        return fit.diagnostics().by_chain["acceptance_rate"].unstack()

    assert np.abs(rates() - 0.44).max(axis=None) < 0.08
    # A normal walk on a normal target is accepted at the rate (2 / pi) atan(2 sd / step).
    fixed = rates(proposal_variance=(0.01, 0.3))
    assert np.allclose(fixed.loc["lambda"], 2 / np.pi * np.arctan(0.1475 / 0.3**0.5), atol=0.03)
    assert (fixed.loc["theta"] > 0.75).all()


@pytest.mark.parametrize(
    "initial",
    [
        {"theta": [0.1, 0.8, 0.9], "lambda": [10, 20, 100]},
        [(0.1, 10), (0.8, 20), (0.9, 100)],
        [{"theta": t, "lambda": rate} for t, rate in [(0.1, 10), (0.8, 20), (0.9, 100)]],
    ],
)
def test_chains_start_where_told(initial):
    options = {"sampler": "metropolis", "proposal_variance": 1e-12, "keep_warmup": True}
    with pytest.warns(lw.ConvergenceWarning, match="disagree"):
        fit = lw.fit_zip(CLASSIC, initial=initial, warmup=5, draws=50, seed=1, **options)
    first = fit.warmup_posterior.isel(draw=0)
    assert np.allclose(first["theta"], [0.1, 0.8, 0.9], atol=1e-4)
    assert np.allclose(first["lambda"], [10, 20, 100], atol=1e-4)


def test_chains_that_never_move_fail_even_from_one_start():
    initial = {"theta": 0.04, "lambda": 5}
    with pytest.warns(lw.ConvergenceWarning, match="stuck"):
        lw.fit_zip(CLASSIC, sampler="metropolis", initial=initial, proposal_variance=1e30, seed=1)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(
    ("counts", "remark"),
    [
        ([3, 4, 5] * 9, "No count is zero"),
        ([0] * 40, "cannot tell theta from lambda"),
        ([0], "cannot tell theta from lambda"),
        ([7], "cannot tell theta from lambda"),
        ([0, 0, 1] * 20, "tell theta from lambda"),
        ([0, 3e9, 3e9 + 5e4, 0, 3e9 - 4e4], "feel the default prior"),
    ],
)
def test_awkward_counts_give_finite_draws_and_a_remark(counts, remark, sampler):
    fit = lw.fit_zip(counts, sampler=sampler, seed=1, check=False)
    assert np.isfinite(fit.posterior.to_array()).all()
    assert remark in str(fit)
    assert remark in str(fit.diagnostics())
    assert not fit.diagnostics().checks["problem"].any()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_counts_in_the_billions_keep_their_digits(sampler):
    counts = np.r_[np.zeros(1000), np.full(3000, 4e9)]
    fit = lw.fit_zip(counts, sampler=sampler, draws=5000, seed=1)
    assert_matches(fit, "lambda", 1.2e13 / 3000.01, 1.2e13**0.5 / 3000.01)
    assert_matches(fit, "theta", 1001 / 4002, stats.beta.std(1001, 3001))


@pytest.mark.parametrize(
    "convert",
    [list, tuple, pl.Series, pd.DataFrame, np.float32, np.uint8, lambda c: pd.array(c, "Int64")],
)
def test_any_container_gives_the_same_fit(convert):
    assert lw.fit_zip(convert(SMALL), seed=1).posterior.equals(lw.fit_zip(SMALL, seed=1).posterior)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([1, 0, -1], "-1 in row 2: a count must be a whole number"),
        ([1, 2.5, 3], "2.5 in row 1: a count must be a whole number"),
        ([1, np.nan], "row 1: a count cannot be missing"),
        ([1, None], "row 1: a count cannot be missing"),
        (np.ma.array([1, 2], mask=[False, True]), "row 1: a count cannot be missing"),
        (pd.Series([1, None], ["a", "b"], "Int64", "cases"), "'cases' is nan in row b"),
        ([np.inf], "row 0: a count must be below"),
        ([10**30], "row 0: a count must be below"),
        ([1, "many"], "'many' in row 1: that is text"),
        ([], "there are 0 counts"),
        ([[1, 2], [3, 4]], "one dimension"),
        ([[1, 2], [3]], "flat sequence"),
        ("1 2 3", "not str"),
        (5, "not int"),
    ],
)
def test_bad_counts_are_refused_with_their_position(counts, message):
    with pytest.raises(lw.DataError, match=message):
        lw.fit_zip(counts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"theta_prior": (0, 1)}, "theta_prior must be two positive"),
        ({"lambda_prior": 1}, "lambda_prior must be two positive"),
        ({"lambda_prior": (1, np.nan)}, "lambda_prior must be two positive"),
        ({"sampler": "nuts"}, "exact, metropolis, gibbs"),
        ({"proposal_variance": 0.3}, "needs sampler='metropolis'"),
        ({"initial": {"theta": 0.5}}, "needs sampler="),
        ({"sampler": "metropolis", "proposal_variance": -1}, "proposal_variance must be"),
        ({"sampler": "gibbs", "initial": {"theta": [0.5, 1]}}, r"between 0 and 1.*chain 1"),
        ({"sampler": "gibbs", "initial": {"rate": 1}}, "initial must be like"),
        ({"sampler": "gibbs", "initial": [0.1, 0.2, 0.3]}, "initial must be like"),
        ({"sampler": "gibbs", "initial": {"lambda": [1, 2]}, "chains": 3}, "for 2 chains"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        lw.fit_zip(SMALL, **options)


def test_the_fit_keeps_no_copy_of_the_counts():
    counts = np.tile(SMALL, 40_000)
    tracemalloc.start()
    fit = lw.fit_zip(counts, seed=1)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < counts.nbytes / 10
    assert fit.rows.used == len(counts)


def run(*arguments):
    return CliRunner().invoke(build_app(), ["zip", *map(str, arguments), "--seed", "1"])


@pytest.mark.parametrize(
    ("text", "encoding", "options"),
    [
        (" ".join(map(str, SMALL)), "utf-8", []),
        ("\r\n".join(f" {count}.0\t" for count in SMALL) + "\r\n\r\n", "utf-8-sig", []),
        ("\r\n".join(map(str, SMALL)), "utf-16", []),
        ("cases\n" + "\n".join(map(str, SMALL)), "utf-8", []),
        ("id,cases\n" + "\n".join(f"a,{count}" for count in SMALL), "utf-8", ["--column", "cases"]),
    ],
)
def test_the_command_reads_bare_counts_and_tables(tmp_path, text, encoding, options):
    (file := tmp_path / "counts.txt").write_bytes(text.encode(encoding))
    result = run(file, *options)
    assert result.exit_code == 0
    assert str(lw.fit_zip(SMALL, seed=1)) in result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 2 -3", "row 3"), ("1 2\nNA 4", "row 3"), ("a,b\n1,2", "--column"), ("", "0 counts")],
)
def test_the_command_refuses_bad_files(tmp_path, text, message):
    (file := tmp_path / "counts.txt").write_text(text)
    result = run(file)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_command_reports_chains_that_fail(tmp_path):
    np.savetxt(file := tmp_path / "counts.txt", CLASSIC)
    starts = ["--initial", "0.1,10", "--initial", "0.9,100"]
    result = run(file, "--sampler", "metropolis", "--proposal-variance", 1e-6, *starts)
    assert result.exit_code == 3
    assert "2 chains" in result.stdout


def test_the_classic_example(tmp_path, capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "classic_zip.py"))
    counts = example["make_counts"]()
    assert (len(counts), (counts == 0).sum(), counts.sum()) == (1000, 49, 4820)
    example["main"](tmp_path)
    assert "The chains converged" in capsys.readouterr().out
    assert (tmp_path / "histograms.png").stat().st_size > 5000
