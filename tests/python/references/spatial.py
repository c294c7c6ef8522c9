"""A small map of counts. Run this, with CmdStanPy, to record Stan's posterior of it."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
AREAS, YEARS = 19, 6
# A 4 by 4 grid, a pair, and an island.
EDGES = [(a, a + 1) for a in range(16) if a % 4 < 3] + [(a, a + 4) for a in range(12)]
EDGES += [(16, 17), (18, 18)]


def table():
    """Made without a random generator. The area numbered 5 has no counts."""
    area, year = np.divmod(np.arange(AREAS * YEARS), YEARS)
    z, noise = (np.sin(rate * np.arange(len(area)) ** 2) for rate in (1, 2))
    level = 0.4 * (area % 4) + 0.4 * np.sin(area**2) + 0.3 * np.cos(2 * year) + 0.3 * z
    y = np.where(area == 5, np.nan, np.floor(np.exp(level + 0.7 * noise)))
    return pd.DataFrame({"area": area, "year": year, "z": z - z[area != 5].mean(), "y": y})


def map_root():
    precision, root = np.zeros((AREAS, AREAS)), np.eye(AREAS)
    for a, b in EDGES:
        precision += np.outer(root[a] - root[b], root[a] - root[b])
    for part in (slice(16), slice(16, 18)):
        covariance = np.linalg.pinv(precision[part, part], hermitian=True)
        sizes, directions = np.linalg.eigh(
            covariance / np.exp(np.log(covariance.diagonal()).mean())
        )
        root[part, part] = directions * np.sqrt(sizes.clip(0))
    return root


if __name__ == "__main__":
    import statsmodels.api as sm
    from cmdstanpy import CmdStanModel

    rows = table().dropna().astype({"y": int})
    plain = sm.GLM(rows["y"], sm.add_constant(rows["z"]), sm.families.Poisson()).fit()
    data = {"rows": len(rows), "areas": AREAS, "years": YEARS, "modes": AREAS, "smooth": map_root()}
    data |= {"y": rows["y"], "z": rows["z"], "area": rows["area"] + 1, "year": rows["year"] + 1}
    data |= {
        "unit": np.sqrt(plain.pearson_chi2 / plain.mu.sum()),
        "level": np.log(rows["y"].mean()),
    }
    with tempfile.TemporaryDirectory() as scratch:
        model = CmdStanModel(stan_file=shutil.copy(FOLDER / "spatial.stan", scratch))
        found = model.sample(data, chains=4, seed=1, iter_sampling=5000, adapt_delta=0.95).summary(
            sig_figs=5
        )
    names = {"centre": "Intercept", "slope": "z", "sd_area": "sd(area)", "sd_year": "sd(year)"}
    names |= {f"by_area[{a + 1}]": f"spatial(area)[{a}]" for a in range(AREAS)}
    names |= {f"by_year[{a + 1}]": f"(1 | year)[{a}]" for a in range(YEARS)}
    names["share"] = "spatial_share(area)"
    found.loc[[*names], ["Mean", "StdDev", "MCSE"]].rename(names).to_csv(
        FOLDER / "spatial_stan.csv"
    )
