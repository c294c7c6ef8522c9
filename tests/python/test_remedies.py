"""Every call that a check prints runs when it is pasted, and keeps the rest of the user's call."""

import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from designs import PLAIN
from lagwise.checks.formula_text import quoted
from lagwise.checks.remedies import call
from workloads import autoregression

CHECKED = {"seed": 1, "chains": 1, "draws": 60, "warmup": 60, "threads": 1, "check": False}
PASTED = CHECKED | {"draws": 2, "warmup": 2}
ROWS = 500
ROLES = ("y", "x", "z", "t", "n", "g")
NAMES = {
    "plain": ROLES,
    "spaces and dots": ("all deaths", "pm2.5", "wind.speed", "the day", "at risk", "site no."),
    "keywords": ("class", "lambda", "in", "from", "for", "if"),
    "quotes": ("it's", 'the "x"', "a`b", "d'ate", "n\\n", "`'\""),
    "unicode": ("死亡", "µg/m³", "température", "日付", "ﬁ", "région"),
    "functions": ("log", "lag", "scale", "ns", "abs", "C"),
}


@pytest.fixture(scope="module")
def data():
    """Outcomes with each fault: a long effect, uneven and heavy noise, a slow wave and zeros."""
    random = np.random.default_rng(1)
    x, z = random.standard_normal((2, ROWS))
    effect, wave = np.convolve(x, np.ones(6))[:ROWS], np.sin(np.arange(ROWS) / 6)
    rate = np.exp(1.5 + 0.15 * effect)
    counts = random.poisson(np.exp(0.3 + 0.2 * x))
    trials = np.where(np.arange(ROWS) % 50, 40, 0)
    return pd.DataFrame(
        {
            "t": pd.date_range("2020", periods=ROWS),
            "x": x,
            "z": z,
            "n": trials,
            "g": np.repeat(["a", "b"], ROWS // 2),
            "noisy": 2 * effect + np.exp(z + x / 2) * random.standard_t(3, ROWS) + 6 * wave,
            "inflated": random.poisson(rate * np.exp(wave)) * (random.random(ROWS) > 0.3),
            "waving": random.poisson(200 * np.exp(0.2 * (np.arange(ROWS) % 7 == 0))),
            "blank": np.where(counts > 0, counts, np.nan),
            "hits": random.binomial(trials, random.beta(2, 6, ROWS)),
            "wild": np.where(np.arange(ROWS) == 99, 4321, counts),
        }
    )


def paste_all(fit, expected, /, **names):
    """Runs each printed call, and gives the new fits by check."""
    fits, scope = {}, {"lw": lw, "PASTED": PASTED, **names}
    for check, problem in fit.diagnostics().checks["problem"].items():
        if " Try " in problem:
            fits[check] = eval(problem.partition(" Try ")[2][:-1] + ", **PASTED)", scope)
    assert {check.partition(" of ")[0] for check in fits} >= set(expected)
    before = asdict(fit.data.model)
    for new in fits.values():
        changed = {k for k, v in before.items() if getattr(new.data.model, k) != v}
        assert changed <= {"formula", "family", "ar", "scale", "trials"}
    return fits


CONTINUOUS = ["uneven noise", "heavy tails", "autocorrelation", "max_lag"]
MODELS = {
    "noisy": ({"time": "t", "group": "g", "ar": 0}, CONTINUOUS),
    "inflated": ({"family": "poisson", "time": "t", "ar": 0}, ["overdispersion", "zeros"]),
    "waving": ({"family": "poisson", "time": "t", "ar": 1, **PLAIN}, ["autocorrelation"]),
    "blank": ({"family": "poisson", "time": "t", "ar": 0}, ["zeros"]),
    "hits": ({"family": "binomial", "trials": "n"}, ["overdispersion"]),
    "wild": ({"family": "poisson", "time": "t", "ar": 0}, ["wild value"]),
}


@pytest.mark.parametrize("outcome", MODELS)
@pytest.mark.parametrize("kind", NAMES)
def test_remedies_run_whatever_the_columns_are_called(data, kind, outcome):
    names, (options, expected) = dict(zip(ROLES, NAMES[kind], strict=True)), MODELS[outcome]
    table = data.assign(y=data[outcome]).rename(columns=names)
    y, x, z = (
        names[r] if kind in ("spaces and dots", "keywords") else quoted(names[r]) for r in "yxz"
    )
    formula = f"{y} ~ {x} + {z}" if outcome == "hits" else f"{y} ~ dl({x}, 3) + {z}"
    options = {key: names.get(value, value) for key, value in options.items()}
    paste_all(lw.fit(formula, table, **options, **CHECKED), expected, table=table)


@pytest.mark.filterwarnings("ignore:Series.dt.dayofyear is deprecated")
@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("noisy ~ dl(x, 3) + ns(t.dt.dayofyear, df=3) + z", {"time": "t", "ar": 0}, CONTINUOUS),
        ("noisy ~ dl(x, 3) + {z + 1} + t.dt.month", {"time": "t", "step": "day"}, CONTINUOUS[:2]),
        ("noisy ~ dl(x > 0, max_lag=3, by=g) + z", {"weights": "exp(z / 9)"}, CONTINUOUS[:2]),
        (
            "noisy ~ dl(x='x', max_lag=3, name='dl(z, 1)') + z",
            {"scale": "~ C(g)", "ar": 0},
            CONTINUOUS,
        ),
        ("noisy ~ dl(x, 4, prior='pspline', sigma_squared=(1, 1)) + z", {"ar": 0}, CONTINUOUS),
        ("noisy ~ dl(x, 3, min_lag=-1, shape='spline') + z", {}, CONTINUOUS[:2]),
        ("noisy ~ dl(x, 3) + z + lag(noisy, 1)", {"feedback": False}, CONTINUOUS[:2]),
        ("waving ~ dl(x, 3)", {"family": "negbin", "ar": np.int64(1)}, ["autocorrelation"]),
        ("waving ~ dl(x, 3)", {"family": "poisson", "ar": 1, "group": "g"}, ["autocorrelation"]),
        (
            "inflated ~ dl(x, 3)",
            {"family": "poisson", "strata": ["t.dt.month", "g"]},
            ["overdispersion"],
        ),
        ("inflated ~ dl(x, 3)", {"family": "zip", "zero": "~ z", "ar": 0}, ["overdispersion"]),
        ("hits ~ z", {"family": "binomial", "trials": "n + n"}, ["overdispersion"]),
        (
            "hits ~ dl(x, 1)",
            {"family": "binomial", "trials": np.int64(40), "ar": 0},
            ["overdispersion"],
        ),
    ],
)
def test_remedies_run_with_each_option_also_from_a_file(data, formula, options, expected, tmp_path):
    fit = lw.fit(formula, data, **options, **CHECKED)
    paste_all(fit, expected, table=data)
    fit.save(tmp_path / "fit.nc")
    assert lw.load(tmp_path / "fit.nc").diagnostics().checks.equals(fit.diagnostics().checks)


def test_an_index_as_the_time_and_a_subset(data):
    table, subset = data.set_index("t").rename_axis(None), "z > -2"
    options = {"family": "poisson", "time": "index", "ar": 1, "subset": subset, **PLAIN}
    fit = lw.fit("waving ~ dl(x, 3)", table, **options, **CHECKED)
    (new,) = paste_all(fit, ["autocorrelation"], table=table, subset=subset, index=3).values()
    assert new.rows == fit.rows
    assert call(fit.data, subset="table.z > 0").endswith(
        "ar=1, background=False, robust=False, subset=table.z > 0)"
    )


def test_the_callers_variables_keep_the_values_that_they_had(data):
    column, lag, knots, wind = "x", 3, np.array([-0.5, 0.5]), data["z"].to_numpy()  # noqa: F841
    fit = lw.fit(
        "noisy ~ dl(column, lag) + ns(wind, knots=knots) + lag(z, 1)", data, ar=0, **CHECKED
    )
    fits = paste_all(fit, CONTINUOUS, table=data, wind=wind, lag=40)
    assert fits["heavy tails"].term("x").max_lag == 3


def test_series_and_plain_counts(data):
    x, y, counts = data["x"], data["noisy"], data["inflated"]
    paste_all(lw.fit_series(x, y, 3, ar=0, **CHECKED), CONTINUOUS, x=x, y=y)
    paste_all(lw.fit_zip(counts, seed=1), ["overdispersion"], counts=counts)


def test_a_chosen_order_is_kept_and_a_default_one_is_left_to_the_default(data):
    chosen = lw.fit("inflated ~ dl(x, 3)", data, family="poisson", ar=0, **PASTED)
    assert call(chosen.data, family="zip").endswith("table, family='zip', ar=0)")
    assert call(lw.fit("noisy ~ dl(x, 3)", data, **PASTED).data).endswith("table)")


def test_a_longer_lag_leaves_rows_in_short_series():
    x, noise = np.random.default_rng(1).standard_normal((2, 800))
    table = {"x": x, "y": np.convolve(x, np.full(5, 3))[:800] + noise, "unit": np.arange(800) // 8}
    fit = lw.fit("y ~ dl(x, 4)", table, group="unit", ar=0, **CHECKED)
    assert paste_all(fit, ["max_lag"], table=table)["max_lag of x"].term().max_lag == 6


@pytest.mark.parametrize("sampler", ["nuts", "gibbs", "metropolis"])
def test_advice_on_convergence_runs(data, sampler):
    def fitted(**options):
        options = {"sampler": sampler, "chains": 2, "seed": 1, "check": False} | options
        if sampler == "metropolis":
            return lw.fit_zip(data["inflated"], **options)
        y = autoregression(np.random.default_rng(1), ROWS, 0.5)
        return lw.fit_series(data["x"], y, 3, prior="pspline", **options)

    text = " ".join(p for n in (4, 10) for p in fitted(draws=n, warmup=0).convergence_problems)
    advice = set(re.findall(r"(?:try|use|or) ((?:\w+=[\w']+(?:, )?)+)", text))
    assert len(advice) >= 2
    for arguments in advice:
        assert eval(f"fitted({arguments})", {"fitted": fitted}).rows.used
