"""Cities whose deaths rise with cold and heat, and their burdens worked out the plain way."""

import numpy as np
import pandas as pd

FORMULA = 'y ~ dl(t, 3, shape="spline")'
QUICK = {"chains": 1, "draws": 60, "warmup": 80, "seed": 1, "check": False}
MODEL = {"family": "poisson", "time": "date", "ar": 0, **QUICK}
PARTS = ["total", "below", "above"]


def city(seed=0, size=1, warmth=0, first="2008", last="2011-12-31"):
    random, dates = np.random.default_rng(seed), pd.date_range(first, last)
    t = 12 - 7 * np.cos(dates.day_of_year.to_numpy() / 58.1) + random.normal(0, 3, len(dates))
    risk = np.convolve(0.002 * (t - 16) ** 2, [0.4, 0.3, 0.2, 0.1])[: len(t)]
    y = random.poisson(100 * size * np.exp(risk))
    return pd.DataFrame(
        {"date": dates, "t": t + warmth, "y": y, "is_weekend": dates.day_of_week > 4}
    )


def _log_risks(fit, exposures, reference):
    """(days, parts, draws, lags), each draw against its own least risk unless one is given."""
    basis, draws = fit.term().basis, fit.posterior["t"].to_numpy()[0]
    grid = np.linspace(*basis.percentiles[[1, 99]], 241)
    least = grid[(basis(grid) @ draws.sum(axis=2).T).argmin(axis=0)]
    references = least if reference is None else np.full(len(draws), float(reference))
    x = np.asarray(exposures, float)
    logs = np.einsum("tdf,dfl->tdl", basis(x)[:, None] - basis(references), draws)
    is_below = (x[:, None] < references)[..., None]
    return np.stack([logs, logs * is_below, logs * ~is_below], axis=1)


def plain_backward(fit, days, reference):
    """(days after the third, parts, draws) of attributable deaths."""
    logs = _log_risks(fit, days.t, reference)
    summed = sum(logs[3 - lag : len(days) - lag, ..., lag] for lag in range(4))
    return days.y.to_numpy()[3:, None, None] * (1 - np.exp(-summed))


def plain_projection(fit, days, series, reference):
    """The same for every day of a dated series, and its baseline deaths."""
    observed, wanted = (
        i.strftime("%m%d").str.replace("0229", "0228") for i in (days.index, series.index)
    )
    baseline = days.y.groupby(observed).mean()[wanted].to_numpy()
    shares = 1 - np.exp(-_log_risks(fit, series, reference).sum(axis=3))
    return baseline[:, None, None] * shares, baseline


def summary(draws):
    """From (parts, draws) to a table's four columns."""
    ends = np.quantile(draws, [0.025, 0.975], axis=1)
    return np.column_stack([draws.mean(axis=1), draws.std(axis=1, ddof=1), *ends])
