"""Counts on a small map, whose curve varies with a number and by area. Run this, with CmdStanPy,
to record Stan's posterior of it."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import lagwise as lw
from references.spatial import AREAS, EDGES, map_root  # noqa: F401

FOLDER = Path(__file__).resolve().parent
STEPS, LAGS, ASKED = 10, 5, (-0.5, 0.9)


def table():
    """Made without a random generator."""
    area, step = np.divmod(np.arange(AREAS * STEPS), STEPS)
    x, m, noise = (np.sin(rate * np.arange(len(area)) ** 2) for rate in (1, 2, 3))
    strength = 0.25 * (area % 4) + 0.1 * np.sin(area**2)
    level = 0.8 + strength * (x + 0.5 * np.roll(x, 1)) + 0.25 * (m + m**2) * np.roll(x, 1) + 0.2 * m
    y = np.floor(np.exp(level + 0.7 * noise))
    return pd.DataFrame({"area": area, "step": step, "x": 5 + 2 * x, "m": m, "y": y})


def fitted(**options):
    formula = "y ~ dl(x, 4, modifier=m, vary=spatial(area, EDGES)) + m + (1 | area)"
    return lw.fit(formula, table(), family="poisson", time="step", group="area", ar=0, **options)


def answers(fit):
    tables = [fit.curve(given={"m": each}) for each in ASKED]
    tables.append(fit.totals(given={"m": ASKED[1], "area": None}))
    tables.append(fit.summary().loc[["sd(x | area)", "spatial_share(x | area)"]])
    return pd.concat(tables)[["mean", "sd"]]


def stan_data():
    import statsmodels.api as sm

    from lagwise.priors.adaptive import adaptive

    modified, by_level = fitted(draws=1, check=False).data.variations()
    x, rows = table()["x"], table().query(f"step >= {LAGS - 1}").astype({"y": int})
    history = np.column_stack([x[rows.index - lag] for lag in range(LAGS)])
    m, changes = rows["m"].to_numpy(), modified.axis(rows["m"].to_numpy())
    plain = sm.GLM(rows["y"], sm.add_constant(m), sm.families.Poisson()).fit()
    return {
        "rows": len(rows),
        "areas": AREAS,
        "K": LAGS,
        "C": len(by_level.shapes),
        "y": rows["y"],
        "area": rows["area"] + 1,
        "history": (history - x.mean()) / x.std(ddof=0),
        "m": (m - m.mean()) / m.std(),
        "changes": changes - changes.mean(axis=0),
        "asked": modified.axis(np.array(ASKED)) - changes.mean(axis=0),
        "basis": adaptive(np.arange(LAGS)).basis,
        "components": by_level.shapes[:, 0].T,
        "smooth": map_root(),
        "unit": np.sqrt(plain.pearson_chi2 / plain.mu.sum()),
        "baseline": np.log(rows["y"].mean()),
        "spread": x.std(ddof=0),
    }


if __name__ == "__main__":
    from cmdstanpy import CmdStanModel

    included = {"include-paths": str(FOLDER.parents[2] / "benchmarks/peers/programs")}
    with tempfile.TemporaryDirectory() as scratch:
        program = shutil.copy(FOLDER / "varying.stan", scratch)
        model = CmdStanModel(stan_file=program, stanc_options=included)
        settings = {"chains": 4, "parallel_chains": 1, "seed": 1, "adapt_delta": 0.9}
        found = model.sample(stan_data(), iter_warmup=300, iter_sampling=700, **settings).summary(
            sig_figs=5
        )
    names = [f"{name}[{lag + 1}]" for name in ("low", "high") for lag in range(LAGS)]
    names += [*(f"totals[{area + 1}]" for area in range(AREAS)), "between", "share"]
    found.loc[names, ["Mean", "StdDev", "MCSE", "R_hat"]].to_csv(FOLDER / "varying_stan.csv")
