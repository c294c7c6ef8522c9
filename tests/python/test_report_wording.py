"""The page and the command line describe the model that was fitted, on a scale that suits it."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import LogNorm

import lagwise as lw
from designs import altered
from lagwise.cli.results import Effects
from lagwise.report.methods import methods
from lagwise.report.scale import Scale
from saved import kinds
from test_report import Page, answered, with_curve, words

QUICK = {"seed": 1, "chains": 2, "draws": 400, "warmup": 150, "threads": 1, "check": False}
ELASTICITY = 2.06


def kept(kind):
    return lw.load(kinds.FOLDER / "format_1" / f"{kind}.nc")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def prices():
    random = np.random.default_rng(1)
    x = np.exp(random.normal(1, 0.5, 600))
    y = x**ELASTICITY * np.exp(0.004 * random.standard_normal(600))
    sites = np.repeat(["a", "b", "c"], 200)
    return pd.DataFrame({"x": x, "y": y, "n": random.poisson(3000 * y), "site": sites})


@pytest.fixture(scope="module")
def counts(prices):
    return lw.fit("n ~ dl(x, 2)", prices, family="poisson", ar=0, **QUICK)


def numbers(text):
    """Each estimate with its interval."""
    number = r"([-+]?[\d,.]+(?:e[-+]\d+)?)%?"
    found = re.findall(rf"{number} \(95% interval {number} to {number}\)", text)
    return [[float(each.replace(",", "")) for each in triple] for triple in found]


@pytest.mark.parametrize("spread", [0.01, 0.5, 1.5, 4, 30])
def test_a_wide_ratio_is_the_exponential_of_its_mean_log(counts, spread):
    fit = with_curve(counts, [0, 0, 0], spread)
    fit.posterior["x"].values += np.log(0.7) / 3 - fit.posterior["x"].values.mean()
    text = words(fit)
    assert re.search(r"is (-30(\.0)?%|a factor of 0\.70) |of -30.0%", text)
    assert not re.search(r"e[-+]\d+%|-100%", text)
    found = numbers(" ".join([text, *answered(fit).values()]))
    assert len(found) >= 2
    assert all(lower <= mean <= upper for mean, lower, upper in found)
    assert answered(fit)["Relative risk over lags 0 to 2"].startswith("0.70")


def test_a_mean_that_stray_draws_pull_out_of_its_interval_is_left_out(counts):
    fit = with_curve(counts, [1, 0, 0], 0.01)
    long_tailed = np.repeat([1, 20, 1e6], [500, 499, 1])
    assert Scale.of(fit.data).estimate(long_tailed) == "1 to 20 (95% interval)"


def shown_ticks(axis):
    axis.axes.figure.draw_without_rendering()
    low, high = axis.get_view_interval()
    pairs = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
    return {place: label.get_text() for place, label in pairs if low <= place <= high}


def assert_readable_ratios(axis):
    ticks = shown_ticks(axis)
    assert axis.get_scale() == "log"
    assert 3 <= len(ticks) <= 9
    read = [float(text.replace(",", "").replace("\N{MINUS SIGN}", "-")) for text in ticks.values()]
    assert read == pytest.approx(list(ticks))


@pytest.mark.parametrize("per", [1e-4, 0.1, 1, 3, 10, 1e5])
def test_curves_of_ratios_have_a_log_axis(counts, per):
    for axes in counts.plot(per=per, ratio=True).axes:
        assert_readable_ratios(axes.yaxis)
    assert counts.plot(per=per).axes[0].get_yscale() == "linear"


def test_surfaces_and_forests_of_ratios_have_log_axes():
    overall, by_lag, whole, bar = kept("surface").plot(ratio=True).axes
    for axes in (overall, by_lag, bar):
        assert_readable_ratios(axes.yaxis)
    norm = whole.collections[0].norm
    assert isinstance(norm, LogNorm)
    assert norm(1) == pytest.approx(0.5)
    assert_readable_ratios(kept("pooled").plot_forest(ratio=True).axes[0].xaxis)


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        ("gaussian", ["flat priors", "of order 2", "Exponential(1) for sigma"], ["subset"]),
        ("student", ["t innovations", "least squares", "nu - 1"], ["flat"]),
        ("uneven", ["divided by its scale", "coefficients of log sigma"], ["flat"]),
        ("poisson", ["independent", "deviation 5"], ["shape", "errors"]),
        ("negbin", ["level with mean 1", "ar_share", "Beta(3, 1)"], ["errors"]),
        ("zip", ["structural zero followed ~ z"], ["theta"]),
        ("zinb", ["uniform for theta", "sqrt(shape)"], ["errors"]),
        ("strata", ["multinomial", "no intercept"], ["errors"]),
        ("by", ["separately in each subgroup"], []),
        ("history", ["its own history"], ["consecutive", "Lags"]),
        ("leads", ["lags -2 to 3"], ["history"]),
        ("gibbs", ["M3", "Gibbs", "inverse gamma (shape 1, scale 0.5)"], ["Exponential", "U-Turn"]),
        ("threshold", ["natural spline"], ["U-Turn", "evenly"]),
        ("filled", ["4 missing values of gappy"], []),
        ("panel", ["Each site had its own intercept"], []),
        ("pooled", ["pooled effect of x", "adaptive", "income"], ["lag_knots"]),
        ("fit_zip", ["Beta(1, 1)", "Metropolis"], ["covariates"]),
    ],
)
def test_the_methods_say_what_was_fitted(kind, said, unsaid):
    text = methods((fit := kept(kind)).data, Scale.of(fit.data))
    assert [part for part in said if part not in text] == []
    assert [part for part in unsaid if part in text] == []


@pytest.mark.parametrize(
    ("outcome", "options", "said", "unsaid"),
    [
        ("y", {"weights": "w"}, "around their least squares values", "flat"),
        (
            "n",
            {"family": "poisson", "ar": 1},
            "each count was negative binomial",
            "errors followed",
        ),
        ("hits", {"family": "binomial", "trials": 30, "ar": 1}, "beta-binomial", "errors followed"),
        ("n", {"family": "negbin", "strata": "dow", "group": "site"}, "Dirichlet", "own intercept"),
        ("y", {"missing": "fill", "subset": "z > 0"}, "subset left out", "conditional means"),
    ],
)
def test_the_methods_and_the_printed_title_follow_the_options(outcome, options, said, unsaid):
    fit = lw.fit(f"{outcome} ~ dl(x, 2)", kinds.table(), **options, **kinds.SHORT)
    text = methods(fit.data, Scale.of(fit.data))
    assert said in text
    assert unsaid not in text
    title = str(fit).splitlines()[1]
    assert ("AR(1) errors" in title) == (outcome == "y")
    assert ("given the past" in title) == ("ar" in options)
    assert ("strata of dow" in title) == ("strata" in options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(y) ~ dl(log(x), 1)", {}),
        ("log10(y) ~ dl(np.log10(x), 1)", {}),
        ("log2(y) ~ dl(log(x), 1, name='cost')", {}),
        ("log(y) ~ dl(log2(x), 1)", {}),
        ("n ~ dl(log(x), 1)", {"family": "poisson"}),
    ],
)
def test_an_elasticity_is_per_cent_for_each_per_cent(prices, formula, options):
    fit = lw.fit(formula, prices, ar=0, **options, **QUICK)
    assert "a rise of 1% in x" in words(fit)
    assert re.search(r" 2\.0(59|60)\d*% for each 1%", words(fit))
    for per in (1, 10, -50):
        change, elasticity, *_ = numbers(words(fit, per=per))
        assert change[0] == pytest.approx(100 * ((1 + per / 100) ** ELASTICITY - 1), rel=2e-3)
        assert elasticity[0] == pytest.approx(ELASTICITY, abs=0.003)
    with pytest.raises(ValueError, match="above -100"):
        words(fit, per=-100)


def test_log1p_is_the_log_of_one_more_and_a_name_is_no_logarithm(prices):
    table = prices.assign(u=prices["x"] - 1, v=prices["y"] - 1, w=np.log(prices["x"]))
    text = words(lw.fit("log1p(v) ~ dl(log1p(u), 1)", table, **QUICK))
    assert "a rise of 1% in 1 + u is associated with a change in 1 + v of +2.07" in text
    assert "rise of 1 in" in words(lw.fit("log(y) ~ dl(w, 1, name='log(x)')", table, **QUICK))


def test_the_page_and_the_command_line_agree_on_an_elasticity(prices, tmp_path, capsys):
    fit = lw.fit("log(y) ~ dl(log(x), 1)", prices, **QUICK)
    page = Page(fit, tmp_path, per=10)
    assert "For a rise of 10% in x Ratio over lags 0 to 1 1.21" in page.text
    assert "Ratio per 10%" in page.pictures()[0]
    Effects(per=["10"]).show(fit)
    assert "For a rise of 10% in x:\n  Ratio over lags 0 to 1: 1.21" in capsys.readouterr().out
    pd.testing.assert_frame_equal(Effects(per=["10"]).curves(fit), fit.curve(per=10))
    ratios = Effects(per=["10"], ratio=True).curves(fit).loc[0]
    assert ratios[["mean", "percent"]].tolist() == pytest.approx([1.1**ELASTICITY, 10], rel=1e-3)


@pytest.mark.parametrize("term", ["dl(log(pm2.5), 1)", "dl(log(`pm2.5`), 1, name='dust')"])
def test_a_pooled_elasticity(prices, tmp_path, term):
    table = prices.rename(columns={"x": "pm2.5"})
    pooled = lw.fit_many(f"log(y) ~ {term}", table, by="site", **QUICK).pool(**QUICK)
    page = Page(pooled, tmp_path)
    assert "Ratio for a rise of 1% in pm2.5" in page.text
    assert re.search(r" a 1\.020[67]", page.text)
    assert "a rise of 1% in pm2.5" in page.pictures()[1]


def test_reports_from_several_threads_share_nothing(tmp_path, monkeypatch):
    fits = [kept("poisson"), kept("fit_zip")]
    fits.append(altered(fits[0]))

    def page(place):
        fits[place].report(path := tmp_path / f"{place}.html")
        return path.read_text("utf-8")

    def refuse(*_, **__):
        raise AssertionError("a report changed what all threads share")

    alone, own = [page(place) for place in range(2)], pyplot.figure()
    monkeypatch.setattr(matplotlib.RcParams, "__setitem__", refuse)
    monkeypatch.setattr(pyplot, "figure", refuse)
    filters = list(warnings.filters)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(page, range(3))) == [*alone, alone[0]]
    monkeypatch.undo()
    assert warnings.filters == filters
    assert pyplot.get_fignums() == [own.number]
    assert fits[0].plot() is pyplot.gcf()


def test_the_callers_settings_neither_change_nor_break_a_report(tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        assert "x: cumulative" in Page(kept("gaussian"), tmp_path).pictures()[0]
        assert matplotlib.rcParams["text.usetex"]
