"""What a pooled fit keeps of its sites, so that it can draw their curves when asked."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats, Integers
from lagwise.base.records import saved
from lagwise.mcmc.variables import Variables, pooled
from lagwise.pooling.common_terms import at_site, functions, interpolation, knots, places
from lagwise.pooling.names import text, unknown_site
from lagwise.pooling.nesting import Nesting
from lagwise.pooling.predictors import SitePredictor
from lagwise.pooling.summaries import SiteSummary
from lagwise.tables.levels import Level
from lagwise.terms.lags import LagTerm


@saved(
    "hierarchy", "by sites summaries terms ranked predictors values deviations couplings nesting"
)
@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Coefficients are the curves at the knots of `terms`, in the user's units. Those of site i are
    `values[i] @ (pooled, then each predictor's)` plus `deviations @ u`, where u is its own
    plus that of any larger unit."""

    by: str
    sites: tuple[Level, ...]
    summaries: tuple[SiteSummary, ...]
    terms: tuple[LagTerm, ...]
    ranked: tuple[str, ...]  # the terms that match the sites by percentile
    predictors: tuple[SitePredictor, ...]
    values: Floats
    deviations: Floats = field(default_factory=lambda: np.empty((0, 0)))
    couplings: Floats = field(default_factory=lambda: np.empty((0, 0, 0)))  # deviations' [S s]
    nesting: Nesting | None = None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {str(site): place for place, site in enumerate(self.sites)}

    @cached_property
    def _interpolations(self) -> dict[str, Floats]:
        return {term.name: interpolation(term).T for term in self.terms}

    def place(self, site: object) -> int:
        if (place := self._places.get(text(site))) is None:
            raise unknown_site(site, self.sites)
        return place

    def terms_at(self, place: int) -> tuple[LagTerm, ...]:
        """The common terms that a site has, in its order and as functions of its own exposure."""
        common = {term.name: term for term in self.terms}
        own = self.summaries[place].terms
        return tuple(at_site(common[term.name], term, term.name in self.ranked) for term in own)

    def columns(self, place: int) -> Integers:
        """Where the coefficients of those terms lie."""
        where = places(self.terms)
        return np.asarray(np.r_[*(where[term.name] for term in self.summaries[place].terms)])

    def curves(self, term: LagTerm, coefficients: Floats) -> Floats:
        """The last axis becomes (lags), or for a non-linear term (functions, lags)."""
        values = coefficients[..., places(self.terms)[term.name]]
        if term.basis is not None:
            values = values.reshape(*values.shape[:-1], functions(term), -1)
        if values.shape[-1] == len(term.lags):
            return values
        return np.tensordot(values, self._interpolations[term.name], 1)

    def add_curves(
        self, posterior: Variables, coefficients: Floats, terms: tuple[LagTerm, ...] | None = None
    ) -> None:
        """`coefficients` is (chain, draw, curve, coefficient). The first curve is the terms' own,
        and any others are the predictors'."""
        for term in terms or self.terms:
            curves = self.curves(term, coefficients)
            posterior.add_named_by_user(term.name, curves[:, :, 0], term.labels, term=term.name)
            for row, predictor in enumerate(self.predictors[: curves.shape[2] - 1], 1):
                name = f"{term.name}:{predictor.name}"
                posterior.add(name, curves[:, :, row], term.labels, modifies=term.name)

    def coefficients(self, posterior: xr.Dataset) -> Floats:
        """The inverse of `add_curves`, as (curve, draws, coefficient)."""
        parts = []
        for term in self.terms:
            found = [
                pooled(variable)[..., knots(term) - term.min_lag]
                for variable in posterior.values()
                if term.name in (variable.attrs.get("term"), variable.attrs.get("modifies"))
            ]
            parts.append(np.reshape(found, (len(found), len(found[0]), -1)))
        return np.concatenate(parts, axis=2)
