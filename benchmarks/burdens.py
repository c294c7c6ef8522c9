"""London's attributable fractions: a projection beside dlnm's, and their time."""

from argparse import Namespace
from functools import partial
from statistics import median

import numpy as np
import pandas as pd

import lagwise as lw
from real_deaths import fitted
from speed import timed
from studies import DATA
from tables import Table

LONDON, TIME = DATA / "london.csv", "ns(date, per_year=8) + C(dow)"
FIXED_KNOTS = 'shape="bs", x_degree=2, x_knots=["10%", "75%", "90%"], prior="logknots", lag_knots=3'
REFERENCE, WARMING = 19, 2


def projections(options: Namespace) -> Table:
    table = Table(f"London's per cent of deaths at {WARMING} °C more", ["Program", "Cold", "Heat"])
    interval = "{:.2f} ({:.2f} to {:.2f})".format
    peer = options.peers.run_r("projection.R", LONDON, REFERENCE, WARMING)
    table.add("dlnm, with 4,000 normal draws", interval(*peer["cold"]), interval(*peer["heat"]))
    fit = fitted(f"dl(tmean, 21, {FIXED_KNOTS}) + {TIME}", lw.read_table(LONDON), ar=0)
    found = fit.attributable(shift=WARMING, reference=REFERENCE)[["mean", "lower", "upper"]]
    table.add("lagwise", *(interval(*100 * found.loc[part]) for part in ("below", "above")))
    return table


def speed(options: Namespace) -> Table:
    table = Table("Seconds for London's burden, with 22 lags", ["Rows", "Backward", "Forward"])
    days = lw.read_table(LONDON)
    fit = fitted(f'dl(tmean, 21, shape="spline") + {TIME}', days)
    dates = pd.date_range("2000-01-01", "2099-12-31")
    century = pd.Series(np.resize(days["tmean"], len(dates)) + np.linspace(0, 4, len(dates)), dates)
    cases = {
        "14 observed years": partial(fit.attributable),
        "A century of days, by decade": partial(fit.attributable, exposure=century, by="decade"),
    }
    for name, ask in cases.items():
        jobs = (partial(ask, direction=way) for way in ("backward", "forward"))
        table.add(name, *(median(timed(job)[0] for _ in range(options.seeds)) for job in jobs))
    return table
