"""Tables of the parameters, and of the terms that have no lags. Methods of `Fit`."""

import pandas as pd

from lagwise.mcmc.variables import flatten
from lagwise.results.intervals import summarise
from lagwise.results.posterior import Posterior
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term


def summary(fit: Posterior, level: float = 0.95) -> pd.DataFrame:
    """Every parameter's estimate and convergence measures."""
    names, draws = flatten(fit.posterior)
    table = summarise(draws.reshape(len(names), -1).T, pd.Index(names, name="parameter"), level)
    return table.assign(**{str(name): each.to_numpy() for name, each in fit.convergence.items()})


def named_term(fit: Posterior, name: str | None) -> Term:
    """By its name or, if no other term shares that, its variable. A lone lag term needs neither."""
    others = [term for term in fit.lag_terms if not isinstance(term, LagTerm)]
    matches = [term for term in others if name in (term.name, None)]
    matches = matches or [term for term in others if name == term.variable]
    if len(matches) == 1 and (name or not fit.lag_terms):
        return matches[0]
    if others and name not in [None, *(term.name for term in fit.lag_terms)]:
        names = ", ".join(repr(term.name) for term in fit.lag_terms)
        raise ValueError(f"term must be one of {names}, not {name!r}")
    return fit.term(name)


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
