"""The report in Chromium: on a desktop, on a phone and on paper."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import lagwise as lw
from climates import FORMULA, city
from designs import QUICK

A4_TEXT_WIDTH = 700
# Wide tables may scroll on a screen. On paper nothing can.
CUT_OFF = """(isPaper) => [...document.body.querySelectorAll("*")].filter((each) =>
    each.getBoundingClientRect().right > document.documentElement.clientWidth + 1
    && (isPaper || !each.parentElement.closest(".scroll"))).map((each) => each.outerHTML)[0]"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("reports"), {"family": "poisson", "time": "date"}
    long = "mean_concentration_of_fine_particles_at_the_urban_background_monitor"
    days = city().assign(**{long: lambda rows: np.sin(rows["t"])})
    fit = lw.fit(f"{FORMULA} + dl({long}, 20, modifier=t) + s({long})", days, **model, **QUICK)
    fit.report(folder / "single.html")
    table = pd.concat(city(k, last="2009").assign(city=f"{long}_{k}") for k in range(3))
    sites = lw.fit_many(FORMULA, table, by="city", ar=0, **model, **QUICK)
    sites.pool(**QUICK).report(folder / "pooled.html", sites=sites, shift=2)
    return folder


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("name", ["single", "pooled"])
@pytest.mark.parametrize(
    ("media", "width"), [("screen", 1280), ("screen", 360), ("print", A4_TEXT_WIDTH)]
)
def test_the_report_is_whole_and_needs_nothing_else(browser, reports, name, media, width):
    page, messages, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.emulate_media(media=media)
    page.goto(address := (reports / f"{name}.html").as_uri())
    if media == "print":
        assert page.evaluate("[...document.querySelectorAll('td')].every(c => c.checkVisibility())")
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")

    assert messages == []
    assert [each for each in requests if not each.startswith("data:")] == [address]
    widths = page.evaluate("[...document.images].map((each) => each.naturalWidth)")
    assert len(widths) > 2
    assert min(widths) > 0
    assert page.evaluate(CUT_OFF, media == "print") is None
    page.close()
