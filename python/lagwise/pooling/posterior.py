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
from lagwise.pooling.hierarchy import Hierarchy
from lagwise.pooling.names import listed, site_seed
from lagwise.pooling.predictors import centred_values
from lagwise.results.posterior import SHARED_FIELDS, Posterior
from lagwise.tables.levels import Level

_IMPROVED = Wording("improved_site", "The site {site}, improved by the {others:,} others.")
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
        return self._curves(self.site_coefficients(name), note, **own)

    def new_site(self, predictors: Mapping[str, Any] | None = None) -> Posterior:
        given = {} if predictors is None else {**predictors}
        expected = self._expected(centred_values(self.hierarchy.predictors, given))
        noise = np.random.default_rng(self.sampling.seed).standard_normal(self.variances.shape)
        own = (np.sqrt(self.variances) * noise) @ self.hierarchy.deviations.T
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
        coupling, score = hierarchy.couplings[place, :, :-1], hierarchy.couplings[place, :, -1]
        seed = np.random.SeedSequence(site_seed(self.sampling.seed, hierarchy.sites[place]))
        own = core.site_deviations(
            coupling @ hierarchy.deviations,
            score - expected @ coupling.T,
            self.variances,
            seed.generate_state(8).tolist(),
        )
        return np.asarray(expected + own @ hierarchy.deviations.T)

    @cached_property
    def _coefficients(self) -> Floats:
        return self.hierarchy.coefficients(self.posterior)

    @property
    def variances(self) -> Floats:
        return pooled(self.smoothness["spread_variances"])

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
