import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import lagwise as lw
from designs import QUICK, daily, design
from lagwise.tables.filling import LONGEST_GAP, conditional_means, whitening_filters


def autoregression(size, seed=0):
    return lfilter([1], [1, -0.9, 0.3], np.random.default_rng(seed).normal(size=size))


def test_the_autoregression_is_recovered_across_gaps():
    values = autoregression(20_000)
    values[np.random.default_rng(1).random(len(values)) < 0.1] = np.nan
    last = whitening_filters(values)[-1]
    np.testing.assert_allclose(last / last[0], [1, -0.9, 0.3], atol=0.03)


def test_filled_values_are_the_dense_conditional_means():
    values, gaps = autoregression(300), np.zeros(300, bool)
    gaps[[1, 40, 41, 42, 44, 148, 152, 298]] = True
    values[gaps] = values[150] = np.nan  # 150 breaks the series in two
    last = whitening_filters(values)[-1]
    response = lfilter([1], last, np.eye(1, 600)[0])
    covariance = toeplitz(np.correlate(response, response, "full")[599:899])
    covariance[:150, 150:] = covariance[150:, :150] = 0
    seen = ~np.isnan(values)
    expected = covariance[gaps][:, seen] @ np.linalg.solve(covariance[seen][:, seen], values[seen])
    np.testing.assert_allclose(conditional_means(values, gaps), expected, atol=1e-9)


@pytest.mark.parametrize("delete", [False, True])
def test_only_short_inner_gaps_are_filled(delete):
    table = daily(200).assign(x=autoregression(200))
    short, long = np.arange(50, 50 + LONGEST_GAP), np.arange(100, 101 + LONGEST_GAP)
    table.loc[[0, *short, *long, 199], ["x", "y"]] = np.nan
    rows = table.dropna() if delete else table
    result = design("y ~ dl(x, 10, min_lag=8)", rows, time="date", missing="fill")
    used = rows.index[result.positions]
    assert set(range(11, 199)) - set(used) == {*short, *long, *range(108, long[-1] + 11)}
    assert result.rows.filled == {"x": LONGEST_GAP}
    assert str(result.rows).endswith(f"; {LONGEST_GAP} values of x filled")
    expected = np.column_stack([table.x.shift(lag)[used] for lag in (8, 9, 10)])
    seen = ~np.isnan(expected)
    np.testing.assert_array_equal(result.windows[0].histories()[seen], expected[seen])


def test_each_group_is_filled_around_its_own_mean():
    sites = [daily(100, site).assign(site=site) for site in range(2)]
    table = pd.concat([t.assign(x=t.x + 1000 * t.site) for t in sites], ignore_index=True)
    table.loc[[50, 99, 100, 150], "x"] = np.nan
    result = design("y ~ dl(x, 0)", table, time="date", group="site", missing="fill")
    found = pd.Series(result.windows[0].histories()[:, 0], result.positions)
    assert result.rows.used == 198
    np.testing.assert_allclose(found[[50, 150]], [0, 1000], atol=1)


def test_an_exposure_measured_every_third_day_is_refused():
    table = daily(300)
    with pytest.raises(lw.DataError, match="too few values at consecutive steps"):
        design("y ~ dl(x, 3)", table.assign(x=table.x[::3]), missing="fill")


def test_a_prediction_never_fills():
    table = daily()
    table.loc[50, "x"] = np.nan
    fit = lw.fit("y ~ dl(x, 3)", table, missing="fill", **QUICK)
    assert fit.rows.used == 97
    assert fit.predict(table)[50:54].isna().all(axis=None)


def test_chicago_keeps_its_rows(shared):
    table = pd.read_csv(shared / "data" / "chicago.csv")
    dropped, filled = (
        design("death ~ dl(pm10, 30)", table, time="date", missing=way) for way in ("drop", "fill")
    )
    assert (dropped.rows.used, filled.rows.used) == (2980, 5114 - 30)
    assert filled.rows.filled == {"pm10": 251}
