"""The same data give the same design, in any container, index, dtype and order."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lagwise as lw
from designs import QUICK, assert_same_numbers, daily, design, matrix
from lagwise import DataError
from lagwise.base import limits

FORMULA = "y ~ dl(x, 3) + z + g + flag + C(count) + I(count * count) + ns(date, df=3)"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)


def mixed():
    table = daily(60).assign(flag=np.arange(60) % 3 == 0, count=np.arange(60) % 4 * 40)
    table.loc[20, "x"] = table.loc[30, "g"] = np.nan
    return table


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda table: pl.from_pandas(table).cast({"date": pl.Date, "g": pl.Categorical}),
        lambda table: pl.from_pandas(table).cast({"g": pl.Enum([*"abc"]), "count": pl.UInt8}),
        lambda table: pl.from_pandas(table).to_dict(),
        pa.Table.from_pandas,
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("series"),
        lambda table: {name: column.to_numpy() for name, column in table.items()},
        lambda table: {**table, "x": np.ma.masked_equal(table.x.fillna(-99).to_numpy(), -99)},
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype(object),
        lambda table: table.astype({"g": pd.CategoricalDtype([*"abcd"]), "count": "int8"}),
        lambda table: table.astype({"count": float, "flag": int, "x": pd.SparseDtype(float)}),
        lambda table: table.assign(z=table.z.map(Decimal)),
        lambda table: table.set_index("date"),
        lambda table: table.set_index(["date", "g"]),
        lambda table: table.set_index("date", drop=False),
    ],
)
def test_containers_and_dtypes(convert):
    assert_same_numbers(
        design(FORMULA, convert(mixed()), time="date"), design(FORMULA, mixed(), time="date")
    )


def test_a_pandas_table_with_text_dates_needs_no_arrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import lagwise as lw, numpy as np, pandas as pd
dates = pd.date_range("2020", periods=40).strftime("%d/%m/%Y 1:30 PM")
table = pd.DataFrame({"date": dates, "x": np.sin(np.arange(40) ** 2), "y": np.cos(np.arange(40))})
assert lw.fit("y ~ dl(x, 2)", table, time="date", draws=20, check=False).rows.used == 38
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_unnamed_index_can_be_the_time():
    table = daily().drop(index=50)
    indexed = table.set_index("date").rename_axis(None)
    assert_same_numbers(
        design("y ~ dl(x, 3)", indexed, time="index"), design("y ~ dl(x, 3)", table, time="date")
    )


@pytest.mark.parametrize("dtype", ["boolean", object, "bool[pyarrow]"])
def test_flags_with_a_gap(dtype):
    table = daily(10).assign(flag=pd.array([True, False, None, *[False] * 7], dtype=dtype))
    assert matrix(design("y ~ I(~flag)", table)).iloc[:3, 1].to_dict() == {0: 0, 1: 1, 3: 1}
    assert design("y ~ z", table, subset="~flag").positions[:2].tolist() == [1, 3]


def test_a_polars_array_column_is_a_history():
    values = np.arange(12.0).reshape(4, 3)
    result = design("y ~ dl(dose)", pl.DataFrame({"y": np.ones(4), "dose": values}))
    np.testing.assert_array_equal(result.windows[0].histories(), values)


@pytest.mark.parametrize("levels", [["01", "12"], ["<65", ">65"]])
def test_codes_and_bands_are_levels(levels):
    assert (
        design("y ~ g", daily(6).assign(g=levels * 3)).covariates.labels[1] == f"g[T.{levels[1]}]"
    )


def test_a_level_typed_as_a_number_and_as_text_is_one_level():
    table = daily(6).assign(g=[1, "1", 2, "2", "other", 1])
    assert design("y ~ C(g)", table).covariates.labels[1:] == ["C(g)[T.2]", "C(g)[T.other]"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(z=t.z.astype(object).mask(t.index == 7, "n/a")), "'n/a' in row 7"),
        (lambda t: t.assign(z=[f"{z:.2f}".replace(".", ",") for z in t.z]), "not a number"),
        (lambda t: t.assign(x=t.x.mask(t.index == 7, np.inf)), "'x' is inf in row 7"),
        (lambda t: t.assign(z=t.z.mask(t.index == 7, np.inf)).rename_axis("line"), "in line 7"),
        (lambda t: t.assign(z=t.z * 1j), "real numbers"),
        (lambda t: pd.concat([t, t.z], axis=1), "2 columns named 'z'"),
        (lambda t: t.head(0), "has 0 rows"),
        (lambda t: {**t, "z": t.z.to_numpy()[1:]}, "unequal lengths"),
        (lambda t: {**t, "z": t.z[::-1]}, "different indexes"),
        (lambda t: {**t, "z": 1.0}, "a column of values"),
        (lambda t: {"x": np.broadcast_to(0.0, limits.ROWS + 1)}, "50,000,001 rows"),
        (lambda t: t.to_numpy(), "must be a data frame"),
        (lambda t: "table.csv", "lw.read_table"),
    ],
)
def test_faults_are_named(spoil, message):
    with pytest.raises(DataError, match=message):
        design("y ~ dl(x, 3) + z", spoil(daily()))


def test_the_callers_table_is_left_as_it_was():
    table = mixed()
    design(FORMULA, table, time="date", missing="fill")
    pd.testing.assert_frame_equal(table, mixed())


def test_no_lag_reaches_across_a_row_of_unknown_group():
    table = daily(10).assign(g=["a"] * 5 + [None] + ["a"] * 4)
    assert design("y ~ dl(x, 2)", table, group="g").positions.tolist() == [2, 3, 4, 8, 9]


@st.composite
def panels(draw):
    """Stacked series with absent dates and blank cells, and a model of them."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    parts = [
        daily(draw(st.integers(50, 80)), rng, f"2020-01-{draw(st.integers(1, 28))}").assign(site=i)
        for i in range(draw(st.integers(1, 3)))
    ]
    table = pd.concat(parts, ignore_index=True)
    for column in ("x", "z", "g", "y"):
        table.loc[rng.choice(len(table), draw(st.integers(0, 2))), column] = np.nan
    table = table.drop(index=rng.choice(len(table), draw(st.integers(0, 2))))
    first = draw(st.integers(-2, 2))
    lags = draw(st.sampled_from([f"x, {first + 3}, min_lag={first}", "x, 2, by=g", "x"]))
    covariates = st.sampled_from(
        ["z", "g", "lag(z, 2)", "rolling(z, 0, 2)", "ns(date, per_year=20)", "ns(z, df=2)"]
    )
    formula = " + ".join([f"y ~ dl({lags})", *draw(st.lists(covariates, max_size=3, unique=True))])
    missing = draw(st.sampled_from(["drop", "fill"]))
    return table, formula, {"time": "date", "group": "site", "missing": missing}


def assert_same_fit(formula, model, table, other):
    assert_same_numbers(design(formula, table, **model), design(formula, other, **model))
    options = {**QUICK, **model, "chains": 1, "draws": 5, "warmup": 5}
    first, second = (lw.fit(formula, rows, **options) for rows in (table, other))
    assert first.posterior.identical(second.posterior)
    assert (first.rows.total, second.rows.total) == (len(table), len(other))


@seeded
@given(panels(), st.integers(0, 1000))
def test_shuffling_never_changes_a_fit(panel, seed):
    table, formula, model = panel
    assert_same_fit(formula, model, table, table.sample(frac=1, random_state=seed))


@seeded
@given(panels(), st.sampled_from(["same", "reversed", "text", "dates", "missing", "pairs"]))
def test_the_index_never_changes_a_fit(panel, kind):
    table, formula, model = panel
    places = np.arange(len(table))
    index = {
        "same": places * 0,
        "reversed": places[::-1],
        "text": places.astype(str),
        "dates": pd.date_range("1990", periods=len(table), freq="W")[::-1],
        "missing": places * np.nan,
        "pairs": pd.MultiIndex.from_arrays([places % 2, places % 3]),
    }[kind]
    assert_same_fit(formula, model, table, table.set_axis(index))


@seeded
@given(panels(), st.lists(st.integers(-20, 20), min_size=1, max_size=3))
def test_deleting_a_date_is_the_same_as_blanking_it(panel, places):
    table, formula, model = panel
    blanked, rows = table.copy(), table.index[places]
    blanked.loc[rows, ["x", "z", "g", "y"]] = np.nan
    assert_same_fit(formula, model, blanked, table.drop(index=rows))
