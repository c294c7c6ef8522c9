"""Where the data cannot tell effects apart, the fit says so and claims no size."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from designs import QUICK, daily
from lagwise.engines.identification import is_identified

TABLE = daily(600).assign(w=np.random.default_rng(1).normal(size=600))


def unidentified(formula, table=TABLE):
    fit = lw.fit(formula, table, **{**QUICK, "draws": 4, "warmup": 10}).data
    return [term.name for term in fit.terms if not is_identified(term.name, fit.notes)]


def test_collinear_exposures_get_a_remark_and_no_size(tmp_path):
    table = pd.read_csv(Path(__file__).parent / "inputs/collinear_exposures.csv")
    fit = lw.fit("y ~ dl(tv, 3) + dl(radio, 3)", table, time="date", seed=1)
    assert "The data cannot separate the effects of 'tv' and 'radio'" in str(fit)
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for name in ("tv", "radio"):
        assert f"curve of {name}, so no size is claimed" in page


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("dl(x, 3) + dl(lag(x, 2), 3, name='later') + dl(z, 3)", ["x", "later"]),
        ("dl(x, 3) + dl(z, 3) + dl(x + z, 3, name='sum') + dl(w, 3)", ["x", "z", "sum"]),
        ("dl(x, 3) + dl(np.round(1.8 * x + 32, 2), 3, name='x F')", ["x", "x F"]),
        ("dl(x, 3, shape='spline') + dl(2 * x, 3, shape='spline', name='x2')", ["x", "x2"]),
        ("dl(x, 3, shape='spline') + dl(x, 3)", ["x", "x_2"]),
        ("dl(x, 3, shape='spline') + x + dl(z, 3)", ["x"]),
        ("dl(x, 3) + rolling(x, 0, 3) + dl(z, 3)", ["x"]),
        ("dl(x, 3) + dl(x + 0.05 * z, 3)", []),
        ("dl(x, 3) + dl(x, 8, min_lag=4)", []),
        ("dl(x, 3, by=g) + dl(z, 3, shape='spline')", []),
    ],
)
def test_only_the_entangled_terms_are_named(terms, names):
    assert unidentified(f"y ~ {terms}") == names


def test_a_short_series_is_not_called_collinear():
    assert unidentified("y ~ dl(x, 30) + dl(z, 30)", TABLE[:80]) == []
    assert unidentified("y ~ dl(x, 20, shape='spline') + g", TABLE[:100]) == []


def test_pooling_cannot_separate_what_no_site_can():
    table = daily(300).assign(site=np.arange(300) // 100)
    table["double"] = 2 * table.x
    pooled = lw.fit_many("y ~ dl(x, 3) + dl(double, 3)", table, by="site", **QUICK).pool(**QUICK)
    assert "cannot separate the effects of 'x' and 'double'" in pooled.remarks[-1]
