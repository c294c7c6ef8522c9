import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
import workloads
from lagwise.api.simulation import CURVES
from lagwise.cli import build_app
from lagwise.study import experiments
from lagwise.study.experiments import Case, Estimates
from lagwise.study.tables import score_table


def test_the_named_curves_give_the_benchmarks_series():
    shapes = workloads.CURVES | workloads.WEAK_CURVES
    assert CURVES.keys() == shapes.keys()
    for name, shape in shapes.items():
        for family in ("gaussian", "poisson", "negbin", "zip"):
            ours = lw.simulate(name, family=family, seed=4)
            theirs = workloads.simulate(shape, 4, family=family)
            for field in ("x", "y", "curve"):
                np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), atol=1e-12)


@pytest.mark.parametrize(
    ("family", "settings", "mean", "variance"),
    [
        ("gaussian", {"mean": 5, "sigma": 2, "error_ar": 0.6}, 5, 4 / 0.64),
        ("student", {"sigma": 2, "nu": 10, "error_ar": 0}, 0, 5),
        ("poisson", {"mean": 7}, 7, 7),
        ("negbin", {"mean": 4, "shape": 0.5}, 4, 36),
        ("zip", {"mean": 4, "theta": 0.25}, 3, 6),
        ("zinb", {"mean": 4, "theta": 0.25, "shape": 2}, 3, 12),
        ("binomial", {"mean": 0.2, "trials": 10}, 2, 1.6),
    ],
)
def test_each_family_has_its_moments(family, settings, mean, variance):
    y = lw.simulate("flat", 200_000, 0, family=family, seed=1, **settings).y
    assert y.mean() == pytest.approx(mean, abs=0.02 * np.sqrt(variance))
    assert y.var() == pytest.approx(variance, rel=0.04)


def test_a_users_own_exposure_and_curve():
    exposure = pd.Series([10, 10, 13, 10, np.nan, 7, 10, 10])
    series = lw.simulate([1, 0.5], exposure=exposure, sigma=0, mean=100)
    np.testing.assert_allclose(series.y, [100, 100, 103, 101.5, 100, 97, 98.5, 100])
    np.testing.assert_array_equal(series.table["x"], exposure)
    assert lw.simulate(lambda lag: 1 / (1 + lag), max_lag=1).curve.to_dict() == {0: 1, 1: 0.5}


def test_a_fit_recovers_the_curve():
    series = lw.simulate("delayed", 3000, 20, seed=2)
    fit = lw.fit("y ~ dl(x, 20, prior='free')", series.table, time="time", seed=1, check=False)
    assert ((fit.curve()["mean"] - series.curve).abs() < 4 * fit.curve()["sd"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"curve": "wavy"}, "one of decay"),
        ({"curve": [1, np.nan]}, "finite number for each lag"),
        ({"curve": [1, 2], "max_lag": 5}, "lags 0 to 1, but max_lag is 5"),
        ({"size": 10**12}, "size must be between"),
        ({"family": "gausian"}, "family must be one of"),
        ({"theta": 0.2}, "no setting 'theta'"),
        ({"family": "binomial", "mean": 3}, "mean must be a probability"),
        ({"family": "poisson", "error_ar": 0.5}, "needs a positive sigma"),
        ({"family": "poisson", "curve": [100]}, "counts overflow"),
        ({"exposure_ar": 1}, "exposure_ar must be between"),
        ({"exposure": [1, 2], "size": 3}, "2 values, but size is 3"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        lw.simulate(**options)


def test_the_studys_measures():
    def estimates(errors, covered):
        means = case.truth + np.array(errors)[:, None]
        return Estimates(means, np.tile(covered, (2, 1)), np.array([1, 0]), np.array([4, 6]))

    case, lags = Case("sharp", 50, "rushworth"), np.arange(51)
    results = {
        case: estimates([0.1, 0.7], lags <= 3),  # the effect matters at lags 1 to 5
        Case("sharp", 50, "pspline"): estimates([2, -2], lags < 0),
    }
    row = score_table(results, [case]).iloc[0]
    assert row.to_dict() == pytest.approx(
        {
            "rmse": 0.5,
            "rmse_se": 0.24,
            "rmse_ratio": 0.25,
            "rmse_ratio_se": 0.12,
            "squared_bias": 0.16,
            "coverage": 0.6,
            "total_coverage": 0.5,
            "dimension": 5,
        }
    )


def test_the_number_of_jobs_changes_no_result(monkeypatch):
    cases = [Case("decay", 10, "pspline"), Case("sharp", 50, "muggeo")]
    monkeypatch.setattr(experiments, "_CASES", cases)
    alone, shared = (experiments.run_study(4, seed=5, jobs=jobs) for jobs in (1, 2))
    for case in cases:
        np.testing.assert_array_equal(alone[case].means, shared[case].means)
        assert len(np.unique(alone[case].means[:, 0])) == 4


def test_the_study_command_writes_its_tables_and_figures(tmp_path):
    arguments = ["study", "--reps", "2", "--jobs", "1", "--out", str(tmp_path)]
    result = CliRunner().invoke(build_app(), arguments)
    assert result.exit_code == 0, result.output
    curves, lags = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("curves", "max_lag"))
    assert len(curves) == len(lags) == 30
    assert curves["rmse"].between(0, 0.006).all()
    assert (curves.loc[curves["model"] == "M1", "rmse_ratio"] == 1).all()
    errors = lags.groupby("max_lag")["rmse"]
    assert errors.min()[10] > errors.max()[50]
    for name in ("curves.png", "max_lag.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")

    again = CliRunner().invoke(build_app(), arguments)
    assert again.exit_code == 2
    assert "--overwrite" in again.output
