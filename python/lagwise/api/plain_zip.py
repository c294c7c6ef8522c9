"""The zero-inflated Poisson model without covariates."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from lagwise.api.fit import Fit, warn_unless_converged
from lagwise.base.arrays import Floats
from lagwise.base.native import core
from lagwise.engines.draws import Draws, kept_iterations
from lagwise.engines.plain_counts import VAGUE_GAMMA, Totals, tally
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling, SamplingOptions
from lagwise.results.posterior import PlainPosterior
from lagwise.tables.rows import Rows

_WARMUPS = {"exact": 0, "metropolis": 2000, "gibbs": 500}
_PARAMETERS = ["theta", "lambda"]
_SETTING_RANGE = (1e-100, 1e100)


def fit_zip(
    counts: Any,
    *,
    theta_prior: Sequence[float] = (1, 1),
    lambda_prior: Sequence[float] = VAGUE_GAMMA,
    proposal_variance: float | Sequence[float] | None = None,
    initial: Any = None,
    extremes: str = "refuse",
    **options: Unpack[SamplingOptions],
) -> Fit:
    """Fit counts that are zero with probability `theta`, and otherwise Poisson(`lambda`).

    Args:
        counts: A list, array or Series of whole numbers.
        theta_prior: The two shapes of theta's beta prior.
        lambda_prior: The shape and the rate of lambda's gamma prior.
        proposal_variance: For Metropolis, of the random walks on logit(theta) and on lambda: one
            number for both, or a pair. By default each is tuned in warm-up.
        initial: For Metropolis and Gibbs, where the chains start, as
            ``{"theta": [0.1, 0.8], "lambda": [10, 20]}`` or as one (theta, lambda) pair for each
            chain. It sets the number of chains. By default the starts are overdispersed.
        extremes: As for `fit`.
        **options: `sampler` is "exact" (independent draws, the default), "metropolis" or "gibbs".
            The rest are as for `fit`.
    """
    given = _read_initial(initial)
    if len(given) > 1:
        options.setdefault("chains", len(given))
    sampling = Sampling.of(options, _WARMUPS)
    if proposal_variance is not None and sampling.sampler != "metropolis":
        raise ValueError("proposal_variance= needs sampler='metropolis'")
    if initial is not None and sampling.sampler == "exact":
        raise ValueError(
            "initial= needs sampler='metropolis' or 'gibbs'; exact draws have no start"
        )
    beta, gamma = _pair(theta_prior, "theta_prior"), _pair(lambda_prior, "lambda_prior")
    variances = None
    if proposal_variance is not None:
        both = [proposal_variance] * 2 if np.ndim(proposal_variance) == 0 else proposal_variance
        variances = _pair(both, "proposal_variance")

    frequencies = tally(counts, extremes)
    totals = Totals.of(frequencies)
    starts = _starts(given, totals, gamma, sampling.chains).tolist()
    with sampling.run(4) as run:
        data = totals.size, totals.zeros, totals.total
        fields = core.sample_zip(sampling.sampler, *data, beta, gamma, starts, variances, run)

    fields, draws = kept_iterations(fields, sampling), Draws(notes=[*totals.notes(gamma)])
    priors = "Beta({:g}, {:g})".format(*beta), "Gamma(shape {:g}, rate {:g})".format(*gamma)
    for place, name in enumerate(_PARAMETERS):
        draws.posterior.add(name, fields[name][..., 0], prior=priors[place])
        if "accepted" in fields:
            draws.sample_stats.add(f"{name}_accepted", fields["accepted"][..., place] > 0)
    recipe, rows = Recipe(Specification("y ~ 1", "zip")), Rows(totals.size, {})
    parts = draws.parts(sampling)
    found = PlainPosterior(recipe=recipe, rows=rows, frequencies=frequencies, **parts)
    warn_unless_converged(found)
    return Fit(found)


def _pair(values: Any, name: str) -> tuple[float, float]:
    least, most = _SETTING_RANGE
    try:
        first, second = np.asarray(values, dtype=float).tolist()
        if least <= first <= most and least <= second <= most:
            return first, second
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"{name} must be two positive numbers (from {least:g} to {most:g}), not {values!r}"
    )


def _read_initial(initial: Any) -> pd.DataFrame:
    """A row for each chain, or one for all, and a column for each parameter that was given."""
    if initial is None:
        return pd.DataFrame()
    try:
        if isinstance(initial, Mapping):
            columns = np.broadcast_arrays(*map(np.atleast_1d, initial.values()))
            initial = dict(zip(initial, columns, strict=True))
        given = pd.DataFrame(initial, dtype=float).rename(columns=dict(enumerate(_PARAMETERS)))
        is_clear = len(given) > 0 and {*given} <= {*_PARAMETERS}
        is_clear &= isinstance(initial, Mapping) or given.shape[1] == 2
    except (TypeError, ValueError):
        is_clear = False
    if not is_clear:
        raise ValueError(
            "initial must be like {'theta': [0.1, 0.8], 'lambda': [10, 20]}, with a value for "
            "each chain, or a list of (theta, lambda) pairs"
        )
    for name, most, allowed in (("theta", 1, "between 0 and 1"), ("lambda", np.inf, "positive")):
        for chain, value in enumerate(given.get(name, ())):
            if not 0 < value < most:
                raise ValueError(f"initial {name} must be {allowed}, not {value:g} (chain {chain})")
    return given


def _starts(given: pd.DataFrame, totals: Totals, gamma: Sequence[float], chains: int) -> Floats:
    """By default theta is spread over its range, and lambda over about ten standard errors."""
    if len(given) > 1 and len(given) != chains:
        raise ValueError(f"initial has values for {len(given)} chains, but chains={chains}")
    shape, rate = gamma[0] + totals.total, gamma[1] + totals.size - totals.zeros
    places = (np.arange(chains) + 0.5) / chains
    spread = min(2, 10 / np.sqrt(shape))
    starts = np.column_stack([places, shape / rate * np.exp(spread * (1 - 2 * places))])
    for name, values in given.items():
        starts[:, _PARAMETERS.index(str(name))] = values.to_numpy()
    return starts
