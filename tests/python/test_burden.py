"""Attributable events by period and under other exposures, against plain calculations."""

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from climates import FORMULA, MODEL, PARTS, city, plain_backward, plain_projection, summary

TABLE = city().sample(frac=1, random_state=0)  # so that nothing leans on the order of the rows
DAYS = TABLE.sort_values("date").set_index("date")
ESTIMATES = ["mean", "sd", "lower", "upper"]


@pytest.fixture(scope="module")
def fit():
    return lw.fit(FORMULA, TABLE, **MODEL)


def future(first="2051", last="2069-12-31", warming=3):
    dates = pd.date_range(first, last)
    noise = np.random.default_rng(5).normal(0, 3, len(dates))
    return pd.Series(12 + warming - 7 * np.cos(dates.day_of_year / 58.1) + noise, dates)


def assert_close(found, draws, rtol=1e-9):
    np.testing.assert_allclose(found[ESTIMATES], summary(draws), rtol, atol=rtol * draws.std())


@pytest.mark.parametrize("reference", [None, 15])
@pytest.mark.parametrize("by", ["year", "decade", "month", "is_weekend"])
def test_fractions_by_period_or_column_match_a_plain_calculation(fit, by, reference):
    found = fit.attributable(reference=reference, by=by, table=TABLE if by in TABLE else None)
    days = DAYS.iloc[3:]
    years = days.index.year
    labels = {"year": years, "decade": years // 10 * 10, "month": days.index.month}
    labels, attributed = labels.get(by, days.is_weekend), plain_backward(fit, DAYS, reference)
    assert found.index.names == [by, "part"]
    assert found.index.tolist() == [(key, part) for key in sorted({*labels}) for part in PARTS]
    for key in {*labels}:
        rows = np.asarray(labels == key)
        assert_close(
            found[found.index.get_level_values(by) == key],
            attributed[rows].sum(axis=0) / days.y[rows].sum(),
        )


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_periods_add_up_to_the_whole_and_lost_rows_count_in_their_own_year(direction):
    table = TABLE.assign(t=TABLE.t.mask(TABLE.date.between("2009-03-01", "2009-08-01")))
    fit, asked = lw.fit(FORMULA, table, **MODEL), {"direction": direction}
    numbers = fit.attributable(by=["year", "month"], number=True, **asked)["mean"]
    whole = fit.attributable(number=True, **asked)["mean"]
    np.testing.assert_allclose(numbers.groupby("part").sum()[PARTS], whole)
    fractions, events = fit.attributable(by=["year", "month"], **asked)["mean"], DAYS.y
    assert numbers[2010, 1, "total"] == pytest.approx(
        fractions[2010, 1, "total"] * events["2010-01"].sum()
    )
    assert np.isnan(fractions[2009, 5, "total"])
    assert numbers[2009, 5, "total"] == pytest.approx(
        whole["total"] * events["2009-05"].sum() / events.sum()
    )


def test_a_rate_is_per_100000_person_years(fit):
    numbers = fit.attributable(by="year", number=True)[ESTIMATES]
    rates = fit.attributable(by="year", population=250_000)
    np.testing.assert_allclose(rates.loc[2008], numbers.loc[2008] / 2.5 / (366 / 365.25))
    table = TABLE.assign(people=np.where(TABLE.date.dt.year == 2009, 1e5, 4e5))
    rates = fit.attributable(by="year", population="people", table=table)
    np.testing.assert_allclose(rates.loc[2009], numbers.loc[2009] / (365 / 365.25))
    assert "100,000 person-years" in rates.attrs["remark"]


@pytest.mark.parametrize("reference", [None, 15])
def test_a_projection_matches_a_plain_calculation_and_counts_what_is_outside(fit, reference):
    series = future()
    found = fit.attributable(reference=reference, exposure=series, by="decade", number=True)
    attributed, baseline = plain_projection(fit, DAYS, series, reference)
    is_outside = ~series.between(TABLE.t.min(), TABLE.t.max())
    for decade in (2050, 2060):
        rows = series.index.year // 10 * 10 == decade
        assert_close(found.loc[decade], attributed[rows].sum(axis=0), 1e-4)
        assert found.loc[(decade, "total"), "outside"] == is_outside[rows].sum() > 0
        assert found.loc[(decade, "above"), "outside"] == (series[rows] > TABLE.t.max()).sum()
        assert found.loc[(decade, "below"), "outside"] == (series[rows] < TABLE.t.min()).sum()
    assert found.attrs["events"] == pytest.approx(baseline.sum())
    assert f"{is_outside.sum()} lie outside" in found.attrs["remark"]


def test_a_backward_projection_matches_a_plain_calculation(fit):
    series = future(last="2052-12-31")
    days = pd.DataFrame({"t": series, "y": plain_projection(fit, DAYS, series, None)[1]})
    found = fit.attributable(exposure=series, direction="backward")
    assert_close(found, plain_backward(fit, days, None).sum(axis=0) / days.y.iloc[3:].sum())
    assert found.attrs["lacking"] == 3


def test_a_range_of_a_projection_is_its_part_above_the_reference(fit):
    whole = fit.attributable(reference=15, exposure=future())
    hot = fit.attributable(reference=15, exposure=future(), between=(15, None))
    np.testing.assert_allclose(hot.iloc[0], whole.loc["above"])


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_every_way_of_adding_two_degrees_agrees(fit, direction):
    expected = fit.attributable(shift=2, by="year", number=True, direction=direction)
    warmer = TABLE.assign(t=TABLE.t + 2)
    as_text = {"date": warmer.date.dt.strftime("%Y-%m-%d"), "t": warmer.t}
    by_day = (DAYS.t + 2).set_axis(DAYS.index.date)
    for given in (
        warmer,
        as_text,
        by_day,
        warmer.t.sort_index(),
        DAYS.t.rename("tas") + 2,
        TABLE.t + 2,
        warmer.t.to_numpy(),
    ):
        found = fit.attributable(exposure=given, by="year", number=True, direction=direction)
        np.testing.assert_allclose(found, expected)
    assert expected.attrs["events"] == pytest.approx(TABLE.y.sum())


def test_a_change_is_taken_draw_by_draw(fit):
    warmer, now = (plain_projection(fit, DAYS, DAYS.t + each, None)[0] for each in (2, 0))
    found = fit.attributable(shift=2, change=True, number=True, by="year")
    assert_close(found.loc[2009], (warmer - now)[DAYS.index.year == 2009].sum(axis=0), 1e-4)
    assert found.loc[(2009, "above"), "lower"] > 0 > found.loc[(2009, "below"), "upper"]

    summer = future("2051-06-01", "2051-08-31")  # is compared with the mean observed summer
    usual = now[DAYS.index.month.isin([6, 7, 8])].sum(axis=0) / 4
    found = fit.attributable(exposure=summer, change=True, number=True)
    assert_close(found, plain_projection(fit, DAYS, summer, None)[0].sum(axis=0) - usual, 1e-4)


def test_a_fit_of_summers_projects_only_summers_and_says_so():
    fit = lw.fit(FORMULA, TABLE[TABLE.date.dt.month.isin([6, 7, 8])], **MODEL)
    series = future(last="2051-12-31")
    found = fit.attributable(reference=16, exposure=series, number=True)
    summer = series[series.index.month.isin([6, 7, 8])]
    assert_close(found, plain_projection(fit, DAYS, summer, 16)[0].sum(axis=0))
    assert "273 rows left out" in found.columns.name
    with pytest.raises(lw.DataError, match="no row on a day of the year that the fit observed"):
        fit.attributable(exposure=series["2051-01"])


def test_gaps_and_a_calendar_without_leap_days_cost_only_their_own_rows(fit):
    series = future("2052", "2052-12-31").drop(pd.Timestamp("2052-02-29"))
    attributed, baseline = plain_projection(fit, DAYS, series.iloc[5:], None)
    found = fit.attributable(exposure=series.mask(np.arange(365) < 5))
    assert_close(found, attributed.sum(axis=0) / baseline.sum())
    assert found.attrs["lacking"] == 5


def test_strata_without_events_count_in_the_baseline():
    table = TABLE.assign(y=np.random.default_rng(0).binomial(TABLE.y, 0.002))
    strata = ["date.dt.year", "date.dt.month", "date.dt.day_of_week"]
    fit = lw.fit(FORMULA, table, **MODEL, strata=strata)
    assert fit.rows.used < 0.9 * len(table)
    series = future(last="2051-12-31")
    attributed, _ = plain_projection(fit, table.set_index("date"), series, 15)
    found = fit.attributable(reference=15, exposure=series, number=True)
    assert_close(found, attributed.sum(axis=0))


def test_groups_have_their_own_baselines_and_may_share_a_series():
    old = TABLE.assign(age="old", y=city(size=3).y)
    table = pd.concat([TABLE.assign(age="young"), old], ignore_index=True)
    fit, series = lw.fit(FORMULA, table, **MODEL, group="age"), future(last="2051-12-31")
    found = fit.attributable(exposure=series, by="age", number=True)
    expected = plain_projection(fit, old.set_index("date"), series, None)[0].sum(axis=0)
    assert_close(found.loc["old"], expected)
    rates = fit.attributable(exposure=series, by="age", population={"old": 1e5, "young": 9e5})
    assert_close(rates.loc["old"], expected * 365.25 / 365)
    with pytest.raises(ValueError, match="give each age its own"):
        fit.attributable(population=1e6)
    with pytest.raises(lw.DataError, match=r"'age' is 'infant'.*did not see"):
        fit.attributable(exposure=old.assign(age="infant"))

    apart = lw.fit('y ~ dl(t, 3, shape="spline", by=age)', table, **MODEL, group="age")
    found = apart.attributable("t[old]", exposure=series, number=True)
    assert found.attrs["events"] == pytest.approx(old.y.sum() / 4, rel=0.01)
    cities = lw.fit(FORMULA, table.assign(t=table.t + (table.age == "old")), **MODEL, group="age")
    with pytest.raises(lw.DataError, match="each age has its own exposures"):
        cities.attributable(exposure=series)


def test_groups_that_are_the_seasons_of_one_series_are_projected_as_one():
    summers = TABLE[TABLE.date.dt.month.isin([6, 7, 8])].assign(year=TABLE.date.dt.year)
    fit, series = lw.fit(FORMULA, summers, **MODEL, group="year"), future(last="2052-12-31")
    summer = series["2052-06":"2052-08"]
    expected = plain_projection(fit, DAYS, summer, 16)[0].sum(axis=0)
    table = pd.DataFrame({"t": series, "year": series.index.year})
    for given in (series, table):
        found = fit.attributable(reference=16, exposure=given, by="year", number=True)
        assert_close(found.loc[2052], expected)
    rates = fit.attributable(reference=16, exposure=summer, population=1e5)
    assert_close(rates, expected * 365.25 / 92)


def test_groups_that_take_turns_do_not_each_get_the_whole_projection():
    fit = lw.fit(FORMULA, TABLE.assign(era=TABLE.date > "2010"), **MODEL, group="era")
    with pytest.raises(lw.DataError, match="each era has its own period"):
        fit.attributable(exposure=future())


def test_a_shifted_subgroup_keeps_the_events_of_rows_that_lack_exposures():
    table = TABLE.assign(t=TABLE.t.mask(TABLE.date.dt.day % 10 == 0))
    fit = lw.fit("y ~ dl(t, 3, by=is_weekend)", table, **MODEL)
    found = fit.attributable("t[True]", shift=1, number=True)
    assert found.attrs["events"] == pytest.approx(TABLE.y[TABLE.is_weekend].sum())


def test_a_subgroup_that_changes_over_time_is_read_from_the_new_table():
    fit, asked = lw.fit("y ~ dl(t, 3, by=is_weekend)", TABLE, **MODEL), {"number": True}
    warmer = TABLE.assign(t=TABLE.t + 2)
    found = fit.attributable("t[True]", exposure=warmer, **asked)
    np.testing.assert_allclose(found, fit.attributable("t[True]", shift=2, **asked), 1e-3)
    with pytest.raises(lw.DataError, match="no column 'is_weekend'"):
        fit.attributable("t[True]", exposure=future())


def test_weeks_and_an_expression_are_projected():
    weeks = DAYS.resample("W").agg({"t": "mean", "y": "sum"}).iloc[1:-1].reset_index()
    fit = lw.fit("y ~ dl(log(t + 20), 1)", weeks, **MODEL)
    later = weeks.assign(date=weeks.date + pd.Timedelta(weeks=2087), t=weeks.t + 2)
    found = fit.attributable(reference=3, exposure=later)
    shares = -np.expm1(-np.outer(np.log(later.t + 20) - 3, fit.curve_draws().sum(axis=1)))
    assert found.loc["total", "mean"] == pytest.approx(
        weeks.y @ shares.mean(1) / weeks.y.sum(), 0.01
    )
    with pytest.raises(lw.DataError, match=r"log\(t \+ 20\), so give a table"):
        fit.attributable(exposure=later.set_index("date").t)


def test_a_binomial_projection_of_the_observed_exposures_is_near_the_fit():
    fit = lw.fit(FORMULA, TABLE, **MODEL | {"family": "binomial", "trials": 300})
    now, projected = fit.attributable()["mean"], fit.attributable(shift=0)["mean"]
    assert projected["total"] == pytest.approx(now["total"], rel=0.05)


def test_a_saved_fit_projects_as_the_original(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    asked = {"shift": 2, "by": "year", "number": True}
    pd.testing.assert_frame_equal(
        lw.load(tmp_path / "fit.nc").attributable(**asked), fit.attributable(**asked)
    )


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"by": "is_weekend"}, "by='is_weekend'; give table="),
        ({"by": "weekend", "table": TABLE}, "did you mean 'is_weekend'"),
        ({"by": "is_weekend", "table": TABLE.head(99)}, "must hold the fitted rows"),
        ({"by": TABLE.is_weekend}, "the names of columns"),
        ({"population": -1}, "must be a positive number"),
        ({"population": "t", "table": TABLE}, "must be a positive number"),
        ({"population": 5, "number": True}, "ask for one"),
        ({"change": True}, "needs exposure= or shift="),
        ({"shift": "2"}, "finite number"),
        ({"exposure": 2}, "use shift="),
        ({"exposure": np.ones(99)}, "99 values have no dates"),
        ({"exposure": TABLE[["date"]]}, "no column 't'"),
        ({"exposure": TABLE[["t"]]}, "no column 'date'"),
        ({"exposure": pd.concat([future(), future()])}, "one climate model"),
        ({"exposure": future().resample("MS").mean()}, "31 steps of one day apart"),
        ({"exposure": future() * np.inf}, "must be finite"),
        ({"exposure": future() * np.nan}, "no row with t"),
    ],
)
def test_an_unclear_request_is_refused_with_its_cause(fit, asked, cause):
    with pytest.raises(ValueError, match=cause):
        fit.attributable(**asked)


def test_a_fit_without_dates_says_what_needs_them():
    fit = lw.fit("y ~ dl(t, 3)", DAYS.reset_index(), **MODEL | {"time": None})
    for asked in ({"by": "year"}, {"shift": 2}, {"population": 1e5}):
        with pytest.raises(lw.DataError, match="dates in time="):
            fit.attributable(**asked)
    assert len(fit.attributable(by="is_weekend", table=DAYS)) == 6
    with pytest.raises(lw.DataError, match="must be in the fitted order"):
        fit.attributable(by="is_weekend", table=TABLE)
