"""Columns of times: how they are read, which step is found, and how steps are counted."""

import datetime as dt
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagwise import DataError
from lagwise.tables.calendar import build_calendar
from lagwise.tables.dates import read_times
from lagwise.tables.steps import Step
from lagwise.tables.table import Table


def read(values):
    return read_times(Table(pd.DataFrame({"t": values})), "t")


def count(values, step=None, groups=None):
    """The step's name, and the steps from each row to the next."""
    frame = pd.DataFrame({"t": values, "g": groups})
    step = Step.parse(step) if isinstance(step, str | int | float) else step
    calendar = build_calendar(Table(frame), "t", None if groups is None else "g", step)
    gaps = np.delete(np.diff(calendar.keys), calendar.group_starts[1:] - 1)
    return str(calendar.step), gaps.tolist()


def dates(frequency, periods=60, start="2019-12-01", **options):
    return pd.date_range(start, periods=periods, freq=frequency, unit="us", **options)


DAYS, MONTHS, QUARTERS = dates("D", 400), dates("MS"), dates("QS", start="1990-01-01")


@pytest.mark.parametrize(
    ("times", "spelling"),
    [
        *[
            (DAYS, spelling)
            for spelling in (  # noqa: SIM905
                "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%Y%m%d|%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%d-%m-%Y|%d/%m/%y|"
                "%m/%d/%y|%y-%m-%d|%d %b %Y|%d-%b-%y|%d%b%Y|%B %d, %Y|%A, %d %B %Y|%Y-%b-%d|"
                "%Y年%m月%d日| %Y-%m-%d |%Y-%m-%dT00:00:00|%d/%m/%Y 0:00|%Y%j"
            ).split("|")
        ],
        *[(MONTHS, s) for s in ("%Y-%m", "%Y%m", "%m/%Y", "%b %Y", "%B-%Y", "%YM%m", "%Y:%m")],
        *[(MONTHS, s) for s in ("%Y.%m", "%m.%Y")],
        (dates("MS", 720, "1955-01-01"), "%b-%y"),
        (dates("W-MON"), "%G-W%V"),
        (dates("W-MON", 120), "%G%V"),
        *[(dates("h", 999), s) for s in ("%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%Y%m%d%H")],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_spellings_give_the_dates_written(times, spelling):
    assert read(times.strftime(spelling)).tolist() == times.tolist()


@pytest.mark.parametrize("spelling", ["{}Q{}", "{}-Q{}", "{} q{}", "Q{1} {0}", "{}{}", "{}.{}"])
def test_quarters(spelling):
    text = [spelling.format(each.year, each.quarter) for each in QUARTERS]
    assert read(text).tolist() == QUARTERS.tolist()


@pytest.mark.parametrize(
    "values",
    [
        DAYS.date,
        DAYS.to_pydatetime().astype(object),
        DAYS.as_unit("s"),
        DAYS.to_period("D"),
        pd.Series(list(DAYS.to_period("D")), dtype=object),
        pd.Categorical(DAYS.strftime("%d/%m/%Y")),
        pd.array(DAYS.date, dtype=pd.ArrowDtype(pa.date32())),
        pd.array(DAYS, dtype=pd.ArrowDtype(pa.timestamp("ms", "Asia/Tokyo"))),
        pd.array(DAYS.strftime("%Y%m%d").astype(int), dtype="Int64"),
        DAYS.strftime("%Y%m%d").astype(float),
        DAYS - DAYS[0],
        [*DAYS[:9].date, *DAYS[9:].strftime("%Y-%m-%d")],
    ],
    ids=range(12),
)
def test_any_type_of_date_is_daily(values):
    assert count(values) == ("day", [1] * 399)


def test_missing_times_stay_missing():
    assert read(["31/01/2020", None, " ", "01/02/2020"]).isna().tolist() == [0, 1, 1, 0]
    assert read([20200131, np.nan, 20200201]).isna().tolist() == [0, 1, 0]


def test_midnight_may_be_written_as_24_00_or_left_out():
    assert count(["13/01/2020 23:00", "13/01/2020 24:00", "14/01/2020 1:00"]) == ("hour", [1, 1])
    assert count(["13/01/2020 23:00", "14/01/2020", "14/01/2020 1:00"]) == ("hour", [1, 1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (MONTHS.strftime("%d/%m/%Y"), "day first or month first.*--date-format"),
        (dates("W").strftime("%d/%m/%y"), "day first or year first"),
        (dates("D", 90, "2021-01-01").strftime("%b-%d"), "with its year or with its day"),
        (["2020-02-28", "2020-02-30", "2020-03-01"], "'2020-02-30' in row 1: there is no such"),
        (["13/01/2020", "14/01/2020", "01/15/2020"], "'01/15/2020' in row 2"),
        (["2020-01-13", "2020-01-14", "15/01/2020"], "row 2: .*not written like the others"),
        (["2020-01-13", "soon", "2020-01-15"], "'soon' in row 1"),
        (["1", "2", "Total"], "'Total' in row 2"),
        (["2020-01-01T00:00Z", "2020-01-01T01:00Z", "2020-01-01T02:00"], "row 2: only some"),
        ([*DAYS.strftime("%Y%m%d").astype(int), 20200231], "20200231 in row 400"),
        (DAYS.strftime("%d%m%Y").astype(int), "without separators"),
        (DAYS.strftime("%y%m%d").astype(int), "without separators"),
        (["2013-W52", "2013-W53"], "no such week"),
        ([1, np.inf], "finite"),
        ([True, False], "must hold dates or numbers"),
    ],
    ids=range(15),
)
def test_unclear_times_are_refused(values, message):
    with pytest.raises(DataError, match=message):
        read(values)


REGULAR = [
    (dates("h"), "hour"),
    (dates("15min"), "15 minutes"),
    (dates("250ms"), "0.25 seconds"),
    (dates("36h"), "36 hours"),
    (dates("D"), "day"),
    (dates("3D"), "3 days"),
    (dates("B"), "business day"),
    *[(dates(f), "week") for f in ("W-SUN", "W-WED")],
    (dates("14D"), "2 weeks"),
    (dates("28D"), "4 weeks"),
    *[(dates(f), "month") for f in ("MS", "ME", "BMS", "BME", "WOM-3FRI")],
    (MONTHS + pd.Timedelta(days=14), "month"),
    *[(dates(f), "quarter") for f in ("QS", "QE", "BQE", "QS-FEB")],
    *[(dates(f, start="1500-01-01"), "year") for f in ("YS", "YE-JUN", "BYE")],
    (pd.period_range("2001", periods=60, freq="Q"), "quarter"),
    (pd.period_range("2001", periods=60, freq="W"), "week"),
    (np.arange(1950, 2010), "1"),
    (np.arange(200_001, 200_301), "1"),
    (np.arange(43_831, 44_031), "1"),
    (np.arange(-30, 270, 5), "5"),
    (np.arange(60) / 10, "0.1"),
    (np.round(1990 + np.arange(60) / 12, 2), "month"),
    (np.round(1990 + (np.arange(60) + 0.5) / 12, 3), "month"),
    (1990 + np.arange(60) / 4, "quarter"),
    (1990 + np.arange(160) / 52, "0.019231"),
    # Each of these crosses a clock change.
    (dates("h", start="2020-10-24", tz="Europe/London"), "hour"),
    (dates("h", start="2020-03-28", tz="Europe/London"), "hour"),
    (dates("6h", start="2020-03-25").tz_localize("Europe/Berlin"), "6 hours"),
    (dates("D", start="2020-03-01", tz="America/New_York"), "day"),
    (dates("D", start="2020-03-01", tz="Europe/London").tz_convert("UTC"), "day"),
    (dates("D", start="2020-03-01", tz="UTC").tz_convert("Atlantic/Azores"), "day"),
    (dates("B", start="2020-03-01", tz="Australia/Sydney"), "business day"),
    (dates("MS", tz="Europe/Berlin"), "month"),
]


@pytest.mark.parametrize(("times", "step"), REGULAR, ids=range(len(REGULAR)))
def test_even_times_are_one_step_apart(times, step):
    assert count(times) == (step, [1] * (len(times) - 1))
    if getattr(times, "tz", None):
        with_offsets = [each.isoformat() for each in times]
        assert count(with_offsets) == count(times)
        assert count([dt.datetime.fromisoformat(each) for each in with_offsets]) == count(times)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.sampled_from(REGULAR), st.sets(st.integers(0, 59), max_size=12), st.randoms())
def test_deleting_and_shuffling_change_neither_step_nor_place(case, deleted, random):
    times, step = case
    kept = np.delete(np.arange(len(times)), list(deleted))
    assert count(times[random.sample(list(kept), len(kept))]) == (step, np.diff(kept).tolist())


def test_summers_only():
    summers = [day for year in (2001, 2002) for day in dates("D", 92, f"{year}-06-01")]
    assert count(summers) == ("day", [1] * 91 + [274] + [1] * 91)
    assert count(MONTHS[MONTHS.month.isin([6, 7, 8])][:5]) == ("month", [1, 1, 10, 1])


def test_one_absent_weekend_does_not_make_business_days():
    assert count(dates("B", 10, "2020-01-06")) == ("day", [1, 1, 1, 1, 3, 1, 1, 1, 1])


def test_a_holiday_is_missing_among_business_days_and_skipped_among_trading_days():
    days = dates("B", 40).drop(pd.Timestamp("2019-12-25"))
    assert count(days) == ("business day", [1] * 16 + [2] + [1] * 21)
    assert count(days, "trading day") == ("trading day", [1] * 38)
    assert count([*days, pd.Timestamp("2020-06-01")], "trading day")[1][-1] > 80


def test_other_working_weeks():
    days = DAYS[DAYS.day_of_week != 6]
    assert count(days)[0] == "day"
    assert set(count(days, "Mon-Sat")[1]) == {1}
    assert set(count(DAYS[~DAYS.day_of_week.isin([4, 5])], "Sunday to Thursday")[1]) == {1}
    with pytest.raises(DataError, match=r"2019-12-07.*not a business day"):
        count(days, "business day")


def test_groups_may_start_their_weeks_on_different_days():
    times, groups = [*dates("W-MON", 9), *dates("W-THU", 9)], ["a"] * 9 + ["b"] * 9
    assert count(times, groups=groups) == ("week", [1] * 16)
    with pytest.raises(DataError, match=r"not evenly spaced.*group="):
        count(times)


def test_readings_that_are_a_little_late():
    late = pd.to_timedelta(np.random.default_rng(1).integers(-20, 20, 60), unit="s")
    assert count(dates("h") + late) == ("hour", [1] * 59)
    assert count(dates("D") + pd.Timedelta(hours=9) + 300 * late) == ("day", [1] * 59)


def moved(times, place, **by):
    return times.delete(place).insert(place, times[place] + pd.Timedelta(**by))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (moved(dates("W-FRI"), 20, days=-1), "row 20.*6 days after.*usual step is 1 week"),
        (moved(dates("h"), 20, minutes=30), "row 20.*90 minutes after"),
        (DAYS[DAYS.day_of_week.isin([0, 2, 4])], "not evenly spaced"),
        (DAYS[DAYS.day.isin([1, 5, 20])], "not evenly spaced"),
        ((MONTHS - pd.Timestamp("1899-12-30")).days, "not evenly spaced"),
        (np.random.default_rng(1).uniform(0, 100, 60), "not evenly spaced"),
        (np.r_[0:60, 10**17], "over 999,999 steps"),
        (np.r_[0:60, 1e300], "too large"),
    ],
    ids=range(8),
)
def test_uneven_times_are_refused(times, message):
    with pytest.raises(DataError, match=message):
        count(times)


def test_a_given_step_counts_each_time_in_its_step():
    assert count(moved(dates("W-FRI"), 20, days=-1), "week") == ("week", [1] * 59)
    assert count(moved(dates("W-SUN"), 20, days=1), "week") == ("week", [1] * 59)
    assert count(["2020-01-30", "2020-02-02", "2020-04-15"], "month") == ("month", [1, 2])
    assert count(dates("B", 30), "day")[1][:5] == [1, 1, 1, 1, 3]
    assert count([1990, 1992, 1994], "year") == ("year", [2, 2])
    assert count([0, 10, 20], 5) == ("5", [2, 2])


@pytest.mark.parametrize(
    ("times", "step", "message"),
    [
        (DAYS, "week", "same time"),
        (DAYS, 7, "'7 days'"),
        ([1, 2, 3], "week", "holds numbers"),
        ([0, 2, 5], 2, "not evenly spaced"),
    ],
    ids=range(4),
)
def test_a_step_that_does_not_suit_is_refused(times, step, message):
    with pytest.raises(DataError, match=message):
        count(times, step)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("day", ["day", "Daily", "D", "1d", "1 day", "24h", "days"]),
        ("week", ["weekly", "W", "W-MON", "7D", "7 days", "1-week"]),
        ("2 weeks", ["2 weeks", "2W", "fortnight", "14d"]),
        ("business day", ["B", "business_day", "business-days", "weekdays", "Mon-Fri"]),
        ("month", ["M", "MS", "ME", "BME", "monthly"]),
        ("quarter", ["Q", "QE-DEC", "3 months", "quarterly"]),
        ("year", ["Y", "annual", "12 months"]),
        ("30 minutes", ["30min", "0.5 hours", "half-hourly"]),
        ("0.5", [0.5, ".5", np.float64(0.5)]),
    ],
)
def test_spellings_of_steps(name, spellings):
    assert {str(Step.parse(each)) for each in spellings} == {name}


@pytest.mark.parametrize(
    "text", ["", "m", "ms", "often", "0 days", "1.5 days", -1, 0, np.nan, np.inf, True, [1]]
)
def test_bad_steps_are_refused(text):
    with pytest.raises(ValueError, match="step must be"):
        Step.parse(text)


def test_a_found_step_reads_a_new_table():
    found = build_calendar(Table(pd.DataFrame({"t": dates("B")})), "t", None, None).step
    assert count(["2021-01-08", "2021-01-11"], Step(**asdict(found))) == ("business day", [1])
    assert count(dates("14D", 3), Step(7, "day")) == ("week", [2, 2])
    with pytest.raises(DataError, match="not evenly spaced"):
        count(dates("10D"), Step(7, "day"))


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%y/%m/%d"])
def test_months_with_short_years_are_not_taken_for_days(spelling):
    months = dates("MS", 276, "2001")
    with pytest.raises(DataError, match="date_format="):
        read(months.strftime(spelling))
    assert read(months.strftime("%d-%b-%y")).tolist() == months.tolist()


def test_years_with_two_digits_are_not_taken_for_days():
    with pytest.raises(DataError, match="date_format="):
        read(dates("YS", 20, "2001").strftime("%d/%m/%y"))


def test_a_short_year_may_come_before_a_months_name():
    assert read(DAYS[:50].strftime("%y-%b-%d")).tolist() == DAYS[:50].tolist()


def test_months_and_weeks_need_no_leading_zero():
    assert count([int(f"{each.year}{each.month}") for each in MONTHS]) == ("month", [1] * 59)
    weeks = [each.isocalendar() for each in dates("W-MON", 100)]
    for spelling in "{}{}", "{}.{:02}":
        assert count([float(spelling.format(*each)) for each in weeks]) == ("week", [1] * 99)


def test_days_and_months_are_not_put_in_the_order_of_numbers():
    with pytest.raises(DataError, match="days and months"):
        read(DAYS[:100].strftime("%d.%m").astype(float))
