"""Non-linear terms: their shapes, the questions put to them, and dlnm's results."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lagwise as lw

QUICK = {"chains": 2, "draws": 300, "warmup": 200, "seed": 1, "check": False}
WEIGHTS = np.array([0.4, 0.3, 0.2, 0.1])


def series(response, size=1500, seed=0):
    """Counts whose total log risk is `response(temperature)`, spread over four lags."""
    random = np.random.default_rng(seed)
    temperature = random.uniform(0, 30, size)
    risk = np.convolve(response(temperature), WEIGHTS)[:size]
    return pd.DataFrame({"t": temperature, "y": random.poisson(300 * np.exp(risk))})


def u_shape(temperature):
    return 0.001 * (temperature - 20) ** 2


@pytest.fixture(scope="module")
def table():
    return series(u_shape)


@pytest.fixture(scope="module")
def fit(table):
    return lw.fit('y ~ dl(t, 4, shape="spline")', table, family="poisson", **QUICK)


@pytest.mark.parametrize("reference", [10, 25])
def test_the_response_is_right_and_least_near_20_under_any_reference(fit, reference):
    response = fit.response(at=np.arange(1.0, 30), reference=reference)
    truth = u_shape(response.index) - u_shape(reference)
    assert (abs(response["mean"] - truth) <= 4 * response["sd"] + 1e-12).all()
    assert abs(response["mean"].idxmin() - 20) <= 1
    assert response.attrs["reference"] == reference
    assert f"reference {reference}" in str(response)


def test_the_minimum_is_the_default_reference_of_a_u_shape(fit):
    least = fit.minimum().iloc[0]
    assert abs(least["mean"] - 20) < 4 * least["sd"] < 12
    assert least["lower"] < fit.response().attrs["reference"] < least["upper"]
    assert "remark" not in fit.minimum().attrs


def test_a_minimum_at_the_edge_is_remarked_on():
    table = series(lambda t: 0.01 * t)
    fit = lw.fit('y ~ dl(t, 4, shape="spline")', table, family="poisson", **QUICK)
    assert "edge" in fit.minimum().attrs["remark"]
    assert "edge" in str(fit)
    assert fit.response().attrs["reference"] < 3


def test_a_flat_response_is_not_measured_against_its_chance_minimum():
    table = series(lambda t: 0 * t)
    fit = lw.fit('y ~ dl(t, 4, shape="spline")', table, family="poisson", **QUICK)
    total = fit.attributable()
    assert total.attrs["reference"] == pytest.approx(table["t"].median())
    assert abs(total.loc["total", "mean"]) < 3 * total.loc["total", "sd"]


def test_exposures_outside_the_data_are_marked(fit, table):
    assert fit.response(at=[25, 40])["outside"].tolist() == [False, True]
    assert "outside" not in fit.response()
    assert fit.curve(at=40)["outside"].all()
    hot = table.head(20).assign(t=np.where(np.arange(20) == 10, 40, 15))
    assert np.flatnonzero(fit.predict(hot)["outside"]).tolist() == [10, 11, 12, 13, 14]


def test_curves_sum_to_the_response_and_follow_the_lags(fit):
    curve = fit.curve(at=2, reference=20)
    assert (abs(curve["mean"] - np.append(WEIGHTS, 0) * u_shape(2)) < 4 * curve["sd"]).all()
    total = fit.response(at=2, reference=20).iloc[0].to_numpy()
    assert fit.cumulative(at=2, reference=20).iloc[-1].to_numpy() == pytest.approx(total)
    assert fit.total(at=2, reference=20).attrs["reference"] == 20


def test_predictions_follow_the_surface(fit):
    steady = [fit.predict({"t": np.full(5, t)})["mean"].iloc[-1] for t in (2.0, 20.0)]
    assert steady == pytest.approx([300 * np.exp(u_shape(2)), 300], rel=0.02)


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_attributable_fractions_match_a_direct_calculation(fit, table, direction):
    temperature, deaths = table["t"].to_numpy(), table["y"].to_numpy()[4:]
    result = fit.attributable(reference=20, direction=direction)
    for row, inside in {
        "total": True,
        "below": temperature < 20,
        "above": temperature > 20,
    }.items():
        risks = u_shape(temperature) * inside
        if direction == "backward":
            truth = deaths @ -np.expm1(-np.convolve(risks, WEIGHTS)[4 : len(risks)])
        else:
            truth = np.convolve(deaths, np.ones(5) / 5) @ -np.expm1(-risks)
        assert abs(result.loc[row, "mean"] - truth / deaths.sum()) < 4 * result.loc[row, "sd"]
    numbers = fit.attributable(reference=20, direction=direction, number=True, between=(20, None))
    assert numbers["mean"].iloc[0] == pytest.approx(result.loc["above", "mean"] * table["y"].sum())


def test_a_binomial_fraction_is_of_risks_not_odds():
    random = np.random.default_rng(0)
    x = random.integers(0, 2, 4000).astype(float)
    table = {"x": x, "y": random.binomial(20, np.where(x == 1, 0.8, 0.4))}
    fit = lw.fit("y ~ dl(x, 0)", table, family="binomial", trials=20, **QUICK)
    total = fit.attributable().loc["total"]
    assert abs(total["mean"] - (1 - 0.4 / np.where(x == 1, 0.8, 0.4).mean())) < 0.01


@pytest.mark.parametrize(
    ("options", "response"),
    [
        ('shape="above", x_knots=20', lambda t: 0.02 * np.maximum(t - 20, 0)),
        ('shape="below", x_knots=[10]', lambda t: 0.02 * np.maximum(10 - t, 0)),
        ('shape="outside", x_knots=[10, 20]', lambda t: 0.02 * np.maximum(abs(t - 15) - 5, 0)),
        ('shape="ns", x_knots=["20%", "50%", "80%"], prior="free"', u_shape),
        ('shape="bs", x_knots=[15], x_degree=2, prior="pspline"', u_shape),
    ],
)
def test_fixed_shapes_recover_a_response_of_their_kind(options, response):
    fit = lw.fit(f"log(y) ~ dl(t, 6, {options})", series(response), ar=0, **QUICK)
    found = fit.response(at=[3, 12, 27], reference=15)
    assert (
        abs(found["mean"] - response(found.index) + response(15)) <= 4 * found["sd"] + 1e-9
    ).all()


@pytest.mark.parametrize("lags", ["0", "1", "2", "7", "5, min_lag=-2", "90"])
def test_the_default_surface_finds_an_immediate_effect_among_any_lags(lags):
    random = np.random.default_rng(0)
    t = random.uniform(0, 30, 600)
    table = {"t": t, "y": u_shape(t) + 0.02 * random.normal(size=len(t))}
    short = QUICK | {"chains": 1, "warmup": 100, "draws": 100}
    curve = lw.fit(f'y ~ dl(t, {lags}, shape="spline")', table, ar=0, **short).curve(
        at=2, reference=20
    )
    assert curve["mean"].to_numpy() == pytest.approx(u_shape(2) * (curve.index == 0), abs=0.015)


def test_lag_knots_let_a_surface_follow_a_sharp_late_effect():
    random = np.random.default_rng(0)
    t = random.uniform(0, 30, 800)
    table = {"t": t, "y": np.roll(u_shape(t), 12) + 0.02 * random.normal(size=len(t))}
    fit = lw.fit('y ~ dl(t, 15, shape="spline", lag_knots=[11, 12, 13])', table, ar=0, **QUICK)
    assert fit.curve(at=2, reference=20).loc[12, "mean"] == pytest.approx(u_shape(2), abs=0.015)


def test_units_of_the_exposure_change_nothing(table):
    fits = [
        lw.fit('log(y) ~ dl(t, 3, shape="spline")', each, **QUICK)
        for each in (table, table.assign(t=table["t"] * 1e6 + 1e9))
    ]
    one, other = (fit.response(at=["5%", "95%"], reference="60%").to_numpy() for fit in fits)
    assert (abs(one[:, 0] - other[:, 0]) < 0.4 * one[:, 1]).all()


def test_subgroups_get_their_own_surfaces(table):
    both = pd.concat([table.assign(city="a"), series(lambda t: 0 * t, seed=1).assign(city="b")])
    fit = lw.fit('log(y) ~ dl(t, 3, shape="spline", by=city)', both, group="city", **QUICK)
    gap = fit.difference("a", "b", at=2, reference=20, cumulative=True).iloc[-1]
    assert abs(gap["mean"] - u_shape(2)) < 4 * gap["sd"] < 0.1


def test_a_saved_surface_gives_the_same_answers(fit, table, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = lw.load(tmp_path / "fit.nc")
    for question in (lw.Fit.response, lw.Fit.attributable, lambda f: f.predict(table.head(9))):
        pd.testing.assert_frame_equal(question(loaded), question(fit))


def test_the_plot_has_the_response_the_curves_and_the_surface(fit):
    figure = fit.plot(ratio=True, at=[2, 28])
    overall, by_lag, whole, _ = figure.axes
    assert overall.lines[0].get_ydata() == pytest.approx(fit.response(ratio=True)["mean"])
    assert [text.get_text() for text in by_lag.get_legend().texts] == ["2", "28"]
    assert whole.collections[0].get_array().shape == (5, 101)
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ('dl(t, 3, shape="wiggly")', "shape must be one of"),
        ('dl(t, 3, shape="bs")', "needs x_knots"),
        ('dl(t, 3, shape="ns", x_knots=[50])', "strictly between"),
        ('dl(t, 3, shape="ns", x_knots=["half"])', "percentiles such as"),
        ('dl(t, 3, shape="outside", x_knots=5)', "needs 2"),
        ('dl(t > 9, 3, shape="spline")', "2 distinct values"),
        ("dl(t, 3, x_knots=[5])", "no option 'x_knots'"),
    ],
)
def test_bad_shapes_are_refused(table, term, message):
    with pytest.raises(ValueError, match=message):
        lw.fit(f"y ~ {term}", table)


def test_a_curve_of_a_surface_needs_an_exposure(fit):
    with pytest.raises(ValueError, match="give at="):
        fit.curve()
    with pytest.raises(ValueError, match="per="):
        fit.curve(per=10, at=5)


def london(shared, term, **options):
    table = pd.read_csv(shared / "data" / "london.csv")
    formula = f"death ~ {term} + ns(date, per_year=8) + C(dow)"
    return lw.fit(formula, table, family="negbin", time="date", **(QUICK | options))


def test_dlnms_bases_give_dlnms_results(shared):
    reference = json.loads((shared / "reference" / "dlnm_london.json").read_text())
    bases = 'shape="bs", x_degree=2, x_knots=["10%", "75%", "90%"], prior="logknots", lag_knots=3'
    fit, centre = london(shared, f"dl(tmean, 21, {bases})"), reference["mmt"]
    curve = reference["curve"]
    response = fit.response(at=curve["temperature"], reference=centre)
    assert (abs(response["mean"] - curve["log_rr"]) <= np.add(curve["se"], 1e-9)).all()
    for percentile in (1, 99):
        expected = reference["lag_curves"][f"p{percentile}"]
        found = fit.curve(at=f"{percentile}%", reference=centre)
        assert (abs(found["mean"] - expected["log_rr"]) < expected["se"]).all()
    fractions = fit.attributable()
    for row, name in {"below": "cold", "above": "heat"}.items():
        estimate = reference["attributable_fraction_backward"][name]["estimate"]
        assert fractions.loc[row, "lower"] < estimate < fractions.loc[row, "upper"]


def test_the_adaptive_surface_tells_the_same_story_on_london(shared):
    fit = london(shared, 'dl(tmean, 21, shape="spline")', chains=4, draws=1000, warmup=None)
    assert not fit.convergence_problems
    assert abs(fit.minimum()["mean"].iloc[0] - 19.8) < 1
    risks = fit.response(at=["1%", "99%"], ratio=True)["mean"]
    assert risks.to_numpy() == pytest.approx([1.46, 1.25], abs=0.09)
    cold, heat = (fit.curve(at=at)["mean"] for at in ("1%", "99%"))
    assert heat[:3].sum() > 0.7 * heat.sum()
    assert cold[3:].sum() > 0.7 * cold.sum()
