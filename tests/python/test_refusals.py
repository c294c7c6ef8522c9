"""Bad input to a Gaussian fit is refused by name, before any sampling."""

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from lagwise.base.native import core

X, Y = np.random.default_rng(0).normal(size=(2, 100))


@pytest.fixture(autouse=True)
def _forbid_sampling(monkeypatch):
    monkeypatch.setattr(core, "sample_gaussian", lambda *_: pytest.fail("sampling began"))


def with_row_7(values, value):
    return [*values[:7], value, *values[8:]]


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (X, Y[:-1], "100.*99|99.*100"),
        (np.ones(100), Y, "'x' is constant"),
        (X, np.ones(100), "'y' is constant"),
        (with_row_7(X, np.inf), Y, "x.*7.*finite"),
        (X, with_row_7(Y, -np.inf), "y.*7.*finite"),
        (with_row_7(X, "high"), Y, "x.*high"),
        (X, with_row_7(Y, "high"), "y.*high"),
        (X[:5], Y[:5], "only 2 usable rows"),
        (np.full(100, np.nan), Y, "no row is usable"),
        ([], [], "0 rows"),
        (X + 1j, Y, "x.*complex"),
        (X.reshape(10, 5, 2), Y, "'x' must have one or two dimensions, not 3"),
        (None, Y, "'x' must be a column of values, not NoneType"),
        (3.0, Y, "'x' must be a column of values, not float"),
    ],
)
def test_bad_series(x, y, cause):
    with pytest.raises(lw.DataError, match=cause):
        lw.fit_series(x, y, 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("max_lag", value) for value in (-1, 2.5, 10**9, 10**30, "ten", True, np.nan, np.inf)],
        *[("draws", value) for value in (0, -5, 10**12, 9_000_000, 1.5, "many", np.nan)],
        ("min_lag", 50),
        ("min_lag", -(10**9)),
        ("chains", 0),
        ("chains", 10**6),
        ("warmup", -1),
        ("threads", 0),
        ("seed", -1),
        ("seed", "one"),
        ("ar", -1),
        ("ar", 1000),
        ("family", "cauchy"),
        ("prior", "flat"),
        ("sampler", "magic"),
        ("sampler", ["nuts"]),
    ],
)
def test_bad_setting(name, value):
    with pytest.raises(ValueError, match=name):
        lw.fit_series(X, Y, **{"max_lag": 10, name: value})


def test_a_window_longer_than_the_series():
    with pytest.raises(lw.DataError, match="usable"):
        lw.fit_series(X, Y, 100)


def test_a_misspelt_argument():
    with pytest.raises((TypeError, ValueError), match="drawz"):
        lw.fit_series(X, Y, 3, drawz=10)
    with pytest.raises(TypeError, match="drawz"):
        lw.fit("y ~ dl(x, 3)", {"x": X, "y": Y}, drawz=10)


def test_a_repeated_date():
    dates = list(pd.date_range("2020-01-01", periods=100))
    with pytest.raises(lw.DataError, match="2020-01-07"):
        lw.fit("y ~ dl(x, 3)", {"x": X, "y": Y, "day": with_row_7(dates, dates[6])}, time="day")


def test_an_outcome_that_the_covariates_explain_exactly():
    with pytest.raises(lw.DataError, match="exact function of the covariates"):
        lw.fit("y ~ dl(x, 3) + z", {"x": X, "y": Y, "z": 2 * Y + 1})
