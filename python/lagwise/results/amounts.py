"""What `per=` asks of each linear term."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.base.errors import is_finite_number
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.terms.lags import LagTerm

IQR = "iqr"
Per = float | str | Mapping[str, float | str]  # a number or "iqr", or one for each term


def amount(fit: Posterior, term: LagTerm, per: Per) -> float:
    """The change in the exposure, in its own units."""
    if (given := checked(entry(fit, term, per, "per", 1))) != IQR:
        return float(given)
    if term.basis is not None:
        raise ValueError(f"{term.name!r} is non-linear, so give at='75%' and reference='25%'")
    if (spread := interquartile_range(fit, term)) is None:
        raise ValueError(f"these curves do not hold the range of {term.variable}; give a number")
    if spread == 0:
        raise ValueError(f"the interquartile range of {term.variable} is zero; give a number")
    return spread


def for_linear(term: LagTerm, per: Per) -> Per:
    """Among terms of both kinds, one number or "iqr" is meant for the linear ones."""
    return per if term.basis is None or is_by_term(per) else 1


def checked(given: Any) -> Any:
    if isinstance(given, np.ndarray) and given.ndim == 0:
        given = given.item()
    if not (given == IQR if isinstance(given, str) else is_finite_number(given)):
        raise ValueError(
            f"per must be a finite number, 'iqr', or a mapping from term to those, not {given!r}"
        )
    return given


def is_by_term(given: Any) -> bool:
    return hasattr(given, "keys")  # a Series serves too


def entry(fit: Posterior, term: LagTerm, given: Any, name: str, default: Any) -> Any:
    """The term's part of an argument, which may be a mapping from terms or their exposures."""
    if not is_by_term(given):
        return given
    known = dict.fromkeys(key for each in fit.lag_terms for key in (each.variable, each.name))
    for key in (key for key in dict(given) if key not in known):
        raise ValueError(f"{name}= names {key!r}, and the terms are {', '.join(map(repr, known))}")
    return given.get(term.name, given.get(term.variable, default))


def interquartile_range(fit: Posterior, term: LagTerm) -> float | None:
    """Over all subgroups, so that their effects stay comparable."""
    if not isinstance(fit, RegressionPosterior):
        return term.iqr
    lower, upper = np.percentile(replace(fit.design.windows_of(term), active=None).seen(), [25, 75])
    return float(upper - lower)
