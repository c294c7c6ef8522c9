"""The Gaussian model in NumPyro, in double precision, with a whole chain compiled beforehand."""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from formulas import collapsed_log_likelihood, variances_and_weights
from numpyro.infer import MCMC, NUTS

VERSION = f"NumPyro {numpyro.__version__} with JAX {jax.__version__}"
SOLVE_LOWER = partial(jax.scipy.linalg.solve_triangular, lower=True)

numpyro.enable_x64()


def gaussian(data):
    level = numpyro.sample("level", dist.ImproperUniform(dist.constraints.positive, (), ()))
    numpyro.factor("lomax", -3 * jnp.log1p(level / 2))
    rates = {"zeta": 0.8, "drift": 1.0, "slow": 1.5}
    scales = [numpyro.sample(name, dist.Exponential(rate)) for name, rate in rates.items()]
    u = numpyro.sample("u", dist.Normal(3.5, 3).expand([3]))
    z = numpyro.sample("z", dist.Normal().expand([data["K"] - 1]))
    variances, weights = variances_and_weights(jnp, SOLVE_LOWER, data["K"], level, *scales, u, z)
    likelihood = collapsed_log_likelihood(
        jnp,
        lambda vector, places, values: jnp.asarray(vector).at[places].add(values),
        partial(jax.lax.linalg.cholesky, symmetrize_input=False),
        SOLVE_LOWER,
        data,
        numpyro.deterministic("variances", variances),
        numpyro.deterministic("weights", weights),
        numpyro.sample("sigma", dist.Exponential(1.0)),
    )
    numpyro.factor("data", likelihood)


def sample(model, data, *, keep, seeds, warmup, draws, **_):
    def chain(key):
        kernel = NUTS({"gaussian": gaussian}[model])
        mcmc = MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False)
        mcmc.run(key, data)
        samples = mcmc.get_samples()
        return {name: samples[name] for name in keep}, mcmc.get_extra_fields()["diverging"].sum()

    compiled = jax.jit(chain).lower(jax.random.PRNGKey(0)).compile()
    for seed in seeds:
        keys = list(jax.random.split(jax.random.PRNGKey(seed), 4))
        began = time.perf_counter()
        chains = [jax.block_until_ready(compiled(key)) for key in keys]
        seconds = time.perf_counter() - began
        kept = {name: np.stack([samples[name] for samples, _ in chains]) for name in keep}
        yield seconds, kept, sum(int(divergences) for _, divergences in chains)
