"""Simulated sites with known curves."""

import numpy as np
import pandas as pd

from workloads import autoregression


def simulate_sites(curves, rows, seed, family="gaussian", noise=1.0, mean_count=5.0):
    """A table with the columns site, day, x and y. `curves` has a row for each site."""
    rng, parts = np.random.default_rng(seed), []
    for number, curve in enumerate(curves):
        history = autoregression(rng, rows + len(curve) - 1, 0.5)
        signal = np.convolve(history, curve, "valid")
        if family == "gaussian":
            y = rng.normal() + signal + noise * autoregression(rng, rows, 0.2)
        else:
            y = rng.poisson(mean_count * np.exp(signal))
        x = history[len(curve) - 1 :] + rng.normal()
        parts.append(pd.DataFrame({"site": f"s{number:03}", "day": range(rows), "x": x, "y": y}))
    return pd.concat(parts, ignore_index=True)
