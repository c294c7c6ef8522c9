import json

import numpy as np
import pandas as pd

import lagwise as lw


def test_chicago_converges_despite_gaps_and_a_spline_that_loses_rank(shared):
    table = pd.read_csv(shared / "data" / "chicago.csv")
    formula = "log(death) ~ dl(pm10, 40) + ns(date, per_year=7) + C(dow)"
    fit = lw.fit(formula, table, time="date", seed=1)
    assert not fit.convergence_problems
    assert fit.rows.used == table["pm10"].rolling(41).sum().count()
    assert fit.rows.used + sum(fit.rows.lost.values()) == len(table)
    assert any("columns of ns(date" in remark for remark in fit.diagnostics().remarks)
    assert fit.curve(per=10).abs().to_numpy().max() < 0.02


def test_frozen_juice_agrees_with_least_squares(shared):
    table = pd.read_csv(shared / "data" / "frozen_juice.csv")
    reference = json.loads((shared / "reference" / "frozen_juice.json").read_text())
    table["change"] = 100 * np.log(table["price"] / table["ppi"]).diff()
    fit = lw.fit("change ~ dl(fdd, 18)", table, time="month", ar=0, seed=1)
    assert fit.rows.used == reference["n_used"]
    assert not fit.convergence_problems
    distances = np.abs(fit.cumulative()["mean"] - reference["cumulative"]["estimate"])
    for errors in ("se_newey_west_7", "se_newey_west_14"):
        assert (distances / reference["cumulative"][errors]).max() < 2
