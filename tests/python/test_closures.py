"""Absent days that may be holidays, or may be missing values."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

import lagwise as lw
from designs import QUICK, daily, design

DAYS = daily(2191, start="2015-01-01")
HOLIDAYS = USFederalHolidayCalendar().holidays("2015", "2021")
WORKING = DAYS[(DAYS.date.dt.day_of_week < 5) & ~DAYS.date.isin(HOLIDAYS)]


@pytest.mark.parametrize("missing", ["drop", "fill"])
@pytest.mark.parametrize("term", ["dl(x)", "dl(x, 2)", "lag(x, 1)", "rolling(x, 0, 3)"])
def test_working_days_with_holidays_need_a_step(term, missing):
    with pytest.raises(lw.DataError, match=r'01-19.*step="trading day".*step="business day"'):
        design(f"y ~ {term}", WORKING, time="date", missing=missing)


def test_a_given_step_settles_it():
    skipped = design("y ~ dl(x)", WORKING, time="date", step="trading day")
    assert skipped.rows.used == len(WORKING) - 60
    assert design("y ~ dl(x)", WORKING, time="date", step="business day").rows.used < 100


def test_a_model_without_lags_needs_no_step():
    assert design("y ~ x", WORKING, time="date").rows.used == len(WORKING)


def test_a_fit_reads_holidays_with_its_own_step():
    fit = lw.fit("y ~ dl(x, 1)", DAYS[DAYS.date.dt.day_of_week < 5], time="date", **QUICK)
    follows = np.busday_count(*(WORKING.date.to_numpy("M8[D]")[k:][:1499] for k in (0, 1))) == 1
    assert fit.predict(WORKING[:1500])["mean"].notna().tolist() == [False, *follows]


@pytest.mark.parametrize(
    ("closed", "step"), [([6], "Mon-Sat"), ([4, 5], "Sun-Thu"), ([4, 5, 6], "Mon-Thu")]
)
def test_another_working_week_is_named(closed, step):
    table = DAYS[~DAYS.date.dt.day_of_week.isin(closed)]
    with pytest.raises(lw.DataError, match=f'step="{step}"'):
        design("y ~ dl(x, 3)", table, time="date", missing="fill")
    assert design("y ~ dl(x, 3)", table, time="date", step=step).rows.used == len(table) - 3


def test_a_few_working_saturdays_do_not_hide_the_weekends():
    table = DAYS[(DAYS.date.dt.day_of_week < 5) | (DAYS.index % 350 == 2)]
    with pytest.raises(lw.DataError, match="Saturdays and Sundays"):
        design("y ~ dl(x, 3)", table, time="date")


def test_daily_holidays_are_refused_only_where_they_cost_nearly_all_rows():
    table = DAYS[~DAYS.date.isin(HOLIDAYS)]
    with pytest.raises(lw.DataError, match=r'88% of the rows.*"trading day".*step="day"'):
        design("y ~ dl(x)", table, time="date")
    assert design("y ~ dl(x, 3)", table, time="date").rows.used > 0.9 * len(table)
    assert design("y ~ dl(x)", table, time="date", missing="fill").rows.used > 0.9 * len(table)


def test_seasons_are_no_closures():
    table = DAYS[DAYS.date.dt.month.isin([6, 7]) & (DAYS.date != pd.Timestamp("2016-06-02"))]
    assert design("y ~ dl(x, 55)", table, time="date").rows.used == 6 * 6 - 2
