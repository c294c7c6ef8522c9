"""Tables of the parameters, and of the terms that have no lags. Methods of `Fit`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import slices
from lagwise.formula.parsing import display
from lagwise.mcmc.variables import by_variable, pooled
from lagwise.results.intervals import summarise, summarise_effects
from lagwise.results.posterior import Posterior
from lagwise.results.predictor import term_variable
from lagwise.terms.term import Term


def summary(fit: Posterior, level: float = 0.95) -> pd.DataFrame:
    """Every parameter's estimate and convergence measures."""
    table = pd.concat(
        summarise(draws[some].reshape(-1, fit.draw_count).T, pd.Index(names[some]), level)
        for names, draws in by_variable(fit.posterior)
        for some in slices(len(names), fit.draw_count)
    ).rename_axis("parameter")
    return table.assign(**{str(name): each.to_numpy() for name, each in fit.convergence.items()})


def named_term(fit: Posterior, name: str | None) -> Term:
    """By its name, its text or, if that is its own, its variable. A lone lag term needs neither."""
    others, wanted = fit.other_terms, str(name).replace(" ", "")
    if name in [term.name for term in fit.lag_terms]:
        return fit.term(name)
    matches = [term for term in others if name in (term.name, None)] or [
        term
        for term in others
        if wanted
        in (each.replace(" ", "") for each in (term.name, term.variable, display(term.text)))
    ]
    if len(matches) == 1 and (name or not fit.lag_terms):
        return matches[0]
    if others and (name or not fit.lag_terms):
        names = ", ".join(repr(term.name) for term in fit.terms)
        raise ValueError(f"term must be one of {names}, not {name!r}")
    return fit.term(name)


def effect(
    fit: Posterior,
    term: str | None = None,
    at: Any = None,
    reference: Any = None,
    ratio: bool = False,
    level: float = 0.95,
) -> pd.DataFrame:
    """A term without lags, such as `s(x)` or `(1 | g)`: over a grid, by level, or `at` some values.

    It is measured from its average, or from its value at `reference`.
    """
    if not fit.other_terms and term is None:
        raise ValueError("this fit has no smooth or random effect; curve() gives a lag term")
    others = replace(fit, terms=fit.other_terms)  # so that a lag term of x does not hide s(x)
    is_lag_term = term in [each.name for each in fit.lag_terms]
    is_shared = term in [each.variable for each in fit.other_terms]
    found = named_term(fit if (is_lag_term and not is_shared) or not others.terms else others, term)
    index, weights = found.weights(at)
    if reference is not None:
        origin = found.weights(reference)[1]
        copies = len(found.labels.get("level", [0])) if found.is_curve else 1
        if origin.shape[0] != copies:
            raise ValueError(f"reference must be one value, not {reference!r}")
        weights = weights - origin[np.arange(copies).repeat(len(index) // copies)]
    draws = pooled(term_variable(fit.posterior, found.name)).reshape(fit.draw_count, -1)
    tables = []
    for rows in slices(len(index), len(draws)):
        used = np.unique(weights[rows].indices)
        effects = weights[rows][:, used] @ draws.take(used, axis=1).T
        tables.append(summarise_effects(effects.T, index[rows], level, ratio))
    return pd.concat(tables)


def effective_dimension(fit: Posterior, term: str | None = None) -> float:
    """The posterior mean of the number of the term's parameters that the data decide."""
    require_own_smoothness(fit, "effective_dimension")
    if (found := named_term(fit, term)).is_sparse:
        raise ValueError(f"the effective dimension of {found.name} is not kept")
    return float(fit.smoothness[f"{found.name}_dimension"].mean())


def require_own_smoothness(fit: Posterior, question: str) -> None:
    if type(fit) is Posterior:
        raise ValueError(
            "these curves come from the pooled model, and have no smoothness of their own; "
            f"use pooled.{question}(), or sites[name].{question}() for a site's separate fit"
        )
