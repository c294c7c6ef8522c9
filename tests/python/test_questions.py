import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from designs import QUICK, daily

LAGS = np.arange(21)
DELAYED = np.exp(-0.5 * ((LAGS - 5) / 1.5) ** 2)
DECAY = 0.6**LAGS
DISPLACED = np.where(LAGS <= 2, 1.0, -0.4 * (LAGS <= 7))


def fitted(curve, lags="20"):
    table = daily(600, curve=curve, noise=0.1)
    return lw.fit(f"y ~ dl(x, {lags}) + z + g", table, ar=0, **QUICK)


@pytest.fixture(scope="module")
def delayed():
    return fitted(DELAYED)


def test_totals_are_sums_of_draws(delayed):
    np.testing.assert_allclose(delayed.total(per=10), delayed.cumulative(per=10).tail(1))
    sums = delayed.posterior.x.sel(lag=slice(3, 5)).sum("lag").values
    found = delayed.total(lags=(3, 5), level=0.5, ratio=True).loc["3 to 5"]
    np.testing.assert_allclose(found[["lower", "upper"]], np.quantile(np.exp(sums), [0.25, 0.75]))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_peak_and_the_end_of_an_effect_of_either_sign(sign):
    fit = fitted(sign * DELAYED, "20, min_lag=-3")
    assert fit.peak_lag().loc["peak lag"].tolist() == [5, 0, 5, 5]
    for share in (0.5, 0.9):
        expected = np.argmax(DELAYED.cumsum() >= share * DELAYED.sum())
        assert fit.duration(share=share).iloc[0].tolist() == [expected, 0, expected, expected]


def test_the_peak_of_no_effect_is_vague():
    peak = fitted(0 * DECAY).peak_lag().iloc[0]
    assert peak.upper - peak.lower >= 3


def test_displacement_is_found():
    fit = fitted(DISPLACED)
    found = fit.displacement()
    assert (found.split, found.probability) == (2, 1)
    np.testing.assert_allclose(found.table["mean"], [3, -2, 1], atol=0.1)
    assert "after 2 reverse" in repr(found)
    assert fit.displacement(split=0).probability < 0.7
    assert fit.duration()["mean"].item() == 7


def test_a_decay_is_not_displacement():
    assert fitted(DECAY).displacement().probability < 0.01


def test_differences_between_subgroups():
    curves = {"F": DECAY[:6], "M": 0.5 * DECAY[:6]}
    parts = [daily(300, seed, curve=curves[sex]).assign(sex=sex) for seed, sex in enumerate("FM")]
    table = pd.concat(parts).assign(x=lambda rows: rows.x + 10)
    fit = lw.fit("y ~ dl(x, 5, by=sex) + z + g", table, time="date", group="sex", **QUICK)
    found = fit.difference("F", "M")
    assert (abs(found["mean"] - 0.5 * DECAY[:6]) < 4 * found.sd).all()
    assert found.equals(fit.difference("x[F]", "x[M]"))
    gap = (fit.posterior["x[F]"] - fit.posterior["x[M]"]).sum("lag")
    summed = fit.difference("F", "M", cumulative=True)
    assert summed.lower[5] == pytest.approx(np.quantile(gap, 0.025))
    assert (fit.predict(table)["mean"] - table.y.to_numpy()).abs().max() < 1.5
    with pytest.raises(ValueError, match=r"one of 'x\[F\]', 'x\[M\]'"):
        fit.difference("F", "W")


@pytest.mark.parametrize(
    ("question", "options", "message"),
    [
        ("total", {"lags": (0, 21)}, "last lag must be between 0 and 20"),
        ("total", {"lags": (5, 3)}, "last lag must be between 5 and 20"),
        ("total", {"lags": range(2)}, "a pair"),
        ("duration", {"share": 90}, "share must be between 0 and 1"),
        ("displacement", {"split": 20}, "split must be between 0 and 19"),
    ],
)
def test_bad_questions(delayed, question, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(delayed, question)(**options)


def test_the_early_effect_is_the_first_even_if_later_lags_outweigh_it():
    series = lw.simulate(np.r_[0.1, 0.05, np.full(10, -0.06)], seed=1)
    found = lw.fit_series(series.x, series.y, 15, seed=1, draws=200, check=False).displacement()
    assert (found.split, found.probability) == (1, 1)
