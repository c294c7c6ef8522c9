"""Time to an event, and matched sets with several cases."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, signal, special
from typer.testing import CliRunner

import lagwise as lw
from designs import QUICK, design
from lagwise.cli import build_app

HERE = Path(__file__).parent
CURVE = np.array([0.1, 0.5, 0.3, 0.0])
FORMULA = "event ~ dl(x, 3, before=0) + z"
COX = {"family": "cox", "time": "step", "group": "person"}
LONGER = QUICK | {"draws": 1000, "warmup": 200}


def cohort(people=300, steps=25, risk=0.03, frailty=0.0, recur=False, seed=0):
    """With late entry, censoring, and a covariate that changes."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, people, steps))
    since = np.arange(steps) - rng.integers(0, 8, (people, 1))
    x *= since >= 0
    own = frailty * rng.normal(size=(people, 1))
    hazard = risk * np.exp(signal.lfilter(CURVE, [1], x) + 0.4 * z + own + np.arange(steps) / steps)
    event = (rng.random(x.shape) < -np.expm1(-hazard)) & (since >= 0)
    is_followed = (since >= 0) & (since < rng.integers(10, 2 * steps, (people, 1)))
    person, step = np.nonzero(is_followed & (recur | (event.cumsum(axis=1) == event)))
    columns = {"x": x, "z": z, "event": event.astype(int)}
    table = pd.DataFrame({name: values[person, step] for name, values in columns.items()})
    return table.assign(person=person, step=step, sex=person % 2)


def with_history(table):
    lags = {f"x{lag}": table.groupby("person").x.shift(lag, fill_value=0) for lag in range(4)}
    return table.assign(**lags)


@pytest.fixture(scope="module")
def table():
    return cohort()


@pytest.fixture(scope="module")
def fit(table):
    return lw.fit(FORMULA, table, **COX, **QUICK)


def efron(coefficients, columns, events, sets):
    logs, total = columns @ coefficients, 0.0
    for each in np.unique(sets[events]):
        rates, own = np.exp(logs[sets == each]), np.exp(logs[events & (sets == each)])
        total += np.sum(np.log(own / (rates.sum() - own.sum() * np.arange(len(own)) / len(own))))
    return total


def assert_agrees(fit, estimates, errors, names, skew=1):
    """The posterior is normal only to a degree, and less so with the miners' skewed doses."""
    found = fit.summary().loc[names]
    assert np.all(np.abs(found["mean"].to_numpy() - estimates) < 0.15 * skew * errors)
    assert found["sd"].to_numpy() == pytest.approx(errors, rel=0.08 * skew)


@pytest.mark.parametrize("strata", [None, "sex"])
def test_free_lags_give_the_maximum_of_efrons_likelihood(table, strata):
    formula = "event ~ dl(x, 3, before=0, prior='free') + z"
    fit = lw.fit(formula, table, **COX, **LONGER, strata=strata, robust=False)
    columns = with_history(table)[["x0", "x1", "x2", "x3", "z"]].to_numpy()
    sets = (2 * table.step + (table.sex if strata else 0)).to_numpy()
    data = columns, table.event.to_numpy() == 1, sets
    best = optimize.minimize(lambda at: -efron(at, *data), np.zeros(5), method="BFGS").x
    names = ["x[0]", "x[1]", "x[2]", "x[3]", "z"]
    found = fit.summary().loc[names]
    assert np.all(np.abs(found["mean"] - best) < 0.12 * found["sd"])
    assert [*fit.summary().index] == names  # no intercept, for a person or for all
    assert fit.data.background is None


@pytest.mark.parametrize("model", ["drug", "drug_by_sex", "miners"])
def test_agrees_with_coxph(shared, model):
    theirs = pd.read_csv(HERE / "references" / "cox_survival.csv").query("model == @model")
    if model == "miners":
        sets = pd.read_csv(shared / "data" / "uranium_miners_risksets.csv.gz")
        rows = {**sets, "dose": sets[[f"radon{lag}" for lag in range(2, 14)]].to_numpy()}
        formula, layout = "case ~ dl(dose, prior='free') + caltime", {"strata": "riskset"}
    else:
        rows = pd.read_csv(shared / "data" / "wce_drug_simulated.csv.gz")
        formula = "Event ~ dl(dose, 9, before=0, prior='free')" + " + sex" * (model == "drug")
        formula += " + age"
        layout = {"time": "Stop", "group": "Id", "strata": None if model == "drug" else "sex"}
    fit = lw.fit(formula, rows, family="cox", **layout, **LONGER, robust=False)
    estimates, errors = theirs[["estimate", "se"]].to_numpy().T
    assert_agrees(fit, estimates, errors, fit.summary().index, 3 if model == "miners" else 1)


def test_ready_risk_sets_are_the_same_model(table):
    free = {**LONGER, "robust": False}
    followed = lw.fit("event ~ dl(x, 3, before=0, prior='free')", table, **COX, **free)
    formula, sets = "event ~ dl([x0, x1, x2, x3], prior='free')", with_history(table)
    found = followed.summary()
    for people in (None, "person"):
        ready = lw.fit(formula, sets, family="cox", strata="step", group=people, **free)
        assert ready.rows == followed.rows
        assert_agrees(ready, found["mean"].to_numpy(), found["sd"].to_numpy(), found.index)


def test_people_whose_weeks_start_on_different_days_share_risk_sets(table):
    days = pd.to_timedelta(7 * table.step + table.person % 7, unit="D")
    ages = 40 + table.step / 10 + table.person % 3 / 40
    expected = design(FORMULA, table, **COX).strata
    for times in (pd.Timestamp("2024-01-01") + days, ages):
        assert np.array_equal(design(FORMULA, table.assign(step=times), **COX).strata, expected)


def test_exposures_may_come_from_a_second_table(fit, table):
    rows, series = table.drop(columns="x"), table[["person", "step", "x"]]
    joined = lw.fit(FORMULA, rows[::-1], exposures=series, **COX, **QUICK)
    assert joined.rows == fit.rows
    assert joined.curve_draws() == pytest.approx(fit.curve_draws())
    with pytest.raises(lw.DataError, match="same time"):
        lw.fit(FORMULA, pd.concat([rows, rows[:1]]), exposures=series, **COX, **QUICK)


def test_people_may_share_their_towns_series():
    rows = cohort(recur=True).drop(columns="x").assign(town=lambda rows: rows.person % 20)
    town, step = np.divmod(np.arange(20 * 28), 28)
    series = {"town": town, "step": step - 3, "x": np.random.default_rng(0).normal(size=len(town))}
    options = COX | QUICK | {"group": ["town", "person"], "exposures": series}
    with pytest.raises(lw.DataError, match=r"robust='person' or with \(1 \| town:person\)"):
        lw.fit("event ~ dl(x, 3)", rows, **options)
    fit = lw.fit("event ~ dl(x, 3)", rows, **options, robust="person")
    assert f"{rows.event.sum()} events among 300 people" in str(fit)


def test_a_coarser_series_leaves_the_risk_sets_as_they_are(fit, table):
    series = table[["person", "step", "x"]].set_index(["person", "step"]).unstack(fill_value=0)
    series = series.stack(future_stack=True).reset_index().query("step % 2 == 0")
    rows = table.drop(columns="x").sample(frac=1, random_state=0)
    found = lw.fit(FORMULA, rows, exposures=series, **COX, **QUICK).data.design
    assert found.rows == fit.rows
    assert pd.Series(found.times).groupby(found.strata).nunique().max() == 1


def test_a_risk_set_too_large_for_every_draw(fit, monkeypatch):
    monkeypatch.setattr("lagwise.results.likelihood._MOST_NUMBERS", 60_000)
    with pytest.raises(lw.DataError, match=r"fit.thin\(2\)"):
        fit.fitted()
    assert fit.thin(2).fitted()["mean"].sum() > 0


def test_on_the_command_line(table, tmp_path):
    table.to_csv(tmp_path / "rows.csv", index=False)
    options = "--family cox --time step --group person --chains 2 --draws 400 --seed 1"
    arguments = ["fit", str(tmp_path / "rows.csv"), FORMULA, "--out", str(tmp_path / "o")]
    assert CliRunner().invoke(build_app(), [*arguments, *options.split()]).exit_code == 0
    assert "Hazard ratio over lags" in (tmp_path / "o" / "report.html").read_text()


def test_the_lags_are_windows_of_one_series(fit, table):
    (windows,) = fit.data.design.windows
    assert windows.series.size <= len(table) + 3 * table.person.nunique()


def test_a_frailty_for_each_of_many_people():
    table = cohort(400, risk=0.05, frailty=0.8, recur=True)
    fit = lw.fit(FORMULA + " + (1 | person)", table, **COX, **QUICK)
    found = fit.summary().loc["sd(person)"]
    assert abs(found["mean"] - 0.8) < 3 * found["sd"] < 0.3
    assert abs(fit.total()["mean"].item() - CURVE.sum()) < 3 * fit.total()["sd"].item()


def test_a_surface(table):
    fit = lw.fit("event ~ dl(x, 3, before=0, shape='spline') + z", table, **COX, **QUICK)
    found = fit.response(at=1, reference=-1).iloc[0]
    assert abs(found["mean"] - 2 * CURVE.sum()) < 3 * found["sd"] < 1.5


def test_results_are_hazard_ratios(fit, table, tmp_path):
    assert fit.plot(ratio=True).axes[0].get_ylabel().startswith("Hazard ratio per unit")
    assert f"{table.event.sum()} events among 300 people" in str(fit)
    assert f"a hazard ratio of {fit.total(ratio=True)['mean'].item():.4g}" in str(fit)
    fit.save(tmp_path / "fit.nc")
    lw.load(tmp_path / "fit.nc").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for words in ("Hazard ratio over lags 0 to 3", "the hazard of event", "rule for ties"):
        assert words in page
    assert "own intercept" not in page
    assert "each count" not in page


def test_lost_events_are_stated(table):
    fit = lw.fit("event ~ dl(x, 3)", table, **COX, **QUICK)
    lost = table.event[table.groupby("person").cumcount() < 3].sum()
    assert f"and {lost} more in rows that could not be used" in str(fit)


def test_other_questions(fit, table):
    expected = fit.fitted()["mean"].groupby(table.step).sum()
    assert expected.to_numpy() == pytest.approx(table.groupby("step").event.sum().to_numpy())
    assert fit.residuals().sum() == pytest.approx(0, abs=1e-8)
    ratios = fit.contrast(table.assign(x=table.x + 1), table, ratio=True)["mean"]
    assert ratios.max() == pytest.approx(fit.total(ratio=True)["mean"].item())
    cases = with_history(table).loc[table.event == 1, ["x0", "x1", "x2", "x3"]].to_numpy()
    fraction = -np.expm1(-fit.curve_draws() @ cases.T).mean()
    assert fit.attributable(reference=0).loc["total", "mean"] == pytest.approx(fraction, abs=0.01)
    ranking = lw.compare({"without": lw.fit("event ~ z", table, **COX, **QUICK), "with": fit})
    assert ranking.index[0] == "with"
    assert "observed_zeros" not in ranking


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (lambda fit, table: fit.predict(table), "family='cox' conditions the baseline out"),
        (lambda fit, table: fit.contrast(table, table), "ratio=True"),
        (lambda fit, table: fit.forecast(table), "cannot forecast"),
        (lambda fit, table: fit.attributable(shift=1), "only the backward fraction"),
        (lambda fit, table: fit.plot_counts(), "a model of counts"),
        (lambda fit, table: lw.simulate(family="cox"), "needs many people"),
    ],
)
def test_questions_that_need_a_baseline_are_refused(fit, table, question, words):
    with pytest.raises(ValueError, match=words):
        question(fit, table)


def test_cohorts_are_pooled():
    table = cohort(900).assign(site=lambda rows: rows.person % 3)
    sites = lw.fit_many(FORMULA, table, by="site", **COX, **QUICK, progress=False)
    found = sites.pool(**QUICK).total().iloc[0]
    assert abs(found["mean"] - CURVE.sum()) < 3 * found["sd"] < 1


def late_event(table):
    last = table[table.person == table.groupby("person").event.max().idxmin()].tail(1)
    return pd.concat([table, last.assign(step=last.step + 5, event=1)], ignore_index=True)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda rows: rows.assign(event=0), {}, "there are no events"),
        (late_event, {}, r"person \d+ has an event after their last step"),
        (lambda rows: cohort(recur=True), {}, "a second event.*robust='person'"),
        (
            lambda rows: rows.assign(event=rows.index == 0),
            {},
            "person 0 has rows after their",
        ),
        (lambda rows: rows.assign(x=rows.x.mask(rows.event == 1)), {}, r"none of the \d+ events"),
        (lambda rows: rows.assign(event=rows.step), {}, "person_steps"),
        (lambda rows: rows.groupby("person").tail(1), {}, "each has only one. lw.person_steps"),
        (lambda rows: rows[(rows.index % 4 == 0) | (rows.event == 1)], {"step": 1}, "most steps"),
        (lambda rows: rows, {"group": None}, "needs time= and group="),
        (lambda rows: rows, {"time": None, "group": None, "strata": "step"}, "each row's history"),
        (lambda rows: rows, {"background": True}, "neither ar= nor background="),
        (lambda rows: rows, {"ar": 1}, "neither ar= nor background="),
    ],
)
def test_refusals(table, change, options, words):
    with pytest.raises(ValueError, match=words):
        lw.fit(FORMULA, change(table), **COX | options, **QUICK)


def test_recurrent_events_and_breaks_in_follow_up_are_allowed(table):
    again = cohort(recur=True)
    assert design(FORMULA, again, **COX, robust="person").outcome.sum() == again.event.sum()
    with_breaks = table[(table.step != 12) | (table.person % 2 == 0)]
    assert design("event ~ z", with_breaks, **COX).outcome.sum() == with_breaks.event.sum()


def test_the_robust_step_widens_for_people_who_differ():
    table = cohort(400, risk=0.05, frailty=1.2, recur=True)
    fit = lw.fit("event ~ sex", table, **COX, **QUICK, robust="person")
    assert "related within each person" in " ".join(fit.remarks)


def test_person_steps_from_numbers():
    people = pd.DataFrame(
        {"id": [*"abc"], "in": [0, 2.5, 1], "out": [1, 4.2, 1], "died": [0, 1, 1]}
    )
    rows = lw.person_steps(people, entry="in", exit="out", event="died")
    assert "".join(rows.id) == "aabbbc"
    assert [*rows.step] == [0, 1, 2, 3, 4, 1]
    assert [*rows.died] == [0, 0, 0, 0, 1, 1]
    assert [*lw.person_steps(people, exit="out", event="died", step=2).step] == [0, 0, 2, 4, 0]


def test_person_steps_from_dates():
    people = {"in": ["2020-01-31", "2020-02-05"], "out": ["2020-03-01", "2020-06-30"]}
    people["stroke"] = [None, "2020-03-15"]
    names = {"entry": "in", "exit": "out", "event_time": "stroke", "time": "date"}
    rows = lw.person_steps(people, **names, step="month")
    assert [*rows.date.dt.strftime("%m-%d")] == ["01-01", "02-01", "03-01", "02-01", "03-01"]
    assert [*rows.event] == [0, 0, 0, 0, 1]
    assert len(lw.person_steps(people, **names)) == 31 + 40
    assert {*lw.person_steps(people, **names, step="week").date.dt.day_name()} == {"Monday"}


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"at": [7]}, {"event_time": "at"}, "after their last step"),
        ({"at": [1]}, {"event_time": "at"}, "event is before their entry"),
        ({"in": [6]}, {"event": "died"}, "before their entry"),
        ({"out": [np.nan]}, {"event": "died"}, "needs a time"),
        ({"died": [2]}, {"event": "died"}, "1 for an event"),
        ({"out": [1e12 + 0.5]}, {"event": "died"}, "longer step="),
        ({"in": ["2020-01-01"]}, {"event": "died"}, "all dates or all numbers"),
        ({"step": [1]}, {"event": "died"}, "already has a column"),
        ({}, {"event": "died", "step": "week"}, "must be a number"),
        ({}, {}, "either event= or event_time="),
    ],
)
def test_person_steps_refusals(columns, options, words):
    people = {"in": [2], "out": [5], "died": [1]} | columns
    with pytest.raises(ValueError, match=words):
        lw.person_steps(people, entry="in", exit="out", **options)


def test_several_cases_in_a_set():
    table = pd.read_csv(HERE / "inputs" / "several_cases_in_a_set.csv")
    sets = [(rows[["x0", "x1"]].to_numpy(), rows.y.to_numpy()) for _, rows in table.groupby("set")]
    choices = [np.sum([*combinations(x, y.sum())], axis=1) - y @ x for x, y in sets]
    best = optimize.minimize(lambda at: sum(special.logsumexp(c @ at) for c in choices), [0, 0])
    assert best.x.sum() == pytest.approx(0.750, abs=1e-3)
    for prior, slack in (("free", 0.2), ("adaptive", 0.5)):
        formula = f"y ~ dl([x0, x1], prior={prior!r})"
        found = lw.fit(formula, table, family="binomial", strata="set", **LONGER).total().iloc[0]
        assert abs(found["mean"] - 0.750) < slack * found["sd"]


def test_matched_sets_that_say_nothing_or_are_too_large():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": np.arange(2400) % 2, "x": rng.normal(size=2400), "set": 0})
    with pytest.raises(lw.DataError, match="1,200 cases in 2,400 rows"):
        lw.fit("y ~ x", table, family="binomial", strata="set", **QUICK)
    table["set"] = np.where(table.index.isin([1, 3]), -1, table.index // 8)
    lost = design("y ~ x", table, family="binomial", strata=("set",)).rows.lost
    assert lost == {"in a stratum with only cases": 2}
