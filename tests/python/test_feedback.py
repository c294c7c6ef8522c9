"""With a lagged outcome, effects include what it passes on, or say that they do not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from typer.testing import CliRunner

import lagwise as lw
from designs import PLAIN, QUICK
from lagwise.cli import build_app
from saved import kinds

FILE = Path(__file__).parent / "inputs/lagged_outcome.csv"
TABLE = lw.read_table(FILE)
HELD = "past outcomes held fixed"


def fitted(formula, table=TABLE, **options):
    return lw.fit(formula, table, **{"time": "date", **QUICK, **options})


@pytest.fixture(scope="module")
def fit():
    return fitted("y ~ dl(x, 3) + lag(y, 1)")


def test_the_total_is_the_long_run_effect(fit):
    total, direct = fit.total().iloc[0], fit.total(feedback=False)
    assert abs(total["mean"] - 3.33) < 2 * total["sd"] < 0.5
    assert direct["mean"].item() == pytest.approx(0.99, abs=0.02)
    assert fit.total().index.item() == "long run"
    assert direct.columns.name == HELD
    assert fit.data.plan.order == 0


def test_the_curve_is_each_draws_impulse_response(fit):
    found, direct = fit.curve_draws(), fit.curve_draws(feedback=False)
    slopes = fit.posterior["lag(y, 1)"].values.ravel()
    for draw in (0, 77):
        impulse = np.pad(direct[draw], (0, found.shape[1] - 4))
        np.testing.assert_allclose(found[draw], lfilter([1], [1, -slopes[draw]], impulse))
    assert fit.cumulative()["mean"].iloc[-1] == pytest.approx(fit.total()["mean"].item(), 1e-3)
    assert fit.total(lags=(0, 10))["mean"].item() == pytest.approx(found[:, :11].sum(1).mean())
    assert fit.duration()["mean"].item() > 6
    assert fit.response(at=1, reference=0)["mean"].item() == pytest.approx(
        fit.total()["mean"].item()
    )


def test_a_contrast_carries_the_feedback(fit):
    pulse = TABLE.assign(x=TABLE.x + (np.arange(600) == 100))
    curve = fit.curve()["mean"].to_numpy()
    found = fit.contrast(pulse[::-1], TABLE[::-1])["mean"].to_numpy()[::-1]
    np.testing.assert_allclose(found[100 : 100 + len(curve)], curve, atol=1e-9)
    whole = fit.contrast(pulse, TABLE, total=True)["mean"].item()
    assert whole == pytest.approx(fit.total()["mean"].item())
    direct = fit.contrast(pulse, TABLE, total=True, feedback=False)
    assert direct["mean"].item() == pytest.approx(0.99, abs=0.02)
    assert HELD in direct.columns.name

    # It fades on through a gap, and scenarios cannot bring outcomes of their own.
    gappy = [table.assign(y=table.y.mask(np.arange(600) == 105)) for table in (pulse, TABLE)]
    np.testing.assert_allclose(fit.contrast(*gappy)["mean"].to_numpy()[107:112], curve[7:12])
    with pytest.raises(lw.DataError, match="different past outcomes"):
        fit.contrast(pulse.assign(y=pulse.y + 1), TABLE)


def test_a_contrast_stays_within_each_group():
    table = pd.concat([TABLE[:300].assign(g="a"), TABLE[300:].assign(g="b")])
    fit = fitted("y ~ dl(x, 3) + lag(y, 1)", table, group="g", **PLAIN)
    found = fit.contrast(table.assign(x=table.x + (table.g == "a")), table)["mean"]
    assert found.iloc[299] == pytest.approx(fit.total()["mean"].item())
    assert (found.iloc[303:] == 0).all()
    assert not fit.remarks


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ dl(x, 3) + lag(y) + lag(y, k=longest)",
        "y ~ dl(x, 3) + dl(y, 4, min_lag=1)",
        "y ~ dl(x, 3) + lag(y, 1) + rolling(y, 2, 4)",
        "y ~ dl(x, 3) + I(lag(y, 1) / 10) + I(lag(y, 1) - lag(y, 2))",
        "y ~ dl(x, 3, min_lag=-2) + yesterday",
        "log(`the level`) ~ dl(x, 3) + np.log(lag(`the level`, 1))",
        "y ~ dl(x, 3, shape='spline') + lag(y, 1)",
    ],
)
def test_other_ways_to_write_it(formula):
    longest = 2  # noqa: F841
    table = TABLE.assign(yesterday=TABLE.y.shift(), **{"the level": np.exp(TABLE.y)})
    fit = lw.fit(formula, table, time="date", **QUICK)
    total = fit.total("x", at=0.5, reference=-0.5).iloc[0]
    assert abs(total["mean"] - 3.33) < 3 * total["sd"] < 0.9
    assert fit.data.plan.order == 0


COUNTS = TABLE.assign(n=np.random.default_rng(0).poisson(np.exp(1 + 0.2 * TABLE.y)))
GROWING = TABLE.assign(y=lfilter([1], [1, -1.01], TABLE.y))


@pytest.mark.parametrize(
    ("formula", "table", "options"),
    [
        ("y ~ dl(x, 3) + lag(y, 1)", TABLE, {"feedback": False}),
        ("y ~ dl(x, 3) + lag(y, 1) + I(lag(y, 1) ** 2)", TABLE, {}),
        ("y ~ dl(x, 3) + lag(y, 1):C(date.dt.quarter)", TABLE, {}),
        ("y ~ dl(x, 3) + lag(y, 1)", GROWING, {}),
        ("n ~ dl(x, 3) + log1p(lag(n, 1))", COUNTS, {"family": "poisson"}),
    ],
)
def test_every_table_says_when_past_outcomes_are_held_fixed(formula, table, options):
    fit = fitted(formula, table, **options)
    tables = [fit.curve(), fit.cumulative(), fit.total(), fit.peak_lag(), fit.duration()]
    tables += [fit.displacement().table, fit.response(), fit.contrast(table, table)]
    tables += [fit.attributable()] if "family" in options else []
    assert all(HELD in each.columns.name for each in tables)
    assert len(fit.curve()) == 4


def test_a_few_unstable_draws_are_left_out(fit):
    changed = fit.thin()
    slopes = changed.posterior["lag(y, 1)"].copy()
    slopes[0, :5] = 1.02
    changed.posterior["lag(y, 1)"] = slopes
    assert len(changed.curve_draws()) == 395
    assert changed.total()["mean"].item() == pytest.approx(fit.total()["mean"].item(), 0.01)


def test_a_part_of_the_outcome_is_no_feedback():
    fit = fitted("I(y - x) ~ dl(x, 3)")
    assert fit.total().columns.name is None
    assert fit.data.plan.order == 1


def test_short_panels_get_a_remark():
    table = TABLE.assign(unit=np.arange(600) // 10)
    assert "Nickell" in fitted("y ~ dl(x, 1) + lag(y, 1)", table, group="unit").remarks[0]


def test_a_fit_saved_by_the_first_release_gains_its_long_run_effect():
    fit = lw.load(kinds.FOLDER / "format_1/lagged_outcome.nc")
    slopes = fit.posterior["lag(y, 1)"].values.ravel()
    expected = fit.posterior["x"].values.sum(-1).ravel() / (1 - slopes)
    assert fit.total()["mean"].item() == pytest.approx(expected.mean())


@pytest.mark.parametrize("shape", ["linear", "spline"])
@pytest.mark.parametrize(("option", "words"), [([], "n the long run"), (["--no-feedback"], HELD)])
def test_the_command_line_and_the_report_say_which_effects_they_give(
    shape, option, words, tmp_path
):
    call = ["fit", str(FILE), f"y ~ dl(x, 3, shape='{shape}') + lag(y, 1)", "--draws", "250"]
    run = CliRunner().invoke(build_app(), [*call, "--seed", "1", "--out", str(tmp_path), *option])
    assert words in " ".join(run.stdout.split())
    assert words in (tmp_path / "report.html").read_text()
    curve = pd.read_csv(tmp_path / "curve.csv")
    assert ("past_outcomes" in curve) == (curve.lag.max() == 3) == bool(option)
    assert (HELD in lw.load(tmp_path / "fit.nc").response().columns.name) == bool(option)


def test_pooled_curves_say_that_they_are_direct():
    table = TABLE.assign(site=np.arange(600) // 200)
    sites = lw.fit_many("y ~ dl(x, 3) + lag(y, 1)", table, by="site", **QUICK)
    pooled = sites.pool(**QUICK)
    tables = [pooled.total(), pooled.site(1).curve(), pooled.totals(), pooled.spread()]
    assert all(each.columns.name == HELD for each in tables)
    direct = [sites[site].total(feedback=False)["mean"].item() for site in sites]
    np.testing.assert_allclose(pooled.totals(alone=True)["mean"], direct)
