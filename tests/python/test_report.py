"""The finding says no more than the draws support, and the page holds it safely."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lagwise as lw
from designs import altered
from lagwise.report.answers import answers
from lagwise.report.changes import changes
from lagwise.report.conclusions import conclusions
from lagwise.report.numbers import rounded
from lagwise.report.scale import Scale


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(2)
    x, z, noise = random.normal(size=(3, 400))
    y = np.convolve(x, [1, 0.5])[:400] + 0.3 * noise
    days = pd.date_range("2020", periods=400)
    return pd.DataFrame({"day": days, "x": x, "z": z, "y": y, "sex": ["f", "m"] * 200})


@pytest.fixture(scope="module")
def fit(table):
    return lw.fit("y ~ dl(x, 5)", table, time="day", seed=1)


def with_curve(fit, means, spread=0.1):
    """The fit, with independent normal draws for its curve."""
    draws = np.random.default_rng(0).normal(means, spread, fit.posterior["x"].shape)
    return altered(fit, posterior=fit.posterior.assign(x=fit.posterior["x"].copy(data=draws)))


def words(fit, **options):
    return " ".join(conclusions(fit.data, Scale.of(fit.data, **options)))


def answered(fit):
    (change,) = changes(fit.data, fit.term(), Scale.of(fit.data))
    return dict(answers(fit.data, change, Scale.of(fit.data)))


class Page(HTMLParser):
    def __init__(self, fit, path, **options):
        super().__init__()
        self.tags, self.addresses, self.parts = set(), [], []
        fit.report(path / "report.html", **options)
        self.feed((path / "report.html").read_text("utf-8"))
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.parts.append(data)

    def pictures(self):
        """The text in each."""
        sources = [base64.b64decode(address.split(",")[1]) for address in self.addresses]
        return [" ".join(ElementTree.fromstring(source).itertext()) for source in sources]


def test_a_clear_effect(fit):
    text = words(with_curve(fit, [1, 0.5, 0, 0, -0.5, 0]), per=10)
    assert (
        "lags 0 to 5 (in days), a rise of 10 in x is associated with a change in y of +10.0" in text
    )
    assert "clearly positive at lags 0 to 1, and negative at lag 4;" in text


def test_no_effect_is_neither_claimed_nor_ruled_out(fit):
    text = words(with_curve(fit, [0.05] * 6))
    assert "no clear association" in text
    assert "neither direction is ruled out" in text
    assert "is associated" not in text


def test_one_interval_of_many_that_misses_zero_is_no_finding(fit):
    lucky = with_curve(fit, [0, 0, 0.22, 0, 0, 0])
    assert lucky.curve().loc[2, "lower"] > 0
    assert "No single lag stands out" in words(lucky)


def test_a_logged_outcome_changes_by_per_cent(table):
    fit = lw.fit("log(w) ~ dl(x, 5)", table.assign(w=np.exp(table["y"])), seed=1)
    fit = with_curve(fit, [np.log(1.5), 0, 0, 0, 0, 0], 0.002)
    assert "a change in w of +50.0%" in words(fit)
    assert "a change in log(w) of +0.40" in words(fit, ratio=False)


def test_leads_are_a_placebo_test_and_no_part_of_the_total(table):
    fit = lw.fit("y ~ dl(x, 3, min_lag=-2)", table, seed=1)
    assert "placebo test, show no clear" in words(with_curve(fit, [0, 0, 1, 0, 0, 0]))
    text = words(with_curve(fit, [0, 1, 0, 0, 0, 0]))
    assert "Summed over lags 0 to 3, the data show no clear" in text
    assert "suspect confounding" in text


def test_subgroups_with_one_effect_are_not_said_to_differ(table):
    text = words(lw.fit("y ~ dl(x, 3, by=sex)", table, seed=1), level=0.999)
    assert text.count("is associated") == 2
    assert "subgroup m does not clearly differ from that in f" in text


def test_the_page_is_whole_and_alone(fit, tmp_path):
    open_figures = pyplot.get_fignums()
    page = Page(fit, tmp_path, per=2)
    assert words(fit, per=2) in page.text
    first = fit.curve(per=2).loc[0]
    assert f"0 {rounded(first['mean'], first['upper'] - first['lower'])} " in page.text
    for part in ("Used 395", "All 400", "step: day", "adaptive", "seed 1", lw.__version__, "R-hat"):
        assert part in page.text
    assert len(page.addresses) >= 2
    assert all(address.startswith("data:") for address in page.addresses)
    assert pyplot.get_fignums() == open_figures


def test_a_fit_that_did_not_converge_has_no_finding(table, tmp_path):
    page = Page(lw.fit("y ~ dl(x, 3)", table, draws=3, seed=1, check=False), tmp_path)
    assert "Do not rely" in page.text
    assert "is associated" not in page.text


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text(table, tmp_path):
    name = "<script>$\\frac$ {{ 7*7 }} & 気温"
    table = table.rename(columns={"x": name}).replace({"m": "m<i>"})
    page = Page(lw.fit(f"y ~ dl(`{name}`, 3) + dl(z, 2) + C(sex)", table, seed=1), tmp_path)
    assert not page.tags & {"script", "i"}
    assert f"a rise of 1 in {name} is" in page.text
    assert "m<i>" in page.text
    first, second, *_ = page.pictures()
    assert name in first
    assert "z: cumulative" in second


def test_no_lag_term_and_a_long_spline(table, tmp_path):
    page = Page(lw.fit("y ~ x + ns(day, df=40)", table, time="day", seed=1), tmp_path)
    assert "no lag term" in page.text
    assert "Not shown: the 40 coefficients" in page.text


def test_plain_counts(tmp_path):
    page = Page(lw.fit_zip([0] * 400 + [8, 10, 12] * 200, seed=1), tmp_path)
    assert "(theta) is 40.0%" in page.text
    assert "(lambda) of 10.00" in page.text
    assert "Beta(1, 1)" in page.text


@pytest.mark.parametrize(
    ("value", "width", "text"),
    [
        (1.003456, 0.0021, "1.0035"),
        (12345.6, 900, "12,350"),
        (0.0004, 0.5, "0.0004"),
        (1.234e-12, 5e-13, "1.23e-12"),
        (3.0, 0, "3"),
        (-30.2, 5e5, "-30"),
    ],
)
def test_numbers_have_the_digits_that_their_interval_supports(value, width, text):
    assert rounded(value, width) == text


def test_counts_are_reported_as_relative_risks(table, tmp_path):
    deaths = np.random.default_rng(3).poisson(50 * 1.2 ** table["x"])
    fit = lw.fit("deaths ~ dl(x, 2)", table.assign(deaths=deaths), family="poisson", ar=0, seed=1)
    page, risk = Page(fit, tmp_path), fit.total(ratio=True)["mean"].item()
    assert risk == pytest.approx(1.2, abs=0.04)
    assert f"the expected count of deaths of {100 * (risk - 1):+.1f}%" in page.text
    assert f"Relative risk over lags 0 to 2 {risk:.3f}" in page.text
    assert any("observed" in text for text in page.pictures())


def test_timing_is_given_only_for_a_clear_curve(fit):
    def questions(means):
        changed = with_curve(fit, means)
        return answered(changed)

    assert list(questions([0] * 6)) == ["Effect over lags 0 to 5"]
    assert questions([0, 1, 0, 0, -0.5, 0])["Lag of the peak"] == "1.0 (95% interval 1 to 1)"
    outweighed = questions([1, -0.6, -0.6, -0.6, -0.6, -0.6])
    assert "Effect after lag 0" in outweighed
    assert outweighed["Probability that this opposes the earlier lags"] == "over 0.99"


def test_no_size_is_claimed_where_the_prior_sets_it(table):
    history = pd.DataFrame(np.eye(3)[np.arange(400) % 3], columns=["h0", "h1", "h2"])
    history["y"] = history.to_numpy() @ [1, 3, 5] + table["z"]
    text = words(lw.fit("y ~ dl([h0, h1, h2])", history, seed=1))
    assert "no size is claimed" in text
    assert "associated" not in text


def test_a_term_of_leads_alone(table):
    fit = lw.fit("y ~ dl(z, -1, min_lag=-3)", table, seed=1)
    assert "lags -3 to -1" in words(fit)
    assert list(answered(fit)) == ["Effect over lags -3 to -1"]


def test_a_surface_has_a_lowest_point_only_if_it_rises_on_both_sides(table):
    random = np.random.default_rng(4)

    def described(risk, **options):
        deaths = random.poisson(200 * np.exp(risk))
        formula = "deaths ~ dl(x, 2, shape='spline')"
        fit = lw.fit(formula, table.assign(deaths=deaths), family="poisson", seed=1)
        return words(fit, **options)

    bowl = described(0.05 * (table["x"] - 0.5) ** 2, at=["99%", 9], reference=0)
    least = re.search(r"lowest where x is (\S+) \(95% interval (\S+) to (\S+)\)", bowl)
    mean, lower, upper = map(float, least.groups())
    assert abs(mean - 0.5) < upper - lower < 2  # about four standard deviations
    assert "(percentile 99) instead of 0 is associated" in bowl
    assert "x at 9 (an extrapolation beyond the data)" in bowl
    assert "If the association is causal" in bowl
    flat = described(np.zeros(400), level=0.999)
    assert "no clear lowest point" in flat
    assert "attributable" not in flat
