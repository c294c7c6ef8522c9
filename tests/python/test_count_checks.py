"""Zeros that were left out are found, and counts that hardly vary raise no alarm."""

from pathlib import Path

import numpy as np
import pytest

import lagwise as lw
from test_model_checks import failures, paste

QUICK = {"seed": 1, "chains": 1, "draws": 100, "warmup": 100, "check": False}


@pytest.fixture(scope="module")
def blank():
    return lw.read_table(Path(__file__).parent / "inputs/zero_days_blank.csv")


def test_blank_days_are_named_and_the_remedy_finds_the_effect(blank):
    fit = lw.fit("y ~ dl(x, 3)", blank, family="poisson", time="date", **QUICK)
    problem = failures(fit)["zeros"]
    assert "too few zeros" in problem
    assert "blank" in problem
    mended = paste(problem, table=blank)
    assert fit.total()["upper"].item() < 0.4  # the truth
    assert mended.total()["mean"].item() == pytest.approx(0.4, abs=0.05)
    assert failures(mended).empty


@pytest.mark.parametrize(
    "options",
    [
        {"family": "negbin"},
        {"family": "zip"},
        {"family": "zinb"},
        {"family": "binomial", "trials": 30},
        {"family": "poisson", "strata": ["date.dt.year", "date.dt.month"]},
    ],
)
def test_absent_days_are_found_in_every_family(blank, options):
    def checked(table):
        return failures(lw.fit("y ~ x", table, time="date", ar=0, **options, **QUICK))

    assert "absent from the table" in checked(blank.dropna())["zeros"]
    assert "zeros" not in checked(blank.fillna({"y": 0}))


def test_a_list_of_days_with_one_case_each_lacks_its_zeros(blank):
    fit = lw.fit("y ~ x", blank[blank["y"] == 1], family="poisson", time="date", ar=0, **QUICK)
    assert list(failures(fit).index) == ["zeros"]


def smooth_exposure(random):
    return np.convolve(random.standard_normal(309), np.ones(10) / 3, "valid")


@pytest.mark.parametrize("family", ["poisson", "negbin", "zip", "zinb"])
@pytest.mark.parametrize("counts", [[1] * 300, [1000] * 300, [20] * 150 + [21] * 150])
def test_counts_that_hardly_vary_pass(family, counts):
    x = smooth_exposure(np.random.default_rng(1))
    assert failures(lw.fit_series(x, counts, 3, family=family, **QUICK)).empty


@pytest.mark.parametrize("family", ["zip", "zinb"])
def test_counts_in_the_millions_with_no_zero_pass(family):
    x = smooth_exposure(random := np.random.default_rng(1))
    counts = random.poisson(5e6 * np.exp(0.2 * x))
    assert failures(lw.fit_series(x, counts, 3, family=family, ar=0, **QUICK)).empty


def test_outcomes_without_noise_have_nothing_to_be_correlated():
    x = np.random.default_rng(0).normal(size=300)
    constant = lw.fit_series(x, [1000] * 300, 3, family="poisson", seed=1, draws=200)
    exact = lw.fit_series(x, np.convolve(x, [1, 0.5])[:300], 3, seed=1)
    assert "ar" not in constant.posterior
    assert constant.remarks == ()
    assert not exact.diagnostics().checks["problem"].any()
