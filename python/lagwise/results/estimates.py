"""Tables of the parameters, and of the terms that have no lags. Methods of `Fit`."""

from typing import Any

import pandas as pd

from lagwise.mcmc.variables import flatten, pooled
from lagwise.results.intervals import summarise, summarise_effects
from lagwise.results.posterior import Posterior
from lagwise.results.predictor import term_variable
from lagwise.terms.term import Term


def summary(fit: Posterior, level: float = 0.95) -> pd.DataFrame:
    """Every parameter's estimate and convergence measures."""
    names, draws = flatten(fit.posterior)
    table = summarise(draws.reshape(len(names), -1).T, pd.Index(names, name="parameter"), level)
    return table.assign(**{str(name): each.to_numpy() for name, each in fit.convergence.items()})


def named_term(fit: Posterior, name: str | None) -> Term:
    """By its name or, if no other term shares that, its variable. A lone lag term needs neither."""
    others = fit.other_terms
    matches = [term for term in others if name in (term.name, None)]
    matches = matches or [term for term in others if name == term.variable]
    if len(matches) == 1 and (name or not fit.lag_terms):
        return matches[0]
    if others and (name or not fit.lag_terms) and name not in [t.name for t in fit.lag_terms]:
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
    """A term without lags, such as `s(x)`, over a grid or `at` values of its variable.

    It is measured from its average over the fitted rows, or from its value at `reference`.
    """
    if term is None and len(fit.other_terms) == 1:
        term = fit.other_terms[0].name
    found = named_term(fit, term) if term or fit.other_terms or fit.lag_terms else None
    if found is None:
        raise ValueError("this fit has no term such as s(x); summary() has its coefficients")
    index, weights = found.weights(at)
    draws = pooled(term_variable(fit.posterior, found.name)).reshape(fit.draw_count, -1).T
    effects = weights @ draws
    if reference is not None:
        if len(origin := found.weights(reference)[1] @ draws) != 1:
            raise ValueError(f"reference must be one value, not {len(origin)}")
        effects -= origin
    return summarise_effects(effects.T, index, level, ratio)


def effective_dimension(fit: Posterior, term: str | None = None) -> float:
    """The posterior mean of the number of the term's parameters that the data decide."""
    require_own_smoothness(fit, "effective_dimension")
    return float(fit.smoothness[f"{named_term(fit, term).name}_dimension"].mean())


def require_own_smoothness(fit: Posterior, question: str) -> None:
    if type(fit) is Posterior:
        raise ValueError(
            "these curves come from the pooled model, and have no smoothness of their own; "
            f"use pooled.{question}(), or sites[name].{question}() for a site's separate fit"
        )
