"""Tables of the parameters, and of the terms that have no lags. Methods of `Fit`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import slices
from lagwise.formula.parsing import display
from lagwise.mcmc.variables import by_variable, pooled
from lagwise.results.intervals import summarise, summarise_effects
from lagwise.results.posterior import Posterior
from lagwise.results.predictor import term_variable
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term


def summary(fit: Posterior, level: float = 0.95) -> pd.DataFrame:
    """Every parameter's estimate and convergence measures."""
    table = pd.concat(
        summarise(draws[some].reshape(-1, fit.draw_count).T, pd.Index(names[some]), level)
        for names, draws in by_variable(fit.adjusted)
        for some in slices(len(names), fit.draw_count)
    ).rename_axis("parameter")
    return table.assign(**{str(name): each.to_numpy() for name, each in fit.convergence.items()})


def named_term(fit: Posterior, name: str | None, terms: Sequence[Term] | None = None) -> Term:
    """Among `terms`, by its name or else its text or variable. The background must be named, and
    a lone lag term, or a lone term of another kind, need not be."""
    terms = fit.terms if terms is None else terms
    if name is None:
        own = [term for term in terms if term is not fit.background]
        matches = [term for term in own if isinstance(term, LagTerm)] or own
    else:
        wanted = str(name).replace(" ", "")
        matches = [term for term in terms if term.name == name] or [
            term
            for term in terms
            if any(term is each for each in fit.other_terms)
            and wanted
            in (s.replace(" ", "") for s in (term.name, term.variable, display(term.text)))
        ]
    if len(matches) == 1:
        return matches[0]
    if name == "background":
        raise ValueError(
            "this fit has no background: it is not of a time series, the background was turned "
            "off, or the formula already covers it"
        )
    if fit.other_terms:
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
    """A term without lags, such as `s(x)`, `(1 | g)` or `"background"`.

    It comes over a grid, by level, or `at` some values. It is measured from its average, or from
    its value at `reference`.
    """
    if not fit.other_terms and term is None:
        raise ValueError("this fit has no smooth or random effect; curve() gives a lag term")
    is_shared = term in [None, *(each.variable for each in fit.other_terms)]
    found = named_term(
        fit, term, fit.other_terms if is_shared else None
    )  # dl(x) must not hide s(x)
    index, weights = found.weights(at)
    if reference is not None:
        origin = found.weights(reference)[1]
        copies = len(found.labels.get("level", [0])) if found.is_curve else 1
        if origin.shape[0] != copies:
            raise ValueError(f"reference must be one value, not {reference!r}")
        weights = weights - origin[np.arange(copies).repeat(len(index) // copies)]
    draws = pooled(term_variable(fit.adjusted, found.name)).reshape(fit.draw_count, -1)
    tables = []
    for rows in slices(len(index), len(draws)):
        used = np.unique(weights[rows].indices)
        effects = weights[rows][:, used] @ draws.take(used, axis=1).T
        tables.append(summarise_effects(effects.T, index[rows], level, ratio))
    return pd.concat(tables)


def effective_dimension(fit: Posterior, term: str | None = None) -> float:
    """The posterior mean of the term's effective degrees of freedom."""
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
