"""`dl(x, before=...)` gives what padding the table by hand gives."""

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.model.build import build_design

QUICK = {"seed": 1, "chains": 2, "draws": 200, "check": False}


def people(lengths=(3, 40, 25, 1, 60)):
    random = np.random.default_rng(0)
    parts = []
    for who, length in enumerate(lengths):
        x = random.gamma(2, size=length)
        y = np.convolve(x, [1, 0.6, 0.3, 0.1])[:length] + random.normal(0, 0.3, length)
        parts.append(pd.DataFrame({"who": who, "day": 7 * who + np.arange(length), "x": x, "y": y}))
    return pd.concat(parts, ignore_index=True)


def by_hand(table, lags, before):
    values, starts = table.set_index(["who", "day"])["x"], table.groupby("who")["day"].min()
    return np.array(
        [
            [before if day - k < starts[who] else values.get((who, day - k), np.nan) for k in lags]
            for who, day in zip(table["who"], table["day"], strict=True)
        ]
    )


@pytest.mark.parametrize(("first", "last"), [(0, 6), (4, 6), (-2, 3), (0, 0), (0, 100), (-3, -1)])
def test_each_row_sees_the_stated_value_before_its_series(first, last):
    table = people().drop([5, 50]).sample(frac=1, random_state=1)
    table.loc[70, "x"] = np.nan
    model = Specification(f"y ~ dl(x, {last}, {first}, before=2.5)", time="day", group="who")
    design = build_design(Recipe(model), table, scope={})
    expected = by_hand(table, range(first, last + 1), 2.5)
    assert sorted(design.positions) == [*np.flatnonzero(~np.isnan(expected).any(axis=1))]
    np.testing.assert_array_equal(design.windows[0].histories(), expected[design.positions])


def test_no_row_is_lost_in_fitting_predicting_or_a_longer_lag(tmp_path):
    table = people()
    fit = lw.fit("y ~ dl(x, 5, before=0)", table, time="day", group="who", ar=0, **QUICK)
    assert fit.rows.used == len(table)
    assert fit.total()["mean"].item() == pytest.approx(2, abs=0.15)
    fit.save(tmp_path / "fit.nc")
    fit = lw.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(fit.predict(table)["mean"], fit.fitted()["mean"])
    assert fit.sensitivity().loc["longer lag", "mean"] == pytest.approx(2, abs=0.2)

    later = pd.DataFrame({"who": 0, "day": [3, 4], "x": [1.0, 2.0]})
    expected = fit.predict(pd.concat([table[:3], later], ignore_index=True))["mean"][3:]
    np.testing.assert_allclose(fit.forecast(later)["mean"], expected)


def test_filled_values_are_counted_apart_from_the_stated_ones():
    table = people().drop(20)
    model = Specification("y ~ dl(x, 5, before=0)", time="day", group="who", missing="fill")
    rows = build_design(Recipe(model), table, scope={}).rows
    assert (rows.used, rows.filled) == (len(table), {"x": 1})


@pytest.mark.parametrize(
    ("term", "message"),
    [("dl(x, 3, before='none')", "one finite number"), ("dl([x, day], before=0)", "is a history")],
)
def test_refusals(term, message):
    with pytest.raises(ValueError, match=message):
        lw.fit(f"y ~ {term}", people())
