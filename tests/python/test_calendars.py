"""Keys in several columns, numbered weeks, and periods that start again each month or year."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from lagwise.checks.remedies import call
from lagwise.cli import build_app
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.model.build import build_design
from lagwise.tables.calendar import build_calendar
from lagwise.tables.dates import read_times
from lagwise.tables.keys import key_name
from lagwise.tables.steps import Step
from lagwise.tables.table import Table

INPUTS = Path(__file__).parent / "inputs"
QUICK = {"seed": 1, "chains": 2, "draws": 50, "check": False}
DAYS = pd.date_range("2011-01-01", "2014-12-31")
YMD = ["year", "month", "day"]


def design_of(table, lags=0, exposures=None, **model):
    recipe = Recipe(Specification(f"y ~ dl(x, {lags})", **model))
    return build_design(recipe, table, scope={}, exposures=exposures)


def calendar_of(times, step=None):
    return build_calendar(Table(pd.DataFrame({"t": times})), "t", None, step and Step.parse(step))


@pytest.mark.parametrize(
    ("file", "lags", "keys", "rows"),
    [
        ("us_weeks_2013.csv", 4, {"time": "epiweek"}, 152),
        ("us_weeks_2013.csv", 4, {"time": ["YEAR", "WEEK"]}, 152),
        ("us_weeks_2015.csv", 4, {"time": "epiweek"}, 152),
        ("us_weeks_2015.csv", 4, {"time": ["YEAR", "WEEK"]}, 152),
        ("us_weeks_2015.csv", 4, {"time": "epiweek", "step": "MMWR week"}, 152),
        ("us_weeks_2015.csv", 4, {"time": ["YEAR", "WEEK"], "step": "ISO week"}, 148),
        ("dekads.csv", 6, {"time": "date"}, 174),
        ("year_month_day.csv", 3, {"time": YMD}, 83),
        ("two_group_columns.csv", 3, {"time": "date", "group": ["site", "monitor"]}, 111),
        ("no_data_word.csv", 3, {"time": "date"}, 52),
    ],
)
def test_published_calendars_keep_their_rows(file, lags, keys, rows):
    assert design_of(lw.read_table(INPUTS / file), lags, **keys).rows.used == rows


@pytest.mark.parametrize(
    ("columns", "step", "expected"),
    [
        ({"Day": 31, "Month": "Jan", "Year": 2020}, None, "2020-01-31"),
        ({"ano": 2020, "mes": 2, "dia": 29, "hora": 7}, None, "2020-02-29 07:00"),
        ({"yyyy": 2020, "mm": 3}, None, "2020-03-01"),
        ({"Jahr": 2020, "Monat": 3}, "month", "2020-03-01"),
        ({"Jahr": 2020, "Woche": 3}, "week", "2020-01-13"),
        ({"MMWR Year": 2015, "MMWR Week": "W01"}, "MMWR week", "2015-01-04"),
        ({"year": 2020, "quarter": "Q3"}, None, "2020-07-01"),
        ({"year": 2020, "day_of_year": 366}, None, "2020-12-31"),
        ({"year": 2020, "dayofyear": 32, "hour": 1330}, None, "2020-02-01 13:30"),
        ({"year": 1659, "day": 32, "hour": "13:20"}, None, "1659-02-01 13:20"),
        ({"year": 2020, "dekad": 36}, None, "2020-12-21"),
        ({"year": 2021, "pentad": 73}, None, "2021-12-27"),
        ({"year": 2020, "month": 2, "pentad": 6}, None, "2020-02-26"),
        ({"date": "31/01/2020", "hour": 24}, None, "2020-02-01"),
        ({"day": "2020-01-31", "Time": "12.30.00"}, None, "2020-01-31 12:30"),
        ({"date, local": 20200131, "clock": "1:05 PM"}, None, "2020-01-31 13:05"),
    ],
)
def test_a_time_in_several_columns(columns, step, expected):
    frame = pd.DataFrame([columns, {**columns, [*columns][-1]: None}])
    times = read_times(Table(frame), key_name([*columns]), step and Step.parse(step))
    assert times[0] == pd.Timestamp(expected)
    assert pd.isna(times[1])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"year": 2021, "month": 2, "day": 29}, "'2021:2:29' in row 0: there is no such time"),
        ({"year": 2021, "week": 53}, "no such time"),
        ({"date": "2020-01-01", "hour": 25}, "no such time"),
        ({"year": 21, "month": 2}, "four digits"),
        ({"year": 2021, "month": 2.5}, "whole number"),
        ({"year": 2021, "month": "spring"}, "cannot be read as the month"),
        ({"Jahr": 2021, "Nummer": 2}, "cannot tell .* step="),
        ({"month": 2, "day": 2}, "cannot tell"),
        ({"year": 2021, "month": 2, "week": 1}, "cannot tell"),
    ],
)
def test_parts_that_make_no_time_are_refused(columns, message):
    with pytest.raises(lw.DataError, match=message):
        read_times(Table(pd.DataFrame([columns])), key_name([*columns]))


def test_a_misspelt_part_is_named():
    with pytest.raises(lw.DataError, match="no column 'mnth'; did you mean 'month'"):
        design_of(lw.read_table(INPUTS / "year_month_day.csv"), time=["year", "mnth", "day"])


def numbered(first_day):
    """Weeks belong to the year of their fourth day, and are counted from its first such week."""
    starts = pd.date_range("1995-01-10", "2030-01-01", freq=first_day)
    middles = starts + pd.Timedelta(days=3)
    return starts, 100 * middles.year + (middles.day_of_year - 1) // 7 + 1


@pytest.mark.parametrize("first_day", ["W-MON", "W-SUN"])
def test_week_53_tells_the_system(first_day):
    starts, numbers = numbered(first_day)
    for times in numbers, [f"{each // 100}-W{each % 100:02}" for each in numbers]:
        assert (calendar_of(times).times == starts).all()


@pytest.mark.parametrize("weeks", [52, 53])
def test_years_that_all_have_as_many_weeks(weeks):
    calendar = calendar_of([100 * y + w for y in range(2010, 2022) for w in range(1, weeks + 1)])
    assert (np.diff(calendar.keys) == 1).all()
    assert str(calendar.step) == "week from 1 January"


def test_a_later_table_is_read_in_the_fitted_system_of_weeks(tmp_path):
    table = lw.read_table(INPUTS / "us_weeks_2013.csv")
    lw.fit("y ~ dl(x, 2) + s(epiweek)", table, time="epiweek", **QUICK).save(tmp_path / "fit.nc")
    fit, later = lw.load(tmp_path / "fit.nc"), table.query("201501 <= epiweek <= 201509")
    expected = fit.fitted()["mean"].to_numpy()[table.index.isin(later.index)]
    np.testing.assert_allclose(fit.predict(later)["mean"][2:], expected[2:])


NO_LEAP = DAYS.day_of_year - (DAYS.is_leap_year & (DAYS.month > 2))
PERIODS = {
    "dekads": (DAYS.day.isin([1, 11, 21]), "dekad"),
    "dekads by their ends": (DAYS.day.isin([10, 20]) | DAYS.is_month_end, "dekad"),
    "dekads by their middles": (DAYS.day.isin([5, 15, 25]), "dekad"),
    "pentads of the month": (DAYS.day.isin(range(1, 27, 5)), "5 days from the 1st"),
    "their ends": (DAYS.day.isin(range(5, 26, 5)) | DAYS.is_month_end, "5 days from the 1st"),
    "half months": (DAYS.day.isin([1, 16]), "15 days from the 1st"),
    "pentads": ((NO_LEAP % 5 == 1), "5 days from 1 January"),
    "composites": (DAYS.day_of_year % 8 == 1, "8 days from 1 January"),
    "longer composites": (DAYS.day_of_year % 16 == 1, "16 days from 1 January"),
    "53 weeks": (DAYS.day_of_year % 7 == 1, "week from 1 January"),
    "52 weeks": ((DAYS.day_of_year % 7 == 1) & (DAYS.day_of_year < 365), "week from 1 January"),
}


@pytest.mark.parametrize("name", PERIODS)
@pytest.mark.parametrize("is_given", [False, True])
def test_periods_that_start_again_follow_one_another(name, is_given):
    chosen, step = PERIODS[name]
    kept = np.delete(np.arange(chosen.sum()), [7, 30, 31])
    calendar = calendar_of(DAYS[chosen][kept], step if is_given else None)
    assert ([*calendar.keys], str(calendar.step)) == ([*kept], step)


def test_the_first_and_the_fifteenth_are_half_months():
    assert (np.diff(calendar_of(DAYS[DAYS.day.isin([1, 15])]).keys) == 1).all()


@pytest.mark.parametrize("dates", [DAYS[::7], DAYS[PERIODS["dekads"][0]]])
def test_one_stray_date_is_still_refused(dates):
    with pytest.raises(lw.DataError, match="not evenly spaced"):
        calendar_of(dates.where(dates != dates[40], dates[40] + pd.Timedelta(days=1)))


@pytest.mark.parametrize("name", ["dekads", "dekads by their ends"])
def test_a_day_is_matched_to_its_dekad(name):
    series = {"t": DAYS[PERIODS[name][0]], "x": np.arange(144.0)}
    design = design_of({"t": DAYS, "y": np.sin(DAYS.day)}, exposures=series, time="t")
    expected = 36 * (DAYS.year - 2011) + 3 * DAYS.month - 3 + np.minimum((DAYS.day - 1) // 10, 2)
    assert [*design.windows[0].histories()[:, 0]] == [*expected]


def monitors():
    table = lw.read_table(INPUTS / "two_group_columns.csv")
    dates = table["date"].dt
    return table.assign(
        year=dates.year, month=dates.month, day=dates.day, n=(3 * table["y"].abs()) // 1
    )


@pytest.mark.parametrize("more", ["", " + (1 | site:monitor)"])
def test_keys_in_several_columns_fit_as_one_column_does(more, tmp_path):
    table, formula = monitors(), "n ~ dl(x, 3)" + more
    table["unit"] = table["site"].astype(str) + ":" + table["monitor"].astype(str)
    past, future = table.query("date < '2015-02-05'"), table.query("date >= '2015-02-05'")
    options = {"family": "poisson", **QUICK}
    one = lw.fit(
        "n ~ dl(x, 3)" + " + (1 | unit)" * bool(more), past, time="date", group="unit", **options
    )
    past, future = (each.drop(columns=["date", "unit"]) for each in (past, future))
    lw.fit(formula, past, time=YMD, group=("site", "monitor"), **options).save(tmp_path / "fit.nc")
    fit = lw.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(fit.curve(), one.curve())
    np.testing.assert_allclose(fit.forecast(future), one.forecast(table.loc[future.index]))
    np.testing.assert_allclose(fit.predict(past), one.predict(table.loc[past.index]))
    np.testing.assert_allclose(
        fit.attributable(exposure=past), one.attributable(exposure=table.loc[past.index])
    )
    again = eval(call(fit.data)[:-1] + ", **QUICK)", {**globals(), "table": past})
    np.testing.assert_allclose(again.curve(), fit.curve())


def test_exposures_are_matched_by_the_columns_of_the_group_that_they_have():
    table = monitors()
    series = table.query("monitor == 1")[[*YMD, "site", "x"]]
    design = design_of(table.drop(columns="x"), 0, series, time=YMD, group=["site", "monitor"])
    expected = table.drop(columns="x").merge(series, "left")["x"].to_numpy()
    assert design.rows.used == len(table)
    np.testing.assert_array_equal(design.windows[0].histories()[:, 0], expected[design.positions])


def test_several_columns_at_many_sites_and_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = monitors().drop(columns="date")
    keys = {"time": YMD, "group": ["monitor"], "threads": 1, "out": "run"}
    sites = lw.fit_many("y ~ dl(x, 3)", table, by="site", **keys, **QUICK)
    assert sum(sites[site].rows.used for site in sites) == 111
    table.to_csv("data.csv", index=False)
    words = "--time year,month,day --group site,monitor --draws 50 --no-check --out out"
    CliRunner().invoke(build_app(), ["fit", "data.csv", "y ~ dl(x, 3)", *words.split()])
    result = CliRunner().invoke(build_app(), ["predict", "out/fit.nc", "data.csv"])
    printed = pd.read_csv(io.StringIO(result.stdout))
    assert [*printed][1:6] == ["site", "monitor", *YMD]
    assert printed["mean"].count() == 111
