"""What each part of a formula makes of a table."""

from types import SimpleNamespace

import formulaic
import numpy as np
import pandas as pd
import pytest

from designs import assert_same_numbers, daily, design, matrix
from lagwise import DataError
from lagwise.base import limits


@pytest.mark.parametrize(
    "terms",
    [
        "z + g",
        "C(g) + I(z**2)",
        "g * z",
        "0 + g + z",
        "0 + z",
        "z:g",
        "g:C(z > 0) + x",
        "C(g, contr.sum)",
        "C(g, Treatment('b'))",
        "C(g, contr.treatment(base='c')):z",
        "C(g, levels=['c', 'a', 'b'])",
        "poly(z, 3)",
        "bs(z, df=5)",
        "cr(z, df=4, constraints='center')",
        "cc(z, df=4, constraints='center')",
        "center(z) + scale(x) + standardize(I(x * z))",
        "np.sin(z) + exp(x) + {z * x}",
        "bs(z, df=4):g",
    ],
)
def test_covariates_are_formulaics(terms):
    table = daily()
    expected = formulaic.model_matrix(terms, table, context={})
    found = matrix(design(f"y ~ {terms}", table))
    assert sorted(found.columns) == sorted(expected.columns)
    np.testing.assert_allclose(found[expected.columns], expected, atol=1e-12)


@pytest.mark.parametrize(
    "term",
    [
        *("z", "C(z > 0)", "I(z > 0)", "I((z > 0) & (x > 0))", "np.where(z > 0, 1, 2)"),
        *("I((z > 0).astype(int))", "z.between(0, 1)", "z.isin([1])", "I(~(z > 0))", "g:z"),
        *("poly(z, 2)", "bs(z, df=4)", "cr(z, df=4)", "cc(z, df=4)", "scale(z)", "ns(z, df=3)"),
        "cr(z, df=4, constraints='center')",
        *("dl(z > 0, 0)", "dl([z > 0, x])", "offset(z)", "dl(x, 0, by=z > 0)", "I(z - z.mean())"),
    ],
)
def test_a_missing_value_loses_its_own_row_only(term):
    table = daily()
    table.loc[40, "z"] = np.nan
    result = design(f"y ~ {term}", table)
    assert set(range(100)) - set(result.positions) == {40}
    assert np.isfinite(matrix(result)).all(axis=None)


def test_a_missing_comparison_moves_with_its_lag():
    table = daily()
    table.loc[40, "z"] = np.nan
    assert set(range(100)) - set(design("y ~ lag(z > 0, 2)", table).positions) == {0, 1, 42}


@pytest.mark.parametrize("term", ["z.isna()", "np.isnan(z)", "z.fillna(0)"])
def test_a_formula_can_ask_what_is_missing(term):
    table = daily()
    table.loc[40, "z"] = np.nan
    assert design(f"y ~ {term}", table).rows.used == 100


def test_an_undefined_value_is_refused_unless_the_formula_discards_it():
    table = daily().assign(z=np.arange(100.0))
    table.loc[7, "z"] = -1
    with pytest.raises(DataError, match=r"'log\(z\)' is nan in row 7: it is undefined"):
        design("y ~ I(2 * log(z))", table)
    with pytest.raises(DataError, match=r"'z / z' is nan in row 0"):
        design("y ~ I(z / z)", table)
    assert design("y ~ np.where(z > 0, log(z), 0)", table).rows.used == 100


def test_parts_of_dates():
    table = daily().astype({"date": str})
    found = matrix(design("y ~ date.dt.month + I(date - date.min())", table, time="date"))
    assert found.iloc[45].tolist() == [1, 2, 45]


def test_exp10_is_a_power_of_ten():
    table = daily()
    np.testing.assert_allclose(matrix(design("y ~ exp10(z)", table))["exp10(z)"], 10**table.z)


def test_rolling_follows_the_calendar():
    table = daily(30).drop(index=10)
    found = matrix(design("y ~ rolling(z, 1, 3)", table, time="date"))
    expected = table.set_index("date").z.asfreq("D").rolling(3).mean().shift(1)[table.date]
    np.testing.assert_allclose(found.iloc[:, 1], expected.dropna())


def test_leads_and_a_first_lag():
    table = daily(20).assign(x=np.arange(20.0))
    result = design("y ~ dl(x, 3, min_lag=-2) + dl(x, 5, min_lag=4)", table)
    assert [term.name for term in result.terms] == ["x", "x_2"]
    assert result.positions.tolist() == list(range(5, 18))
    assert result.windows[0].histories()[0].tolist() == [7, 6, 5, 4, 3, 2]
    assert result.windows[1].histories()[0].tolist() == [1, 0]


@pytest.mark.parametrize(("days", "expected"), [(100, 20), (400, 60)])
def test_the_default_maximum_lag(days, expected):
    assert design("y ~ dl(x)", daily(days), time="date").terms[0].max_lag == expected


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("pm2.5", "pm2.5"),
        ("max temp", "max temp"),
        ("max temp", "Q('max temp')"),
        ("température", "température"),
        ("tempe\u0301rature", "température"),
        ("µg", "µg"),
        ("温度", "温度"),
        ("NO2 (µg/m³)", "`NO2 (µg/m³)`"),
        ('a "b" + c', '`a "b" + c`'),
        ("class", "class"),
        ("lag", "lag"),
        ("np", "np"),
        ("max", "max"),
        (7, "`7`"),
    ],
)
def test_awkward_column_names(name, spelling):
    table = daily()
    formula = "y ~ dl({0}, 3) + lag({0}, 4) + g:{0} + center(np.abs({0}))"
    result = design(formula.format(spelling), table.rename(columns={"x": name}))
    plain = design(formula.format("x"), table)
    assert result.terms[0].name == str(name)
    assert f"lag({name}, 4)" in result.covariates.labels
    np.testing.assert_array_equal(matrix(result), matrix(plain))
    np.testing.assert_array_equal(result.windows[0].histories(), plain.windows[0].histories())


@pytest.mark.parametrize("spelling", ["lag", "longest", "settings['lag']", "options.lag", "k + 1"])
def test_settings_from_the_callers_scope(spelling):
    scope = {"lag": 3, "longest": 3, "settings": {"lag": 3}, "k": 2}
    scope["options"] = SimpleNamespace(lag=3)
    result = design(f"y ~ dl(x, {spelling}) + lag(z, 1)", daily(), scope=scope)
    assert result.terms[0].max_lag == 3


@pytest.mark.parametrize(
    "term", ["table.z", "table['z']", "array", "listed", "reordered", "I(array * 1)", "same(z)"]
)
def test_columns_from_the_callers_scope_follow_the_rows(term):
    table = daily().sample(frac=1, random_state=0)
    scope = {"table": table, "array": table.z.to_numpy(), "listed": table.z.tolist()}
    scope |= {"reordered": table.z[::-1], "same": lambda values: values}
    found = matrix(design(f"y ~ {term}", table, time="date", scope=scope))
    np.testing.assert_array_equal(found.iloc[:, 1], table.sort_values("date").z)


def test_a_column_comes_before_the_callers_variable():
    table = daily()
    assert_same_numbers(design("y ~ z", table, scope={"z": np.zeros(100)}), design("y ~ z", table))


@pytest.mark.parametrize(
    "spelling",
    ["[a, b, c]", "[a] + [b, c]", "matrix", "frame", "names", "[matrix[:, k] for k in range(3)]"],
)
def test_histories(spelling):
    values = np.random.default_rng(0).normal(size=(30, 3))
    table = pd.DataFrame(values, columns=[*"abc"]).assign(y=1.0, site=np.arange(30) % 2)
    scope = {"matrix": values, "frame": table[[*"abc"]][::-1], "names": [*"abc"]}
    result = design(f"y ~ dl({spelling})", table, group="site", scope=scope)
    assert not result.is_time_series
    np.testing.assert_array_equal(result.windows[0].histories(), values[result.positions])


def test_part_of_a_history_needs_only_that_part():
    values = np.arange(40.0).reshape(10, 4)
    values[2, 0] = values[5, 2] = np.nan
    result = design("y ~ dl(dose, 2, min_lag=1)", {"y": np.ones(10), "dose": values})
    assert result.rows.lost == {"missing dose at some lag": 1}
    np.testing.assert_array_equal(result.windows[0].histories(), np.delete(values, 5, 0)[:, 1:3])


@pytest.mark.parametrize(
    "terms",
    ["dl(x, 3, by=g)", "dl(x, 3, by='g')", "dl(x, 3, by=g) + g", "dl(x, 3, by=C(g)) + C(g)"],
)
def test_subgroups_get_a_curve_and_one_intercept_each(terms):
    table = daily()
    result = design(f"y ~ {terms}", table)
    assert [term.name for term in result.terms] == ["x[a]", "x[b]", "x[c]"]
    assert result.covariates.matrix.shape[1] == 3
    np.testing.assert_array_equal(result.windows[1].active, table.g[3:] == "b")


@pytest.mark.parametrize("terms", ["z", "z + g", "z + C(g)", "z + C(g, contr.sum)", "0 + z"])
def test_groups_get_one_intercept_each(terms):
    found = matrix(design(f"y ~ {terms}", daily(), group="g"))
    assert found.shape[1] == np.linalg.matrix_rank(found) == 4


@pytest.mark.parametrize("subset", ["(z > 0) & (date >= '2020-02-01')", "series", "array"])
def test_rows_outside_a_subset_supply_lags(subset):
    table = daily()
    chosen = (table.z > 0) & (table.index >= 31)
    subset = {"series": chosen[::-1], "array": chosen.to_numpy()}.get(subset, subset)
    result = design("y ~ dl(x, 3)", table, time="date", subset=subset)
    assert result.positions.tolist() == np.flatnonzero(chosen).tolist()
    np.testing.assert_array_equal(result.windows[0].histories()[:, 3], table.x.shift(3)[chosen])


def test_a_spline_of_summers_has_no_knot_in_winter():
    table = daily(1096).loc[lambda table: table.date.dt.month.isin([6, 7, 8])]
    found = matrix(design("y ~ ns(date, per_year=8)", table, time="date"))
    assert found.shape[1] == np.linalg.matrix_rank(found) == 1 + 6


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ dl(X, 3)", "no column 'X'; did you mean 'x'"),
        ("y ~ factor(g)", r"factor\(\), which is not defined; C\(column\)"),
        ("y ~ I(z ^ 2)", r"a power is written \*\*"),
        ("y ~ I(z > 0 and x > 0)", "combine conditions"),
        ("y ~ z.shift(1)", "ignores gaps"),
        ("y ~ np.diff(z)", "ignores gaps"),
        ("y ~ C(g, levels=['a', 'b'])", "'c' in row .* not among levels="),
        ("y ~ dl(g, 3)", "text, not a number"),
        ("y ~ dl(x, 2.5)", "whole number"),
        ("y ~ dl(x, 2, min_lag=3)", "max_lag must be between 3"),
        ("y ~ dl([x, z], 2)", "has lags 0 to 1"),
        ("y ~ dl(y, 3)", "the outcome itself"),
        ("y ~ dl()", r"dl\(\) missing 1"),
        ("y ~ dl([])", "a history needs"),
        ("y ~ dl(x, 3):g", "cannot be part of an interaction"),
        ("y ~ I(dl(x, 3))", "must be a term by itself"),
        ("y ~ z.mean()", "one value for each row"),
        ("y ~ ns(z)", "needs one of df="),
        ("y ~ ns(z, per_year=3)", "date"),
        ("y ~ dl(x, 3", "cannot read the formula"),
        ("dl(x, 3)", "must have the form"),
        ("y + z ~ x", "one outcome"),
        ("y ~ dl(x, 100)", "no row is usable.*100 without enough history"),
        ("y ~ rolling(x, 0, 200)", "no row is usable"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(ValueError, match=message):
        design(formula, daily())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (f"y ~ dl(x, {limits.LAG + 1})", "between 0 and 5,000"),
        ("y ~ lag(x, 10**9)", "between -5,000 and 5,000"),
        ("y ~ dl(x, 3, by=z)", "by= makes 3,997 curves"),
        ("y ~ C(z):C(x)", "makes 16,000,000 columns"),
        ("y ~ ns(z, df=10**7)", "df must be between"),
        ("y ~ poly(z, 10**6)", "limit"),
        ("y ~ bs(z, df=10**6)", "limit"),
    ],
)
def test_limits_are_refused_before_anything_is_built(formula, message):
    with pytest.raises(ValueError, match=message):
        design(formula, daily(4000))
