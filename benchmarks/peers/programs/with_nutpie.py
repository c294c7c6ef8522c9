"""The models in PyMC, compiled by Numba and sampled by nutpie."""

import time
from functools import partial

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from formulas import collapsed_log_likelihood, differences, variances_and_weights

VERSION = f"nutpie {nutpie.__version__} with PyMC {pm.__version__}"
SOLVE_LOWER = partial(pt.linalg.solve_triangular, lower=True, check_finite=False)


def lag_prior(knots):
    level = pm.HalfFlat("level")
    pm.Potential("lomax", -3 * pt.log1p(level / 2))
    scales = [pm.Exponential(*pair) for pair in [("zeta", 0.8), ("drift", 1), ("slow", 1.5)]]
    u, z = pm.Normal("u", 3.5, 3, shape=3), pm.Normal("z", shape=knots - 1)
    return variances_and_weights(pt, SOLVE_LOWER, knots, level, *scales, u, z)


def gaussian(data):
    variances, weights = lag_prior(data["K"])
    likelihood = collapsed_log_likelihood(
        pt,
        lambda vector, places, values: pt.as_tensor(vector)[places].inc(values),
        partial(pt.linalg.cholesky, check_finite=False),
        SOLVE_LOWER,
        data,
        pm.Deterministic("variances", variances),
        pm.Deterministic("weights", weights),
        pm.Exponential("sigma", 1),
    )
    pm.Potential("data", likelihood)


def counts(data):
    knots, y = data["K"], data["y"]
    variances, weights = lag_prior(knots)
    innovations = pt.sqrt(variances) * pm.Normal("e", shape=knots + 1)
    d = pt.linalg.solve_triangular(differences(knots, weights), innovations, check_finite=False)
    by_count = np.argsort(y)
    y, zeros = y[by_count], np.sum(y == 0)
    intercept = pm.Normal("intercept", data["centre"], 5)
    eta = intercept + data["X"][by_count] @ pm.Deterministic("d", d)
    if data["family"] == 1:
        likelihood = (y * eta - pt.exp(eta)).sum()
    elif data["family"] == 2:
        shape = pm.Exponential("spread", 1) ** -2
        values, repeats = np.unique(y, return_counts=True)
        likelihood = (
            (repeats * pt.gammaln(values + shape)).sum()
            + len(y) * (shape * pt.log(shape) - pt.gammaln(shape))
            + (y * eta - (y + shape) * pt.log(shape + pt.exp(eta))).sum()
        )
    else:
        theta = pm.Uniform("theta")
        likelihood = (
            pt.log(theta + (1 - theta) * pt.exp(-pt.exp(eta[:zeros]))).sum()
            + (len(y) - zeros) * pt.log1p(-theta)
            + (y[zeros:] * eta[zeros:] - pt.exp(eta[zeros:])).sum()
        )
    pm.Potential("data", likelihood)


def plain_zip(data):
    """On the sufficient statistics."""
    theta, rate = pm.Beta("theta", 1, 1), pm.Gamma("lambda", 0.01, 0.01)
    at_zero = data["zeros"] * pt.log(theta + (1 - theta) * pt.exp(-rate))
    above = (data["n"] - data["zeros"]) * (pt.log1p(-theta) - rate) + data["total"] * pt.log(rate)
    pm.Potential("data", at_zero + above)


def sample(model, data, *, keep, start, seeds, warmup, draws, low_rank=False, **_):
    with pm.Model() as built:
        {"gaussian": gaussian, "counts": counts, "plain_zip": plain_zip}[model](data)
    start = {name: value for name, value in start.items() if name in built.named_vars}
    compiled = nutpie.compile_pymc_model(built, initial_points=start, var_names=keep)
    for seed in seeds:
        began = time.perf_counter()
        trace = nutpie.sample(
            compiled,
            draws=draws,
            tune=warmup,
            chains=4,
            cores=1,
            seed=seed,
            save_warmup=False,
            progress_bar=False,
            low_rank_modified_mass_matrix=low_rank,
        )
        seconds = time.perf_counter() - began
        kept = {name: trace.posterior[name].values for name in keep}
        yield seconds, kept, int(trace.sample_stats["diverging"].sum())
