"""A missing-value code is refused, and any other value that decides the result fails a check."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from designs import QUICK, design
from lagwise.cli import build_app

CODED = Path(__file__).parent / "inputs/missing_code.csv"
CURVE = np.array([0.1, 0.06, 0.04])


def series(size=500, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, size))
    signal = np.convolve(x, CURVE)[:size] + 0.2 * z
    return pd.DataFrame(
        {
            "date": pd.date_range("2020", periods=size),
            "x": x + 15,
            "z": z,
            "w": rng.uniform(1, 2, size),
            "y": signal + 0.3 * rng.normal(size=size),
            "n": rng.poisson(20 * np.exp(signal)),
            "g": rng.choice([1, 2, 999], size),
        }
    )


def having(table, column, value, rows=200):
    table = table.astype({column: float})
    table.loc[rows, column] = value
    return table


def wild_problem(fit):
    return fit.diagnostics().checks["problem"].get("wild value", "")


def test_a_code_is_refused_with_its_lines_and_the_options_that_settle_it():
    options = {"family": "negbin", "time": "date", **QUICK}
    table = lw.read_table(CODED)
    with pytest.raises(lw.DataError) as refusal:
        lw.fit("y ~ dl(temp, 3)", table, **options)
    lines = ", ".join(f"line {line}" for line in table.index[table.temp == -9999])
    assert f"'temp' is -9999 in {lines}:" in str(refusal.value)
    assert "read_table(missing=[-9999])" in str(refusal.value)
    assert "extremes='keep'" in str(refusal.value)

    blanked = lw.fit("y ~ dl(temp, 3)", lw.read_table(CODED, missing=[-9999]), **options)
    assert blanked.total()["mean"].item() == pytest.approx(-0.002, abs=0.0005)
    assert not wild_problem(blanked)
    assert "-9999 in line" in wild_problem(
        lw.fit("y ~ dl(temp, 3)", table, extremes="keep", **options)
    )


def test_the_command_line_refuses_a_code_and_takes_the_options_that_it_names():
    call = ["fit", str(CODED), "y ~ dl(temp, 3)", "--draws", "50", "--no-check"]
    refused = CliRunner().invoke(build_app(), call)
    assert refused.exit_code == 2
    for option in re.search(r"(--missing-code\S+).*\((--extremes keep)", refused.stderr).groups():
        assert CliRunner().invoke(build_app(), [*call, *option.split()]).exit_code == 0


@pytest.mark.parametrize("code", [-9, -99, -200, -999, 99.9, 999.9, 9999, 99999, -32768, 9.97e36])
def test_the_usual_codes(code):
    with pytest.raises(lw.DataError, match="in row 200: that looks like a code"):
        design("y ~ dl(x, 2)", having(series(), "x", code))


@pytest.mark.parametrize(
    ("formula", "column", "options"),
    [
        ("y ~ dl(x, 2) + z", "z", {}),
        ("y ~ dl(x, 2)", "y", {}),
        ("n ~ dl(x, 2)", "n", {"family": "negbin"}),
        ("y ~ dl(log(x), 2)", "x", {}),
        ("y ~ dl('x', 2)", "x", {"missing": "fill"}),
        ("y ~ dl([x, z])", "z", {}),
        ("y ~ ns(z, df=3)", "z", {}),
        ("y ~ rolling(z, 1, 3) + I(x / 7)", "z", {}),
        ("y ~ I(z > 1)", "z", {}),
        ("n ~ x + offset(log(w))", "w", {"family": "poisson"}),
        ("y ~ x", "w", {"weights": "w"}),
        ("y ~ x", "z", {"scale": "~ z"}),
    ],
)
@pytest.mark.parametrize("code", [-999, 9999])
def test_a_code_in_any_column_that_the_model_uses(formula, column, options, code):
    with pytest.raises(lw.DataError, match=f"'{column}' is {code} in row 200: that looks like"):
        design(formula, having(series(), column, code), time="date", **options)


def test_codes_that_come_other_ways():
    table = having(having(series(), "x", -999), "x", -9999, 7)
    history = table[["z", "x"]].to_numpy()
    single = having(series(), "x", 999.9).astype({"x": "float32"})
    for call, named in [
        (lambda: lw.fit_series(table.x, table.y, 2), "'x' is -9999 or -999 in row 7, row 200"),
        (lambda: design("y ~ dl(h)", table, scope={"h": history}), r"'h\[1\]' is -9999"),
        (lambda: design("y ~ z", table, subset="x < 15"), "'x' is -9999"),
        (lambda: design("y ~ x", single), "'x' is 999.9"),
        (lambda: lw.fit_zip([0, 1, 3, 0, 2, 999]), "'counts' is 999 in row 5"),
        (lambda: design("y ~ g", table), "'g' is 999"),
    ]:
        with pytest.raises(lw.DataError, match=named):
            call()
    assert lw.fit_zip([0, 1, 3, 0, 2, 999], extremes="keep", **QUICK).rows.used == 6
    with pytest.raises(ValueError, match="extremes must be"):
        lw.fit_series(table.x, table.y, 2, extremes="drop")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ dl(x, 2)", {}),
        ("y ~ dl(x, 2, by=g) + C(g)", {}),
        ("y ~ dl(x, 2) + I(g == 999)", {}),
        ("n ~ dl(x, 2)", {"family": "poisson", "strata": ("g",)}),
        ("y ~ x + z", {"subset": "z > -100"}),
        ("y ~ dl(np.where(z < -100, np.nan, z), 2)", {}),
    ],
)
def test_keys_and_values_that_never_reach_the_model_are_exempt(formula, options):
    assert design(formula, having(series(), "z", -999), **options).rows.used > 490


def test_times_round_doses_and_scenarios_are_exempt():
    table = series(50).assign(day=[*range(49), 9999], dose=[0, 10, 20, 50, 1000] * 10)
    fit = lw.fit("y ~ dl(x, 1) + dose + day", table, time="day", **QUICK)
    assert fit.predict(having(table, "x", 9999, 20))["mean"].notna().sum() == 48


def test_no_real_column_has_a_code(shared):
    for path in sorted((shared / "data").glob("*.csv*")):
        table = pd.read_csv(path).select_dtypes("number")
        for name in table:
            assert design(f"I(0 * `{name}`) ~ 1", table[[name]]).rows.used


@pytest.mark.parametrize(
    ("formula", "column", "options"),
    [
        ("y ~ dl(x, 2) + z", "x", {}),
        ("n ~ dl(x, 2) + z", "x", {"family": "negbin"}),
        ("n ~ dl(x, 2) + z", "n", {"family": "poisson"}),
        ("n ~ dl(x, 2) + z", "x", {"family": "poisson", "strata": "date.dt.month"}),
        ("y ~ dl(x, 2) + I(z + 15)", "z", {}),
        ("y ~ dl([x, z])", "x", {}),
        ("y ~ dl(x, 2, by=g)", "x", {}),
    ],
)
def test_a_value_a_hundred_times_too_large_fails_a_check(formula, column, options):
    clean = series().sample(frac=1, random_state=1)
    table = having(clean, column, value := round(100 * (clean[column][200] + 3) + 1))
    fit = lw.fit(formula, table, time="date", **options, **QUICK)
    problem = wild_problem(fit)
    assert re.search(
        f"is {value + 15 * (column == 'z' and 'I(' in formula)} (in|at lag 0 of) row 200", problem
    )
    assert problem in fit.diagnostics().problems

    call = problem.partition(" Try ")[2].removesuffix(")") + ", **QUICK)"
    mended = eval(call, {"lw": lw, "table": table, "QUICK": QUICK})
    assert not wild_problem(mended)
    effect, stated = re.search(r"With it the (.*) is .* without it (\S+)", problem).groups()
    name = effect.partition(" of ")[2]
    found = (mended.total(name) if "total" in effect else mended.summary().loc[[name]]).iloc[0]
    assert abs(float(stated) - found["mean"]) < 0.4 * found["sd"]


def test_wild_values_that_hide_each_other_are_named_together():
    table = having(series(), "x", [1512, 1487, 1634], [1, 200, 350])
    problem = wild_problem(lw.fit("y ~ dl(x, 2) + z", table, **QUICK))
    assert "'x' is 1512 in row 1, 1487 in row 200, 1634 in row 350." in problem


def test_a_wild_exposure_of_a_surface_is_found_also_after_loading(tmp_path):
    table = having(series(), "x", 1512)
    fit = lw.fit("y ~ dl(x, 2, shape='above', x_knots=14) + z", table, **QUICK)
    fit.save(tmp_path / "fit.nc")
    assert "1512 in the row at position 200" in wild_problem(lw.load(tmp_path / "fit.nc"))


def test_a_real_extreme_that_agrees_with_the_rest_passes():
    table = series()
    table.loc[200, "x"] += 40
    table.loc[200:202, "y"] += 40 * CURVE
    checks = lw.fit("y ~ dl(x, 2) + z", table, **QUICK).diagnostics().checks
    assert checks.loc["wild value", "problem"] == ""


def test_frosts_are_real(shared):
    table = lw.read_table(shared / "data/frozen_juice.csv")
    table["change"] = 100 * np.log(table.price / table.ppi).diff()
    assert not wild_problem(lw.fit("change ~ dl(fdd, 18)", table, time="month", **QUICK))


def test_pooling_fails_its_check_for_a_wild_site_and_refuses_a_coded_predictor():
    table = pd.concat([series(200, seed).assign(site=seed) for seed in range(4)], ignore_index=True)
    options = {**QUICK, "check": True, "draws": 400}
    sites = lw.fit_many("y ~ dl(x, 2) + z", having(table, "x", 1512, 250), by="site", **options)
    assert "At 1: A wild value decides the result: 'x' is 1512 in row 250" in repr(sites)
    predictors = pd.DataFrame({"income": [31, 35, -999, 28]})
    with pytest.raises(lw.DataError, match="'income' is -999 in row 2"):
        sites.pool(predictors, **QUICK)
    diagnostics = sites.pool(predictors, extremes="keep", **QUICK).diagnostics()
    assert "At 1: A wild value decides the result" in " ".join(diagnostics.problems)
    assert not diagnostics.ok


def test_plain_counts_on_the_command_line_take_a_code(tmp_path):
    (path := tmp_path / "counts.txt").write_text("0 1 3 0 2 999 0 4")
    assert "looks like a code" in CliRunner().invoke(build_app(), ["zip", str(path)]).stderr
    for option, used in (("--missing-code=999", 7), ("--extremes=keep", 8)):
        assert (
            f"{used} rows used"
            in CliRunner().invoke(build_app(), ["zip", str(path), option]).stdout
        )
