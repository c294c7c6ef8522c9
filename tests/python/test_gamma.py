"""`family="gamma"`. Its joint-distribution tests are in tests/cpp."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import lagwise as lw
from designs import QUICK, daily

CURVE = np.array([0.3, 0.2, 0.1, 0.0])


def positive(days=600, shape=5.0, seed=0):
    table, rng = daily(days, seed), np.random.default_rng(seed + 1)
    means = 40 * np.exp(np.convolve(table["x"], CURVE)[:days] + 0.2 * table["z"])
    return table.assign(y=rng.gamma(shape, means / shape))


@pytest.fixture(scope="module")
def fit():
    return lw.fit("y ~ dl(x, 3) + z", positive(), family="gamma", time="date", **QUICK)


@pytest.mark.parametrize("shape", [0.5, 5, 500])
def test_it_agrees_with_statsmodels(shape):
    table = positive(3000, shape)
    formula = "y ~ dl(x, 3, prior='free') + z"
    fit = lw.fit(formula, table, family="gamma", ar=0, draws=5000, seed=1)
    columns = pd.DataFrame({f"x[{lag}]": table["x"].shift(lag) for lag in range(4)})
    columns = columns.assign(Intercept=1.0, z=table["z"])[3:]
    peer = sm.GLM(table["y"][3:], columns, sm.families.Gamma(sm.families.links.Log())).fit()
    found = fit.summary()
    assert (abs(found["mean"] - peer.params).dropna() < 0.1 * peer.bse.min()).sum() == 6
    np.testing.assert_allclose(found["sd"][peer.bse.index], peer.bse, rtol=0.08)
    likeliest = stats.gamma.fit(table["y"][3:] / peer.mu, floc=0)[0]
    assert abs(found["mean"]["shape"] - likeliest) < 0.2 * found["sd"]["shape"]


def test_new_observations_fall_in_their_intervals(fit):
    new = positive(2000, seed=5)
    found = fit.predict(new, interval="observation").dropna()
    assert new["y"][3:].between(found["lower"], found["upper"]).mean() == pytest.approx(
        0.95, abs=0.02
    )


def test_it_has_what_other_families_have(fit, tmp_path):
    assert fit.diagnostics().checks["problem"].eq("").all()
    gaussian = lw.fit("y ~ dl(x, 3) + z", positive(), time="date", ar=0, **QUICK)
    assert lw.compare({"gaussian": gaussian, "gamma": fit}).index[0] == "gamma"
    assert fit.attributable()["mean"]["above"] > 0
    fit.save(tmp_path / "fit.nc")
    lw.load(tmp_path / "fit.nc").report(tmp_path / "report.html")
    assert "Gamma" in (tmp_path / "report.html").read_text("utf-8")


def test_a_drifting_level_gets_serial_dependence():
    table = positive()
    table["y"] *= np.exp(0.5 * np.sin(np.arange(600) / 8))
    fit = lw.fit(
        "y ~ dl(x, 3) + z", table, family="gamma", time="date", ar=1, background=False, **QUICK
    )
    assert fit.summary()["lower"]["ar"] > 0.7


def test_simulated_sites_are_pooled():
    runs = [lw.simulate(CURVE, 300, family="gamma", seed=seed) for seed in range(4)]
    table = pd.concat([pd.DataFrame({"x": r.x, "y": r.y, "site": i}) for i, r in enumerate(runs)])
    sites = lw.fit_many("y ~ dl(x, 3)", table, by="site", family="gamma", **QUICK)
    total = sites.pool(**QUICK).total().iloc[0]
    assert abs(total["mean"] - CURVE.sum()) < 3 * total["sd"] < 0.3


@pytest.mark.parametrize(
    ("outcome", "message"),
    [("y * (z > -2)", "above zero"), ("0 * y + 2", "constant"), ("exp(x + z)", "exactly")],
)
def test_outcomes_that_it_cannot_fit(outcome, message):
    table = positive().eval(f"u = {outcome}")
    with pytest.raises(lw.DataError, match=message):
        lw.fit("u ~ dl(x, 3) + z", table, family="gamma")
