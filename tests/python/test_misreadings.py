"""A formula means what it seems to, or is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from designs import QUICK, daily, design, matrix
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.model.build import build_design

INPUTS = Path(__file__).parent / "inputs"
TABLE = daily().assign(w=np.arange(1.0, 101), treated=np.arange(100) % 2)


@pytest.mark.parametrize("square", ["z^2", "z**2"])
def test_a_bare_square_points_to_the_square(square):
    table = pd.read_csv(INPUTS / "bare_square.csv")
    with pytest.raises(ValueError, match=r"write I\(z \*\* 2\)"):
        design(f"y ~ dl(x, 3) + z + {square}", table)
    found = matrix(design("y ~ z + I(z ** 2)", table))
    np.testing.assert_array_equal(found["I(z ** 2)"], table.z**2)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ log(w)^2", "I(log(w) ** 2)"),
        ("y ~ w**0.5", "I(w ** 0.5)"),
        ("y ~ (z - 1)**2", "I((z - 1) ** 2)"),
        ("y ~ (z + 1)**2", "I((z + 1) ** 2)"),
        ("y ~ (z - w)**2", "I((z - w) ** 2)"),
        ("y ~ (z + w)**50", "over 1,000,000 ways"),
        ("y ~ z*z", "I(z * z)"),
        ("y ~ z + z:z", "I(z * z)"),
        ("y ~ w*z*z", "I(w * z * z)"),
        ("y ~ z - w", "I(a - w)"),
        ("y ~ -z", "I(a - z)"),
        ("y ~ z + w + (z - w)", "I(a - w)"),
        ("y ~ z - offset(w)", "remove a term that is not there"),
        ("y ~ g:(z - 1)", "a number is not a term"),
        ("y ~ z/100", "I(z / 100)"),
        ("y ~ 2*z", "I(2 * z)"),
        ("y ~ z/w", "I(z / w)"),
        ("y ~ (x + z)/w", "I((x + z) / w)"),
        ("y/w ~ z", "I(y / w)"),
        ("y - w ~ z", "I(y - w)"),
        ("y^2 ~ z", "I(y ** 2)"),
        ("y ~ dl(x, 3) + z + dl(x,3)", "dl(x, 3) is in the formula twice"),
        ("y ~ offset(z) + offset(z)", "twice"),
        ("y ~ z | g", "must have the form"),
        ("y ~ z + y", "the outcome itself"),
        ("log(w) ~ ns(w, df=3)", "the outcome itself"),
        ("y ~ rolling(y, 0, 6)", "the outcome itself"),
        ("y ~ I(y - lag(y, 1))", "the outcome itself"),
        ("w ~ dl(log(w), 3)", "min_lag=1"),
        ("y ~ dl(x, 3, by=y > 0)", "the outcome itself"),
        ("I(y - z) ~ np.abs(y - z)", "the outcome itself"),
        ("y ~ z-1", "`z-1`"),
    ],
)
def test_what_would_be_misread_is_refused(formula, message):
    with pytest.raises(ValueError) as refusal:  # noqa: PT011
        design(formula, TABLE.assign(**{"z-1": TABLE.x}))
    assert message in str(refusal.value)


@pytest.mark.parametrize(("argument", "family"), [("scale", "gaussian"), ("zero", "zip")])
@pytest.mark.parametrize(
    ("side", "message"), [("~ z^2", r"I\(z \*\* 2\)"), ("x - z", "not there"), ("~ w", "outcome")]
)
def test_side_formulas_are_read_as_strictly(argument, family, side, message):
    with pytest.raises(ValueError, match=message):
        design("w ~ x", TABLE, family=family, **{argument: side})


@pytest.mark.parametrize(
    ("formula", "blocks"),
    [
        ("y ~ (z + w)**2", ["Intercept", "z", "w", "z:w"]),
        ("y ~ (z + w)*(z + w)", ["Intercept", "z", "w", "z:w"]),
        ("y ~ z + z*w - w:z", ["Intercept", "z", "w"]),
        ("y ~ z - 1", ["z"]),
        ("y ~ -1 + z", ["z"]),
        ("y ~ g/z", ["Intercept", "g", "g:z"]),
        ("y ~ treated/z", ["Intercept", "treated", "treated:z"]),
        ("I(y - z) ~ z", ["Intercept", "z"]),
        ("I(y - lag(y, 1)) ~ lag(y, 1)", ["Intercept", "lag(y, 1)"]),
        ("y ~ rolling(y, 1, 3) + dl(y, 6, min_lag=4)", ["Intercept", "rolling(y, 1, 3)"]),
        ("y ~ I(z - y.mean())", ["Intercept", "I(z - y.mean())"]),
    ],
)
def test_the_algebra_of_terms_keeps_its_meaning(formula, blocks):
    assert [block.name for block in design(formula, TABLE).covariates.blocks] == blocks


def test_a_fit_that_was_made_before_reads_its_formula_as_it_did():
    recipe = Recipe(Specification("y ~ z + z^2"), is_complete=True)
    later = build_design(recipe, TABLE, scope={}, with_outcome=False)
    assert later.covariates.labels == ["Intercept", "z"]


def misfit(term, rain, truth):
    """Of the best curve that the term's columns span."""
    columns = matrix(design(f"y ~ {term}", {"rain": rain, "y": truth})).to_numpy()
    return np.std(truth - columns @ np.linalg.lstsq(columns, truth)[0]) / truth.std(), columns


@pytest.mark.parametrize(
    "term", ["ns(rain, df=4)", "bs(rain, df=5)", "bs(rain, 4, None, 1)", "0 + cr(rain, df=5)"]
)
def test_a_spline_of_a_mostly_dry_column_bends(term):
    rain = pd.read_csv(INPUTS / "mostly_dry.csv").rain.to_numpy()
    truth = np.log1p(rain)
    error, columns = misfit(term, rain, truth)
    assert error < 0.3 * misfit("rain", rain, truth)[0]
    assert np.linalg.matrix_rank(columns) == columns.shape[1] >= 5


def test_untied_values_keep_their_quantiles_and_few_values_are_each_a_knot():
    def knots(values):
        recipe = Recipe(Specification("y ~ ns(z, df=4)"))
        build_design(recipe, {"y": values[::-1], "z": values}, scope={})
        return recipe.transforms["ns(z, df=4)"]["knots"]

    rounded = TABLE.z.round(1).to_numpy()
    np.testing.assert_array_equal(knots(rounded), np.quantile(rounded, [0, 0.25, 0.5, 0.75, 1]))
    np.testing.assert_array_equal(knots(np.repeat([0.0, 1, 5], [90, 5, 5])), [0, 1, 5])


@pytest.mark.parametrize("shape", ["'spline'", "'ns', x_knots=['10%', '50%', '75%']"])
def test_a_surface_of_a_mostly_dry_exposure_bends(shape):
    rng = np.random.default_rng(0)
    rain = rng.exponential(8, 1500) * (rng.random(1500) < 0.2)
    table = {"rain": rain, "y": np.log1p(rain) + 0.1 * rng.normal(size=1500)}
    fit = lw.fit(f"y ~ dl(rain, 1, shape={shape})", table, **QUICK)
    found = fit.response("rain", [3, 10, 20], reference=0)["mean"]
    np.testing.assert_allclose(found, np.log1p([3, 10, 20]), atol=0.15)


def test_a_threshold_at_a_tied_percentile_is_not_moved():
    table = pd.read_csv(INPUTS / "mostly_dry.csv")
    with pytest.raises(ValueError, match="strictly between"):
        lw.fit("y ~ dl(rain, 1, shape='above', x_knots='50%')", table, **QUICK)


def test_conditions_that_are_added_are_not_taken_for_either_one():
    with pytest.raises(lw.DataError, match="does not count them"):
        design("y ~ I((x > 0) + (z > 0))", daily())
    assert design("y ~ I(1 * (x > 0) + (z > 0))", daily()).covariates.matrix.max() == 2
