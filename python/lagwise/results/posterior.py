"""What a fit is: plain data, which the functions of the later layers question."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, wraps
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import xarray as xr

from lagwise.base.errors import whole_number
from lagwise.base.notes import Note
from lagwise.base.records import saved
from lagwise.base.version import __version__
from lagwise.families import Family
from lagwise.formula.parsing import display
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.mcmc.convergence import convergence_table
from lagwise.mcmc.sampling import Sampling
from lagwise.mcmc.variables import by_variable
from lagwise.model.design import Design
from lagwise.model.feedback import Feedback, find_feedback
from lagwise.model.plan import Plan
from lagwise.results.widening import SCORES, widened
from lagwise.tables.rows import Rows
from lagwise.terms.background import Background
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term
from lagwise.terms.variation import Variation

SHARED_FIELDS = "plan posterior smoothness sample_stats warmup_posterior sampling notes version"
Result = TypeVar("Result")


@saved("curves", f"{SHARED_FIELDS} terms rows", reading="recipe")
@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior:
    """The draws of a model's terms. By itself it has no rows, like a site's improved curves."""

    recipe: Recipe
    plan: Plan = field(default_factory=Plan)
    terms: tuple[Term, ...] = ()
    rows: Rows
    posterior: xr.Dataset
    smoothness: xr.Dataset
    sample_stats: xr.Dataset
    warmup_posterior: xr.Dataset | None = None
    widening: xr.Dataset | None = None  # see widening.py
    sampling: Sampling
    notes: tuple[Note, ...] = ()
    version: str = __version__

    @property
    def model(self) -> Specification:
        return self.recipe.specification

    @property
    def family(self) -> Family:
        return self.model.distribution

    @property
    def outcome_name(self) -> str:
        return display(str(self.recipe.formula.outcome))

    @property
    def lag_terms(self) -> tuple[LagTerm, ...]:
        return tuple(term for term in self.terms if isinstance(term, LagTerm))

    @property
    def other_terms(self) -> tuple[Term, ...]:
        """The formula's terms without lags."""
        apart = LagTerm | Variation | Background
        return tuple(term for term in self.terms if not isinstance(term, apart))

    def variations(self, term: LagTerm | None = None) -> tuple[Variation, ...]:
        """Of one lag term, or of all."""
        found = (each for each in self.terms if isinstance(each, Variation))
        return tuple(each for each in found if term is None or each.curve.name == term.name)

    @property
    def background(self) -> Background | None:
        return next((term for term in self.terms if isinstance(term, Background)), None)

    @cached_property
    def adjusted(self) -> xr.Dataset:
        """The draws behind every estimate: `posterior`, after the robust step."""
        if self.widening is None:
            return self.posterior
        return widened(self.posterior, self.widening, self.sample_stats[SCORES])

    def as_sampled(self) -> Self:
        return self if self.widening is None else replace(self, widening=None)

    @property
    def draw_count(self) -> int:
        return self.posterior.sizes["chain"] * self.posterior.sizes["draw"]

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """`ess_bulk`, `ess_tail` and `rhat` of each parameter."""
        return pd.concat(convergence_table(*each) for each in by_variable(self.posterior))

    @cached_property
    def feedback(self) -> Feedback | None:
        """How past outcomes enter the model. Without the rows, they can only be held fixed."""
        return Feedback() if self.plan.has_feedback else None

    def term(self, name: str | None = None) -> LagTerm:
        """The lag term of that name, or the only one."""
        found = {term.name: term for term in self.lag_terms}
        if not found:
            raise ValueError("this fit has no dl() term")
        if name is None and len(found) == 1:
            return self.lag_terms[0]
        if name not in [*found]:
            raise ValueError(f"term must be one of {', '.join(map(repr, found))}, not {name!r}")
        return found[str(name)]

    def thin(self, every: int, drop: int) -> Self:
        drop = whole_number(drop, "drop", 0, self.posterior.sizes["draw"] - 1)
        kept = slice(drop, None, whole_number(every, "every", 1, self.posterior.sizes["draw"]))
        parts: Any = {}
        for name in ("posterior", "smoothness", "sample_stats"):
            chosen = getattr(self, name).isel(draw=kept)
            parts[name] = chosen.assign_coords(draw=np.arange(chosen.sizes["draw"]))
        return replace(self, **parts)

    def shared(self, **changes: Any) -> dict[str, Any]:
        """The fields that every kind has."""
        return {each.name: getattr(self, each.name) for each in fields(Posterior)} | changes


@saved("regression", f"{SHARED_FIELDS} widening", reading="recipe", data="design")
@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionPosterior(Posterior):
    """Of a formula, with the rows that it was fitted to."""

    design: Design

    @classmethod
    def of(cls, design: Design, **others: Any) -> Self:
        others.update(design=design, terms=design.terms, rows=design.rows)
        return cls(**others)

    from_saved = of

    @cached_property
    def feedback(self) -> Feedback | None:
        return find_feedback(self.recipe, self.design)


@saved("plain_counts", f"{SHARED_FIELDS} rows frequencies", reading="recipe")
@dataclass(frozen=True, eq=False, kw_only=True)
class PlainPosterior(Posterior):
    """Of `fit_zip`, whose counts have no order and no covariates."""

    frequencies: xr.DataArray

    @property
    def outcome_name(self) -> str:
        return "the counts"


def once_for_each(function: Callable[[Any], Result]) -> Callable[[Posterior], Result]:
    """Keeps a function's result for as long as its posterior lives."""
    results: WeakKeyDictionary[Posterior, Result] = WeakKeyDictionary()

    @wraps(function)
    def cached(fit: Posterior) -> Result:
        if fit not in results:
            results[fit] = function(fit)
        return results[fit]

    return cached
