"""Plots on the user's own axes, fits in notebooks, and draws for other programs."""

from functools import cache
from html.parser import HTMLParser
from itertools import pairwise

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lagwise as lw
from designs import QUICK

RNG = np.random.default_rng(0)
X = RNG.normal(size=600)
TABLE = pd.DataFrame({"x": X, "day": np.arange(600), "m": RNG.normal(size=600)}).assign(
    y=RNG.poisson(8 * np.exp(np.convolve(X, [0.2, 0.1])[:600])),
    level=np.arange(600) // 100,
    week=np.arange(600) // 7,
)
TABLE["<b>$x$</b>"] = X


@cache
def fitted(terms="dl(x, 3)", **options):
    options = {"family": "poisson", "time": "day", "ar": 0, **QUICK, **options}
    return lw.fit(f"y ~ {terms}", TABLE, **options)


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


def pooled():
    estimates = pd.DataFrame({"site": [*"abc"], "estimate": [1, 2, 3], "se": 1})
    return lw.pool(estimates, **QUICK)


PLOTS = {
    "plot": lambda **options: fitted().plot(**options),
    "surface": lambda **options: fitted("dl(x, 3, shape='spline')").plot(**options),
    "effect": lambda **options: fitted("dl(x, 3) + s(m)").plot("m", **options),
    "totals": lambda **options: fitted("dl(x, 3, modifier=m)").plot_totals(**options),
    "forest": lambda **options: pooled().plot_forest(**options),
    "sensitivity": lambda **options: fitted().plot_sensitivity(draws=20, **options),
    **{
        name: lambda name=name, **options: getattr(fitted(), f"plot_{name}")(**options)
        for name in ("smoothness", "counts", "fitted", "residuals")
    },
    **{
        name: lambda name=name, **options: getattr(fitted(), f"plot_{name}")("x[0]", **options)
        for name in ("trace", "autocorrelation", "ranks", "posterior")
    },
}


def test_no_plot_is_left_out():
    methods = {name.removeprefix("plot_") for name in dir(pooled()) if name.startswith("plot")}
    assert methods <= PLOTS.keys()


@pytest.mark.parametrize("name", PLOTS)
def test_every_plot_draws_on_the_users_axes_with_their_labels(name):
    figure, (left, right) = pyplot.subplots(1, 2)
    assert PLOTS[name](ax=right, xlabel="Across", ylabel="Up", title="") is figure
    assert right.has_data()
    assert not left.has_data()
    assert (right.get_xlabel(), right.get_ylabel(), right.get_title("left")) == ("Across", "Up", "")
    assert pyplot.get_fignums() == [figure.number]


def test_a_panel_is_drawn_singly():
    (axes,) = fitted().plot(panel="cumulative", per=2).axes
    assert axes.lines[0].get_ydata() == pytest.approx(fitted().cumulative(per=2)["mean"])
    with pytest.raises(ValueError, match="one of 'curve', 'cumulative', not 'response'"):
        fitted().plot(panel="response")


def test_fits_share_axes_in_their_own_colours():
    axes = pyplot.figure().subfigures(1, 2)[1].subplots()
    fitted().plot(ax=axes, label="Adaptive")
    figure = fitted("dl(x, 3, prior='free')").plot(ax=axes, label="Free")
    assert figure is pyplot.gcf()
    assert [each.get_text() for each in axes.get_legend().get_texts()] == ["Adaptive", "Free"]
    assert len({each.get_color() for each in axes.get_legend().get_lines()}) == 2


def test_many_terms_make_a_grid():
    fit = fitted("dl(x, 1, by=level)")
    for options, title in (({}, "effect at each lag"), ({"panel": "cumulative"}, "cumulative")):
        axes = fit.plot(**options).axes
        assert [each.get_title("left") for each in axes] == [f"x[{k}]: {title}" for k in range(6)]
        assert axes[0].get_gridspec().get_geometry() == (2, 3)
    with pytest.raises(ValueError, match="ax= has 1 axes, and this plot needs 6"):
        fit.plot(ax=pyplot.subplot())
    with pytest.raises(ValueError, match="ax takes Matplotlib's axes"):
        fit.plot(ax=pyplot.figure())


def test_a_notebook_gets_tables_in_which_names_stay_text():
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed((fit := fitted("dl(`<b>$x$</b>`, 3) + `<b>$x$</b>`:m"))._repr_html_())
    assert "table" in tags
    assert "b" not in tags
    assert "<b>$x$</b>" in "".join(texts)
    assert f"{fit.total()['mean'].item():.4g}" in texts


def test_predict_gives_the_draws_that_it_summarises():
    fit, rows = fitted(), TABLE[:50].set_axis(range(100, 150))
    draws, summary = fit.predict(rows, draws=True), fit.predict(rows)
    assert draws.shape == (50, fit.curve_draws().shape[0])
    pd.testing.assert_series_equal(draws.mean(axis=1), summary["mean"], check_names=False)
    counts = fit.predict(rows, interval="observation", draws=True).dropna()
    assert (counts % 1 == 0).all(axis=None)
    assert np.mean(counts.var(axis=1) / counts.mean(axis=1)) == pytest.approx(1, abs=0.1)


def test_arviz_can_check_the_posterior_predictive_draws():
    tree = fitted().to_arviz(posterior_predictive=True)
    ranks = arviz_stats.loo_pit(tree)["y"].values
    assert len(ranks) == fitted().rows.used
    assert ranks.std() == pytest.approx(12**-0.5, abs=0.03)


def test_posterior_predictive_draws_keep_the_totals_of_strata_and_repeat_plain_counts():
    tree = fitted(strata="week").to_arviz(posterior_predictive=True)
    drawn, observed = (tree[name]["y"] for name in ("posterior_predictive", "observed_data"))
    weeks = TABLE["week"][observed["row"].values].to_numpy()
    assert (np.bincount(weeks, drawn[0, 3]) == np.bincount(weeks, observed)).all()
    plain = lw.fit_zip([0] * 60 + [4, 5, 6] * 20, draws=50, seed=1, check=False)
    (drawn,) = plain.to_arviz(posterior_predictive=True)["posterior_predictive"].values()
    assert drawn.sizes["row"] == 120
    assert float((drawn == 0).mean()) == pytest.approx(0.5, abs=0.05)


def dated(step, terms="dl(x, 3)"):
    table = TABLE.assign(date=pd.date_range("2010-01-01", periods=len(TABLE), freq=step))
    return lw.fit(f"y ~ {terms}", table, family="poisson", time="date", ar=0, **QUICK)


def test_ten_years_of_dates_do_not_run_together():
    fit = dated("6D", "dl(x, 3, modifier=date, modifier_df=1)")
    for figure, place in ((fit.plot_residuals(), 2), (fit.plot_totals(), 0)):
        figure.draw_without_rendering()
        boxes = [each.get_window_extent() for each in figure.axes[place].get_xticklabels()]
        assert len(boxes) >= 3
        assert min(right.x0 - left.x1 for left, right in pairwise(boxes)) > 10


@pytest.mark.parametrize(("step", "unit"), [("D", "days"), ("14D", "steps of 2 weeks")])
def test_axes_name_their_units(step, unit):
    fit = dated(step)
    axes = fit.plot().axes[0]
    assert axes.get_xlabel() == f"Lag ({unit})"
    assert "per unit," in axes.get_ylabel()
    long = fit.plot(per=12.5, ratio=True).axes[0].get_ylabel()
    assert long == "Relative risk per 12.5,\n95% interval"
