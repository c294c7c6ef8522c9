"""Writes the file of the current format, and what it answers. Run it once for each new format.

The files of earlier formats stay as they are: they show that users' old files still load.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import lagwise as lw
from lagwise.storage.netcdf import FORMAT

FOLDER = Path(__file__).parent
FORMULA = (
    "y ~ dl(`µg/m³`, longest, by=site) + dl(v, 1, shape='spline')"
    " + ns(date, df=2) + I(z - z.mean()) + poly(w, 2)"
)


def table():
    days = np.arange(120)
    waves = {
        name: np.sin(days**2 * rate) for rate, name in enumerate(["µg/m³", "z", "w", "e", "v"], 1)
    }
    frame = pd.DataFrame(waves).assign(site=np.repeat(["Évry", "a/b"], 60))
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days % 60, "D")
    return frame.assign(date=dates, y=frame["µg/m³"] + frame.z + 0.3 * frame.e)


def answers(fit):
    parts = [fit.curve("µg/m³[a/b]"), fit.summary(), fit.predict(table()[50:70])]
    return pd.concat(parts)[["mean", "lower", "upper"]]


if __name__ == "__main__":
    longest = 3
    fit = lw.fit(
        FORMULA, table(), time="date", group="site", chains=2, draws=10, seed=1, check=False
    )
    fit.save(FOLDER / f"format_{FORMAT}.nc")
    answers(fit).to_csv(FOLDER / f"format_{FORMAT}.csv")
