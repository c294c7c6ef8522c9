"""`by=` with so many levels that each curve is kept on its own rows."""

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from designs import QUICK
from lagwise.engines import subgroups
from lagwise.mcmc.convergence import convergence_table
from lagwise.mcmc.variables import flatten

CURVE = 0.2 * 0.6 ** np.arange(31)


def panel(units, days, seed=0):
    """Each unit has its own multiple of the curve, and its own mean exposure."""
    rng = np.random.default_rng(seed)
    x, sizes = rng.normal(size=(units, days)), np.linspace(-1, 2, units)
    effects = sizes[:, None] * [np.convolve(each, CURVE)[:days] for each in x]
    unit, day = np.indices(x.shape).reshape(2, -1)
    z = rng.normal(size=x.size)
    mean = effects.ravel() + 0.2 * z
    columns = {"unit": unit, "day": day, "x": x.ravel() + 3 * unit, "z": z}
    outcomes = {"y": mean + 0.3 * rng.normal(size=x.size), "n": rng.poisson(8 * np.exp(mean))}
    return pd.DataFrame(columns | outcomes), sizes * CURVE.sum()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ dl(x, 4, by=unit) + dl(z, 1)", {}),
        ("y ~ dl(x, 4, by=day % 3) + z", {"ar": 1, "background": False}),
        ("n ~ dl(x, 4, by=unit) + z", {"family": "negbin", "ar": 0}),
        (
            "n ~ dl(x, 2, by=unit, shape='above', x_knots='40%')",
            {"family": "poisson", "strata": "day // 9"},
        ),
    ],
)
def test_the_posterior_is_that_of_one_dense_system(formula, options, monkeypatch):
    table, found = panel(3, 90)[0], []
    for most in (0, 1000):
        monkeypatch.setattr(subgroups, "_MOST_DENSE", most)
        settings = QUICK | options | {"draws": 900, "warmup": 200, "robust": False}
        fit = lw.fit(formula, table, time="day", group="unit", **settings)
        names, draws = flatten(fit.posterior[sorted(fit.posterior)])
        errors = draws.var(axis=(1, 2)) / convergence_table(names, draws)["ess_bulk"]
        found.append((draws.mean(axis=(1, 2)), draws.std(axis=(1, 2)), errors))
    (means, sds, errors), (dense_means, dense_sds, dense_errors) = found
    assert 0 < np.max(abs(means - dense_means) / np.sqrt(errors + dense_errors)) < 4.5
    assert np.median(sds / dense_sds) == pytest.approx(1, abs=0.05)


def test_more_curves_than_one_dense_system_takes_are_fitted_and_used(tmp_path):
    table, totals = panel(70, 110)
    settings = QUICK | {"chains": 1, "draws": 80, "warmup": 80}
    lw.fit("y ~ dl(x, 30, by=unit) + z", table, time="day", group="unit", ar=0, **settings).save(
        tmp_path / "fit.nc"
    )
    fit = lw.load(tmp_path / "fit.nc")
    found = pd.concat(fit.total(f"x[{unit}]") for unit in range(70))
    assert np.sqrt(np.mean(((found["mean"] - totals) / found["sd"]) ** 2)) < 1.5
    assert np.corrcoef(found["mean"], totals)[0, 1] > 0.9
    assert 0 < fit.effective_dimension("x[69]") < 20
    assert (fit.predict(table)["mean"] - table["y"]).std() == pytest.approx(0.3, abs=0.03)


def test_many_curves_share_chosen_knots_and_are_checked_one_by_one():
    table = panel(12, 150)[0]
    table.loc[table["unit"] == 5, "x"] = np.arange(150) % 2
    formula = "y ~ dl(x, 30, by=unit, prior='logknots')"
    fit = lw.fit(formula, table, time="day", group="unit", ar=0, **QUICK)
    assert len({fit.term(f"x[{unit}]").options["lag_knots"] for unit in range(12)}) == 1
    (remark,) = (each for each in fit.remarks if "identify only" in each)
    assert "x[5]" in remark


def test_many_curves_may_each_have_a_modifier():
    settings = QUICK | {"chains": 1, "draws": 20, "warmup": 20, "ar": 0}
    formula = "y ~ dl(x, 30, by=unit, modifier=z)"
    fit = lw.fit(formula, panel(9, 200)[0], time="day", group="unit", **settings)
    assert fit.total("x[8]", given=0)["mean"].item() == pytest.approx(2 * CURVE.sum(), abs=0.3)


def test_subgroups_are_checked_within_strata():
    model = QUICK | {"chains": 1, "draws": 60, "warmup": 60, "time": "day", "group": "unit"}
    table = panel(2, 90)[0]
    fit = lw.fit("n ~ dl(x, 4, by=unit) + z", table, family="poisson", strata="day % 9", **model)
    assert len(fit.diagnostics().checks)
    assert fit.fitted()["mean"].corr(table.n) > 0.5


def test_a_suspect_value_that_all_of_a_subgroup_sees_is_not_judged():
    model = QUICK | {"chains": 1, "draws": 60, "warmup": 60, "time": "day", "group": "unit"}
    table = panel(3, 90)[0].query("unit < 2 or day < 6").copy()
    table.loc[(table.unit == 2) & (table.day == 3), "x"] = 60
    fit = lw.fit("y ~ dl(x, 4, by=unit) + z", table, ar=0, extremes="keep", **model)
    assert len(fit.diagnostics().checks)
