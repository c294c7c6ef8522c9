"""Numbers at the edge of floating point give the right answer, or a refusal with the cause."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

import lagwise as lw
from designs import CURVE, QUICK, daily, design
from lagwise.base import limits
from lagwise.base.native import core
from lagwise.engines import far_lags, lag_products
from lagwise.engines.problem import Problem
from lagwise.families import family_named
from lagwise.terms import block as scaled_terms

TABLE = daily(500, noise=1)[["x", "z", "g", "y"]]
SIGNAL = np.convolve(TABLE.x, CURVE)[:500]
NOISE = np.random.default_rng(1).normal(size=500)


@contextmanager
def peak_megabytes(peaks):
    tracemalloc.start()
    try:
        yield
    finally:
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()


@pytest.mark.parametrize("size", [1, 1e4])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ dl(c, 3)",
        "y ~ dl(c, 3, shape='spline')",
        "y ~ dl(np.where(g == 'a', c, x), 0, by=g)",
        "y ~ ns(c, df=3)",
        "c ~ dl(x, 3)",
    ],
)
def test_constant_but_for_rounding_is_constant(formula, size):
    table = TABLE.assign(c=(0.1 + size * TABLE.z) - size * TABLE.z)
    assert table.c.nunique() > 2
    with pytest.raises(lw.DataError, match="is constant"):
        lw.fit(formula, table, **QUICK)


@pytest.mark.parametrize("term", ["c", "center(c)"])
def test_a_covariate_that_is_constant_but_for_rounding_is_left_out(term):
    fit = lw.fit(f"y ~ dl(x, 3) + {term}", TABLE.assign(c=(0.1 + TABLE.z) - TABLE.z), **QUICK)
    assert f"Collinear with other covariates, so left out: {term}." in fit.remarks


@pytest.mark.parametrize("level", [1e9, 1e12])
def test_small_variation_on_a_large_level_is_real(level):
    table = TABLE.assign(x=TABLE.x + level, z=TABLE.z + level, y=TABLE.y + level)
    fit = lw.fit("y ~ dl(x, 3) + z + g", table, **QUICK)
    assert fit.total()["mean"].item() == pytest.approx(2, abs=0.25)
    assert fit.posterior["z"].mean() == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("family", ["gaussian", "student"])
@pytest.mark.parametrize("weight", [1.37e6, 1.37e12])
def test_one_huge_weight_gives_weighted_least_squares(weight, family):
    weights = np.where(np.arange(500) == 200, weight, 1)
    table = TABLE.assign(y=SIGNAL + NOISE / np.sqrt(weights) + 3, w=weights)
    fit = lw.fit("y ~ dl(x, 3, prior='free')", table, weights="w", family=family, ar=0, **QUICK)
    columns = np.column_stack([np.ones(497), *(TABLE.x[3 - k : 500 - k] for k in range(4))])
    roots = np.sqrt(weights[3:])
    expected = np.linalg.lstsq(columns * roots[:, None], table.y[3:] * roots)[0][1:]
    np.testing.assert_allclose(fit.curve()["mean"], expected, atol=0.03)
    np.testing.assert_allclose(fit.curve()["sd"], 500**-0.5, rtol=0.3)
    assert fit.sample_stats["data_passes"].mean() < 20


def test_a_weight_that_drowns_the_others_is_refused():
    table = TABLE.assign(w=np.where(np.arange(500) == 200, 1.37e17, 1))
    with pytest.raises(lw.DataError, match=r"largest weight, 1.37e\+17"):
        lw.fit("y ~ dl(x, 3)", table, weights="w", **QUICK)


@pytest.mark.parametrize("family", ["poisson", "negbin", "zip", "zinb"])
def test_counts_are_fitted_until_rounding_hides_their_likelihood(family):
    def fit(level):
        counts = np.random.default_rng(0).poisson(level * np.exp(0.1 * SIGNAL))
        return lw.fit("y ~ dl(x, 3)", TABLE.assign(y=counts), family=family, **QUICK)

    assert fit(1.37e9).total()["mean"].item() == pytest.approx(0.2, abs=1e-4)
    with pytest.raises(lw.DataError, match="counts of 'y' are too large"):
        fit(1.37e12)


@pytest.mark.parametrize("noise", [0, 1e-7])
@pytest.mark.parametrize("prior", ["adaptive", "logknots"])
@pytest.mark.parametrize(
    "settings", [{"family": "student"}, {"scale": "~ z"}, {"weights": "exp(z)"}, {"ar": 1}]
)
def test_a_perfect_fit_has_no_noise_to_model(settings, prior, noise):
    table = TABLE.assign(y=SIGNAL + noise * NOISE)
    with pytest.raises(lw.DataError, match="fits the outcome 'y' exactly"):
        lw.fit(f"y ~ dl(x, 3, prior={prior!r})", table, **settings, **QUICK)


@pytest.mark.parametrize(
    ("formula", "outcome", "settings"),
    [
        ("y ~ dl(x, 3)", SIGNAL + NOISE * (TABLE.z > 1), {"family": "student"}),
        ("y ~ 1", NOISE * (TABLE.z > 1), {"family": "student"}),
        ("y ~ g", NOISE * (TABLE.g == "a"), {"scale": "~ g"}),
    ],
)
def test_a_perfect_fit_to_a_part_of_the_rows(formula, outcome, settings):
    with pytest.raises(lw.DataError, match="exactly in many rows"):
        lw.fit(formula, TABLE.assign(y=outcome), **settings, **QUICK)


def test_small_noise_is_still_modelled():
    fit = lw.fit("y ~ dl(x, 3)", TABLE.assign(y=SIGNAL + 1e-4 * NOISE), family="student", **QUICK)
    assert fit.posterior["sigma"].mean() == pytest.approx(1e-4, rel=0.2)


def test_a_perfect_gaussian_fit_converges_to_its_curve_and_says_so():
    fit = lw.fit("y ~ dl(x, 3, prior='free')", TABLE.assign(y=SIGNAL), seed=1)
    np.testing.assert_allclose(fit.curve()["mean"], CURVE, atol=1e-6)
    assert not fit.convergence_problems
    assert "ar" not in fit.posterior
    assert "fits the outcome exactly" in str(fit)


@pytest.mark.parametrize(("unit", "fault"), [(1.37e200, "large"), (1.37e-200, "small")])
@pytest.mark.parametrize(
    ("column", "terms"),
    [
        *[("x", term) for term in ("dl(x, 3)", "dl(x, 3, shape='spline')", "dl([x, x])")],
        *[("z", term) for term in ("z", "ns(z, df=3)", "poly(z, 2)", "scale(z)", "g:z")],
        ("y", "dl(x, 3)"),
    ],
)
def test_a_column_whose_square_cannot_be_held_is_refused(column, terms, unit, fault):
    with pytest.raises(lw.DataError, match=f"too {fault} to compute with"):
        lw.fit(f"y ~ {terms}", TABLE.assign(**{column: unit * TABLE[column]}), **QUICK)


@pytest.mark.parametrize("unit", [1e-69, 1e69])
def test_the_most_extreme_units_are_printed_and_checked(unit):
    table = TABLE.assign(x=TABLE.x / unit, z=TABLE.z / unit, y=TABLE.y * unit)
    fit = lw.fit("y ~ dl(x, 8) + z + g", table, seed=1)
    assert fit.total()["sd"].item() / unit**2 == pytest.approx(0.11, rel=0.3)
    assert "The chains converged." in str(fit)
    assert fit.diagnostics().ok


@pytest.mark.parametrize(
    ("formula", "settings"),
    [
        ("y ~ C(id)", {}),
        ("y ~ x", {"group": "id"}),
        ("y ~ dl(x, 0, by=id)", {}),
        ("y ~ x", {"scale": "~ C(id)"}),
        ("y ~ x", {"family": "zip", "zero": "~ C(id)"}),
    ],
)
def test_a_factor_with_too_many_levels(formula, settings, monkeypatch):
    monkeypatch.setattr(limits, "BANDED_COLUMNS", 249)
    table = TABLE.assign(id=np.arange(500) // 2, y=np.arange(500) % 3)
    with pytest.raises(lw.DataError, match="has 250 levels, and the limit is 249"):
        design(formula, table, **settings)


def test_a_million_and_one_levels_are_refused_in_little_memory():
    ids, peaks = np.arange(1_000_001), []
    with peak_megabytes(peaks), pytest.raises(lw.DataError, match="1,000,001 levels"):
        lw.fit("y ~ C(id)", {"y": np.sin(ids), "id": ids})
    assert peaks[0] < 200


@pytest.mark.parametrize(
    ("terms", "settings", "message"),
    [
        ("dl(x, 5000, prior='free')", {}, "limit is 2,000"),
        ("dl(x, 5000, lag_knots=range(5000))", {}, "limit is 2,000"),
        ("dl(x, 1000, prior='free', by=id % 100)", {}, "limit is 30,000"),
        ("dl(x, 1000, prior='free', by=id % 2)", {}, "limit is 2,000"),
        ("x", {"scale": "~ C(id)"}, "scale= make 4,000 columns"),
        ("x + C(id)", {"family": "poisson", "strata": "g"}, "strata= make 4,001 columns"),
        ("C(id) + C(-id)", {}, "limit is 3,000"),
    ],
)
def test_other_limits_are_refused_in_little_memory(terms, settings, message):
    table, peaks = daily(8000).assign(id=np.arange(8000) // 2, y=np.arange(8000) % 3), []
    with peak_megabytes(peaks), pytest.raises(lw.DataError, match=message):
        lw.fit(f"y ~ {terms}", table, **settings)
    assert peaks[0] < 60


def test_no_step_holds_a_matrix_of_lags_by_lags(monkeypatch):
    def narrow_only(function):
        def call(columns, *rest):
            assert all(len(block.basis) < 200 for block in columns.lags)  # the core squares this
            return function(columns, *rest)

        return call

    for name in ("project", "sample_gaussian"):
        monkeypatch.setattr(core, name, narrow_only(getattr(core, name)))
    table, peaks = daily(12_000, curve=np.r_[np.zeros(4000), 1], noise=1), []
    with peak_megabytes(peaks):
        fit = lw.fit("y ~ dl(x, 5000)", table, **{**QUICK, "chains": 1, "draws": 50})
        assert "more detail near lag 4000" in str(fit)
    assert fit.curve()["mean"][4000] == pytest.approx(1, abs=0.06)
    assert peaks[0] < 100  # half of one such matrix


@pytest.mark.parametrize(
    ("terms", "settings"),
    [
        ("0 + dl(x, 150)", {}),
        ("dl(x, 150, min_lag=-5) + dl(z, 2) + ns(date, df=9) + g", {}),
        ("dl(x, 150, by=z > 0)", {}),
        ("dl(x, 150) + z", {"family": "poisson", "strata": ("date.dt.month",)}),
    ],
)
def test_wide_windows_get_the_same_knots_and_columns(terms, settings, monkeypatch):
    table = daily(1200, curve=np.r_[np.zeros(80), 0.5, np.zeros(40), [0.3] * 4])
    table["y"] = (10 + table.y).round().mask(table.index % 37 == 0)
    built = design(f"y ~ {terms}", table, time="date", **settings)

    def results():
        problem = Problem.of(built)
        products = lag_products.lag_products(problem, problem.blocks[0], built.observed)
        block = problem.blocks[0].columns(np.eye(len(built.terms[0].lags))[:, :3])[0]
        first = block.series[block.starts[9] :][: len(block.basis)] @ block.basis
        knots = (
            far_lags.add_far_knots(built, family_named("gaussian"))[0]
            .terms[0]
            .options.get("lag_knots")
        )
        return products.with_outcome, products.run_squares(8), first, knots or []

    stored = results()
    for module in (lag_products, scaled_terms):
        monkeypatch.setattr(module, "WIDE", 100)
    assert stored[-1] or terms.startswith("0")
    for found, expected in zip(results(), stored, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7)
