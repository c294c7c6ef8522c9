"""The table and questions of format_1.nc, a released file with awkward names and constants."""

from pathlib import Path

import numpy as np
import pandas as pd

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
