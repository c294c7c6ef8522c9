"""The pooled model's draws, and the curves of single sites that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.native import core
from lagwise.base.notes import Note, Wording
from lagwise.base.records import saved
from lagwise.engines.draws import Draws
from lagwise.mcmc.variables import pooled
from lagwise.pooling.common_terms import places
from lagwise.pooling.floors import floor_error
from lagwise.pooling.hierarchy import Hierarchy
from lagwise.pooling.names import listed, site_seed
from lagwise.pooling.notes import PUBLISHED
from lagwise.pooling.predictors import centred_values
from lagwise.results.posterior import SHARED_FIELDS, Posterior
from lagwise.tables.levels import Level

_IMPROVED = Wording(
    "improved_site",
    "The BLUP for the site {site}, which borrows strength from the {others:,} others.",
)
_UNIT = Wording("improved_unit", "The mean of the sites whose {column} is {name}.")
_NEW_SITE = Wording("new_site", "The prediction for a new site.")
_MODIFIER = Wording("modifier", "These are changes in the effect for one more unit of {predictor}.")


@saved("pooled", f"{SHARED_FIELDS} terms rows hierarchy", reading="recipe")
@dataclass(frozen=True, eq=False, kw_only=True)
class PooledPosterior(Posterior):
    hierarchy: Hierarchy

    def site(self, name: Level) -> Posterior:
        hierarchy, place = self.hierarchy, self.hierarchy.place(name)
        note = _IMPROVED(site=str(name), others=len(hierarchy.sites) - 1)
        own = {"terms": hierarchy.terms_at(place), "rows": hierarchy.summaries[place].rows}
        drawn, where = self.site_coefficients(name), places(hierarchy.terms)
        noise = np.random.default_rng([self.sampling.seed, 1]).standard_normal(len(drawn))
        for term in hierarchy.terms:
            drawn[:, where[term.name]] += floor_error(term, drawn[:, where[term.name]], noise)
        return self._curves(drawn, note, **own)

    def unit(self, name: Level) -> Posterior:
        if (nesting := self.hierarchy.nesting) is None:
            raise ValueError("unit() needs sites that were pooled with levels=")
        curves = self._coefficients[0] + self._of_unit(nesting.place(name))
        return self._curves(curves, _UNIT(column=nesting.column, name=str(name)))

    def new_site(self, predictors: Mapping[str, Any] | None = None) -> Posterior:
        given, parts = {} if predictors is None else {**predictors}, self.variances
        known: Floats | float = 0.0
        if (nesting := self.hierarchy.nesting) and nesting.column in given:
            known = self._of_unit(nesting.place(given.pop(nesting.column)))
            del parts[nesting.column]
        expected = known + self._expected(centred_values(self.hierarchy.predictors, given))
        variances = np.sum([*parts.values()], axis=0)
        noise = np.random.default_rng(self.sampling.seed).standard_normal(variances.shape)
        own = (np.sqrt(variances) * noise) @ self.hierarchy.deviations.T
        return self._curves(expected + own, _NEW_SITE())

    def modifier(self, predictor: str) -> Posterior:
        names = [each.name for each in self.hierarchy.predictors]
        if predictor not in names:
            raise ValueError(
                f"{predictor!r} is not among the predictors: {listed(names) or 'none'}"
            )
        changes = self._coefficients[1 + names.index(predictor)]
        return self._curves(changes, _MODIFIER(predictor=predictor))

    def site_coefficients(self, name: Level) -> Floats:
        """(draws, coefficients), each drawn given one draw of the pooled model."""
        hierarchy, place = self.hierarchy, self.hierarchy.place(name)
        expected = self._expected(hierarchy.values[place])
        if hierarchy.nesting:
            expected += self._of_unit(hierarchy.nesting.places[place])
        coupling, score = hierarchy.couplings[place, :, :-1], hierarchy.couplings[place, :, -1]
        seed = np.random.SeedSequence(site_seed(self.sampling.seed, hierarchy.sites[place]))
        own = core.site_deviations(
            coupling @ hierarchy.deviations,
            score - expected @ coupling.T,
            self.variances[hierarchy.by],
            seed.generate_state(8).tolist(),
        )
        return np.asarray(expected + own @ hierarchy.deviations.T)

    @cached_property
    def _coefficients(self) -> Floats:
        return self.hierarchy.coefficients(self.posterior)

    @property
    def variances(self) -> dict[str, Floats]:
        """(draws, components): between any larger units and between sites, by their columns."""
        nesting = self.hierarchy.nesting
        names = {nesting.column: "unit_variances"} if nesting else {}
        names[self.hierarchy.by] = "spread_variances"
        return {column: pooled(self.smoothness[name]) for column, name in names.items()}

    def _of_unit(self, place: int) -> Floats:
        drawn = pooled(self.smoothness["unit_deviations"][:, :, place])
        return drawn @ self.hierarchy.deviations.T

    def _expected(self, values: Floats) -> Floats:
        return np.tensordot(values, self._coefficients, 1)

    def _curves(self, coefficients: Floats, note: Note, **own: Any) -> Posterior:
        shape, draws = (self.posterior.sizes["chain"], self.posterior.sizes["draw"]), Draws()
        values = coefficients.reshape(*shape, 1, -1)
        self.hierarchy.add_curves(draws.posterior, values, own.get("terms"))
        # The pooled model's hyperparameters stay, since these curves need them to have converged.
        kept = self.smoothness.filter_by_attrs(hyperparameter=1)
        own |= {"smoothness": kept.rename({name: f"pooled_{name}" for name in kept})}
        own |= {"posterior": draws.posterior.dataset(*shape), "warmup_posterior": None}
        return Posterior(**self.shared(notes=(note,), **own))


def is_published(fit: Posterior) -> bool:
    """Whether it pools a table of estimates, and so has no real lags or formula."""
    return bool(PUBLISHED.among(fit.notes))
