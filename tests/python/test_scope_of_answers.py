"""An answer covers the rows and the times that its description says."""

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from designs import QUICK
from saved import kinds


def seasonal(days=1096, start="2018"):
    rng, day = np.random.default_rng(0), np.arange(days)
    x = rng.gamma(4, 1, days)
    rate = 100 * np.exp(0.2 * np.cos(day / 58.1) + np.convolve(x, [0.02, 0.01])[:days])
    table = {"date": pd.date_range(start, periods=days), "day": day, "x": x}
    return pd.DataFrame(table | {"y": rng.poisson(rate), "g": rng.choice(["a", "b"], days)})


TABLE = seasonal()
COUNTS = {"family": "poisson", "time": "date", "ar": 0, **QUICK}


@pytest.fixture(scope="module")
def fit():
    return lw.fit("y ~ dl(x, 1) + ns(date, per_year=6)", TABLE, **COUNTS)


def test_chicagos_attributable_deaths_are_a_share_of_all_deaths(shared):
    table = lw.read_table(shared / "data/chicago.csv")
    fit = lw.fit("death ~ dl(pm10, 30) + ns(date, per_year=7) + C(dow)", table, **COUNTS)
    number, fraction = (fit.attributable(number=each).loc["total"] for each in (True, False))
    pd.testing.assert_series_equal(number, fraction * table.death.sum(), check_names=False)
    # With a free coefficient for each lag it is 34,100.
    assert abs(number["mean"] - 34_100) < 0.5 * number["sd"]


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_the_events_are_those_of_the_subset_and_the_subgroup(direction):
    table = TABLE.assign(x=TABLE.x.mask(TABLE.day % 10 == 0))
    fit = lw.fit("y ~ dl(x, 3, by=g)", table, subset="day >= 500", **COUNTS)
    number, fraction = (
        fit.attributable("x[b]", direction=direction, number=each) for each in (True, False)
    )
    events = table.query("day >= 500 and g == 'b'").y.sum()
    np.testing.assert_allclose(number, fraction * events)
    assert f"of {events:,} events" in number.columns.name


def test_a_file_that_lacks_the_unused_events_scales_by_its_rows():
    fit = lw.load(kinds.FOLDER / "format_1/poisson.nc")
    events = kinds.rows_of("poisson").n.to_numpy()[3:].mean() * 90
    np.testing.assert_allclose(fit.attributable(number=True), fit.attributable() * events)


def test_a_summed_contrast_says_which_rows_it_covers(fit):
    table = TABLE.assign(x=TABLE.x.mask(TABLE.day % 4 == 0))
    summed = fit.contrast(table, table.assign(x=0), total=True)
    assert summed.columns.name == "over 548 of 1,096 rows (50%)"
    assert summed.attrs["share"] == 0.5


@pytest.mark.parametrize("start", ["2022", "2071", "1968"])
def test_far_from_a_time_spline_only_ratios_are_given(fit, start):
    table = seasonal(30, start)
    raised = table.assign(x=table.x + 1)
    for result in (fit.predict(table), fit.contrast(raised, table)):
        assert result["mean"].isna().all()
        assert "29 more than a knot spacing past the ends of ns(date" in str(result.attrs["rows"])
    with pytest.raises(lw.DataError, match="past the ends"):
        fit.contrast(raised, table, ratio=True, total=True)
    ratios = fit.contrast(raised, table, ratio=True)[1:]
    np.testing.assert_allclose(ratios, fit.total(ratio=True)[ratios.columns].iloc[[0] * 29])
    later = table.assign(date=table.date + pd.Timedelta(days=9))
    assert fit.contrast(later, table, ratio=True)["mean"].isna().all()


def test_one_knot_spacing_is_still_predicted(fit):
    found = fit.predict(seasonal(100, "2021"))["mean"]
    assert found[1:58].between(90, 250).all()
    assert found[63:].isna().all()


@pytest.mark.parametrize("term", ["ns(day, df=18)", "poly(date, 5)", "cr(day, df=12)"])
def test_other_curves_of_time_end_too(term, tmp_path):
    lw.fit(f"y ~ dl(x, 1) + ns(x, df=2) + {term}", TABLE, time="date", **QUICK).save(tmp_path / "a")
    fit, longer = lw.load(tmp_path / "a"), seasonal(1500)
    found = fit.predict(longer.assign(x=longer.x + 20))["mean"]
    assert found[1:1096].notna().all()
    assert found[1400:].isna().all()
    # In a difference of continuous outcomes, time cancels.
    assert fit.contrast(longer.assign(x=3), longer)["mean"][1:].notna().all()


def test_the_time_spline_of_an_old_file_ends_too():
    table = kinds.rows_of("gaussian")
    later = table.assign(date=table.date + pd.Timedelta(days=364))
    assert lw.load(kinds.FOLDER / "format_1/gaussian.nc").predict(later)["mean"].isna().all()


def test_the_mean_of_a_wide_ratio_lies_inside_its_interval():
    table = TABLE[:60].assign(y=TABLE.y[:60] % 3)
    fit = lw.fit("y ~ dl(x, 1, prior='free')", table, **COUNTS)
    raised, logs = table.assign(x=table.x + 80), fit.total(per=80)["mean"].item()
    for ratios in (fit.total(per=80, ratio=True), fit.contrast(raised, table, ratio=True)[1:]):
        np.testing.assert_allclose(ratios["mean"], np.exp(logs))
        assert (ratios["upper"] > 1000 * ratios["mean"]).all()
    summed = fit.contrast(raised, table, ratio=True, total=True)
    assert summed["mean"].item() == pytest.approx(np.exp(logs))
