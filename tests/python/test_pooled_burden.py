"""The burden of many sites: joint sums of each site's plain calculation."""

import weakref

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from climates import FORMULA, MODEL, PARTS, QUICK, city, plain_backward, plain_projection, summary
from lagwise.pooling import burden as pooling_burden

CITIES = {
    "Ayr": city(0),
    "Bari": city(1, size=3, warmth=6),
    "Como": city(2, size=2, warmth=3, first="2010", last="2012-12-31"),
}
TABLE = pd.concat(CITIES, names=["city"]).reset_index("city").reset_index(drop=True)
ABOUT = pd.DataFrame(
    {"city": [*CITIES], "country": ["UK", "Italy", "Italy"], "people": [1e5, 3e5, 2e5]}
)


@pytest.fixture(scope="module")
def sites():
    return lw.fit_many(FORMULA, TABLE, by="city", threads=1, progress=False, **MODEL)


@pytest.fixture(scope="module")
def pooled(sites):
    return sites.pool(ABOUT[["city", "country"]], **QUICK)


@pytest.fixture(scope="module")
def plain(pooled):
    """Each city's attributable deaths as (parts, draws), with the lost days' at the same rate."""
    return {
        name: plain_backward(pooled.site(name), days, None).sum(axis=0)
        * (days.y.sum() / days.y[3:].sum())
        for name, days in CITIES.items()
    }


def assert_close(found, draws, rtol=1e-9):
    np.testing.assert_allclose(found.iloc[:, :4], summary(draws), rtol, atol=rtol * draws.std())


def test_the_total_adds_the_sites_draw_by_draw(pooled, sites, plain):
    assert pooled.attributable(sites).index.tolist() == PARTS
    assert_close(pooled.attributable(sites, number=True), sum(plain.values()))
    assert_close(pooled.attributable(sites), sum(plain.values()) / TABLE.y.sum())


@pytest.mark.parametrize("by", ["site", "city"])
def test_each_site_has_what_it_computes_for_itself(pooled, sites, plain, by):
    found = pooled.attributable(sites, by, number=True)
    for name, fit in sites.items():
        assert_close(found.loc[name], plain[name])
        assert_close(alone := pooled.site_attributable(name, fit, number=True), plain[name])
        assert found.loc[(name, "total"), "reference"] == alone.attrs["reference"]


def test_a_predictor_or_a_table_of_sites_groups_them(pooled, sites, plain):
    italy = plain["Bari"] + plain["Como"]
    assert_close(pooled.attributable(sites, "country", number=True).loc["Italy"], italy)
    table = ABOUT.rename(columns={"country": "state"})
    years = 3e5 * len(CITIES["Bari"]) / 365.25 + 2e5 * len(CITIES["Como"]) / 365.25
    for population in ("people", ABOUT.set_index("city").people):
        found = pooled.attributable(sites, "state", table=table, population=population)
        assert_close(found.loc["Italy"], 1e5 * italy / years)
        assert found.index.levels[0].tolist() == ["Italy", "UK"]


def test_years_and_columns_join_the_sites_that_have_them(pooled, sites, plain):
    found = pooled.attributable(sites, "year", number=True)
    assert found.index.unique("year").tolist() == [*range(2008, 2013)]
    expected = 0
    for name, days in CITIES.items():
        rows = (days.date.dt.year == 2011)[3:]
        expected += plain_backward(pooled.site(name), days, None)[rows].sum(axis=0)
    assert_close(found.loc[2011], expected)
    found = pooled.attributable(sites, ["country", "is_weekend"], table=TABLE, number=True)
    assert found.loc["UK", "mean"].xs("total", level="part").sum() == pytest.approx(
        plain["Ayr"][0].mean()
    )


def test_a_projection_takes_each_sites_series_in_any_layout(pooled, sites):
    dates = pd.date_range("2060", "2061-12-31", name="date")
    series = {
        name: pd.Series(days.t[: len(dates)].to_numpy() + 2, dates) for name, days in CITIES.items()
    }
    expected = sum(
        plain_projection(pooled.site(name), days.set_index("date"), series[name], None)[0].sum(
            axis=0
        )
        for name, days in CITIES.items()
    )
    stacked = pd.concat(series, names=["city"]).rename("t")
    for given in (series, pd.DataFrame(series), stacked, stacked.reset_index()):
        assert_close(pooled.attributable(sites, exposure=given, number=True), expected)
    found = pooled.attributable(sites, "site", shift={"Ayr": 0, "Bari": 2, "Como": 1}, change=True)
    assert found.loc["Ayr", "mean"].abs().max() < 1e-12 < found.loc[("Bari", "above"), "lower"]


def test_a_partner_needs_only_their_fit_and_the_pooled_file(pooled, sites, plain, tmp_path):
    pooled.save(tmp_path / "pooled.nc")
    sites["Como"].save(tmp_path / "own.nc")
    pooled, own = lw.load(tmp_path / "pooled.nc"), {"Como": lw.load(tmp_path / "own.nc")}
    found = pooled.attributable(own, number=True)
    assert_close(found, plain["Como"])
    assert "1 of 3 sites" in found.columns.name
    days = CITIES["Como"]
    warmer = pooled.attributable(own, exposure=days.assign(t=days.t + 2), population=2e5)
    np.testing.assert_allclose(warmer, pooled.attributable(own, shift=2, population=2e5))


def test_sites_fitted_under_dask_give_the_same_burden(pooled, sites, tmp_path):
    from distributed import Client

    with Client(
        processes=False, n_workers=1, dashboard_address=None, set_as_default=False
    ) as client:
        remote = lw.fit_many(FORMULA, TABLE, by="city", executor=client, out=tmp_path, **MODEL)
    asked = {"by": "decade", "shift": 2}
    pd.testing.assert_frame_equal(
        pooled.attributable(remote, **asked), pooled.attributable(sites, **asked)
    )


@pytest.mark.parametrize("by", ["year", ["site", "year"]])
def test_the_draws_of_earlier_sites_are_let_go(pooled, sites, by, monkeypatch):
    made, alive, original = [], [], pooling_burden.burden

    def watched(*arguments):
        alive.append([each() is not None for each in made])
        made.append(weakref.ref((found := original(*arguments)).sums.numbers))
        return found

    monkeypatch.setattr(pooling_burden, "burden", watched)
    pooled.attributable(sites, by)
    assert alive[-1] == [False, True]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"exposure": CITIES["Ayr"]}, "exposure= must give each site its own"),
        ({"exposure": TABLE.t + 2}, "a table with the column 'city'"),
        ({"exposure": TABLE[TABLE.city != "Bari"]}, "exposure= has nothing for 'Bari'"),
        ({"exposure": TABLE.drop(columns="t")}, "at 'Ayr': exposure=: .*no column 't'"),
        ({"population": 1e6}, "population= must give each site its own"),
        ({"population": {"Ayr": 1, "Bari": 1}}, "nothing for 'Como'"),
        ({"by": "region"}, "by='region'; give table="),
    ],
)
def test_an_unclear_request_is_refused(pooled, sites, asked, cause):
    with pytest.raises(ValueError, match=cause):
        pooled.attributable(sites, **asked)


def test_the_fits_must_be_those_that_were_pooled(pooled, sites):
    for given, cause in (
        (None, "give the sites' own fits"),
        (sites["Ayr"], "give the sites' own fits"),
        ({"Rome": sites["Ayr"]}, "'Rome' did not take part"),
        ({"Bari": sites["Ayr"]}, "separate fit of 'Bari'"),
    ):
        with pytest.raises(ValueError, match=cause):
            pooled.attributable(given)
