"""Inputs that trip other tools. Those about running are in test_running and test_diagnostics."""

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from designs import CURVE, QUICK, daily, design, matrix


def test_a_deleted_day_and_a_blank_exposure_give_the_same_fit():
    table = daily()
    blank = table.assign(x=table.x.mask(table.index == 49))
    first, second = (
        lw.fit("y ~ dl(x, 3)", rows, time="date", **QUICK) for rows in (table.drop(index=49), blank)
    )
    assert first.rows.used == second.rows.used == 93
    assert first.posterior.identical(second.posterior)
    assert first.rows.lost == {
        "without enough history": 3,
        "with a missing date among their lags": 3,
    }
    assert second.rows.lost == {"without enough history": 3, "missing x at some lag": 4}


def test_no_lag_reaches_into_the_summer_before():
    table = daily(1096).loc[lambda rows: rows.date.dt.month.isin([6, 7, 8])]
    fit = lw.fit("y ~ dl(x, 10)", table, time="date", **QUICK)
    assert fit.rows.used == 246
    assert np.count_nonzero(~fit.data.design.continues) == 3


def test_sorted_reversed_and_shuffled_tables():
    table = daily()
    fit = lw.fit("y ~ dl(x, 3) + g", table, time="date", **QUICK)
    for rows in (table[::-1], table.sample(frac=1, random_state=0)):
        other = lw.fit("y ~ dl(x, 3) + g", rows, time="date", **QUICK)
        assert other.posterior.identical(fit.posterior)
        pd.testing.assert_frame_equal(other.predict(rows), fit.predict(table).loc[rows.index])


def test_two_groups_share_dates_but_one_group_cannot_repeat_one():
    table = pd.concat([daily(30, 0).assign(city="Leeds"), daily(30, 1).assign(city="York")])
    fit = lw.fit("y ~ dl(x, 3)", table, time="date", group="city", **QUICK)
    assert fit.rows.used == 54
    assert np.count_nonzero(~fit.data.design.continues) == 2
    with pytest.raises(lw.DataError, match=r"2020-01-11.*city York"):
        lw.fit("y ~ dl(x, 3)", pd.concat([table, table[40:41]]), time="date", group="city")
    with pytest.raises(lw.DataError, match="name their column in group="):
        lw.fit("y ~ dl(x, 3)", table, time="date")


def test_a_blank_cell_under_a_repeated_label_loses_one_row():
    first, second = daily(50), daily(50, 1, "2020-02-20")
    second.loc[20, "z"] = np.nan
    fit = lw.fit("y ~ dl(x, 3) + z", pd.concat([first, second]), time="date", **QUICK)
    assert fit.rows.lost == {"without enough history": 3, "missing z": 1}


def test_lag_never_jumps_a_gap():
    table = {"day": [1, 2, 10, 11], "z": [1.0, 2.0, 10.0, 11.0], "y": [0.0] * 4}
    assert matrix(design("y ~ lag(z, 1)", table, time="day"))["lag(z, 1)"].to_dict() == {
        1: 1,
        3: 10,
    }


def test_stacked_cities_with_different_baselines_show_no_effect():
    cities = [daily(300, city, curve=[0.0]).assign(city=city) for city in range(2)]
    table = pd.concat([t.assign(x=t.x + 10 * t.city, y=t.y + 50 * t.city) for t in cities])
    fit = lw.fit("y ~ dl(x, 5) + z + g", table, time="date", group="city", **QUICK)
    for effects in (fit.curve(), fit.total()):
        assert ((effects.lower < 0) & (effects.upper > 0)).all()
    assert fit.total().upper.item() < 0.2


def test_five_days_are_refused():
    with pytest.raises(lw.DataError, match="only 2 usable rows"):
        lw.fit("y ~ dl(x, 3)", daily(5), time="date")


def test_one_event_in_each_history_identifies_only_differences():
    rng = np.random.default_rng(0)
    history = np.eye(4)[rng.integers(4, size=200)]
    table = {"event": history, "y": history @ CURVE + 0.1 * rng.normal(size=200)}
    fit = lw.fit("y ~ dl(event)", table, **QUICK)
    assert "identify only differences between the lags of event" in repr(fit)
    np.testing.assert_allclose(np.diff(fit.curve()["mean"]), np.diff(CURVE), atol=0.08)


def test_redundant_columns_are_named_and_change_nothing_else():
    cells = np.array([("a", "2020"), ("a", "2021"), ("b", "2020"), ("c", "2021")])
    table = daily(200)
    table[["g", "year"]] = cells[np.arange(200) % 4]
    table = table.assign(year="y" + table.year, cell=table.g + table.year)
    crossed = lw.fit("y ~ dl(x, 3) + z + g * year", table, ar=0, **QUICK)
    plain = lw.fit("y ~ dl(x, 3) + z + cell", table, ar=0, **QUICK)
    assert "left out: g:year" in repr(crossed)
    names = ["x[0]", "x[1]", "x[2]", "x[3]", "z", "sigma"]
    one, other = crossed.summary().loc[names], plain.summary().loc[names]
    error = np.sqrt(one.sd**2 / one.ess_bulk + other.sd**2 / other.ess_bulk)
    assert (abs(one["mean"] - other["mean"]) < 5 * error).all()

    found = crossed.predict(table.assign(year="y2020"))[3:]
    assert found["mean"].isna().equals(table.g[3:] == "c")  # c was never seen in 2020


def test_an_unseen_level_is_an_error():
    table = daily().replace({"g": {"c": "a"}})
    fit = lw.fit("y ~ dl(x, 3) + g", table, **QUICK)
    table.loc[50, "g"] = "z"
    with pytest.raises(lw.DataError, match="'g' is 'z' in row 50"):
        fit.predict(table)


def test_two_dates_a_million_steps_apart_are_refused():
    table = daily().assign(day=np.append(np.arange(99), 10**6 + 98))
    with pytest.raises(lw.DataError, match="in row 99: that is over 999,999 steps"):
        lw.fit("y ~ dl(x, 3)", table, time="day")


def test_thousands_of_groups():
    rng = np.random.default_rng(0)
    baselines = 10 * rng.normal(size=(5000, 1))
    x = baselines + rng.normal(size=(5000, 8))
    y = baselines + x + 0.5 * np.roll(x, 1, axis=1) + rng.normal(size=x.shape)
    table = {"unit": np.arange(40_000) // 8, "x": x.ravel(), "y": y.ravel()}
    curve = lw.fit("y ~ dl(x, 2)", table, group="unit", ar=0, **{**QUICK, "draws": 50}).curve()
    assert (abs(curve["mean"] - [1, 0.5, 0]) < 4 * curve.sd).all()
    assert curve.sd.max() < 0.01


def test_the_drug_trial_agrees_with_least_squares(shared):
    table = pd.read_csv(shared / "data" / "drug.csv")
    weeks = ["day22.28", "day15.21", "day8.14", "day1.7"]
    history = " + ".join(f"[{week}] * 7" for week in weeks)
    fit = lw.fit(f"out ~ dl({history}, name='dose') + sex", table, **QUICK)
    columns = np.column_stack([table[weeks], np.ones(200), table.sex == "M"])
    for week, expected in enumerate(np.linalg.lstsq(columns, table.out)[0][:4]):
        found = fit.total(lags=(7 * week, 7 * week + 6)).iloc[0]
        assert found.lower < expected < found.upper
    assert fit.rows.used == 200
    assert "only 4 of the 28 dimensions" in repr(fit)
