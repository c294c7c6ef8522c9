"""The result of pooling."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lagwise.api.fit import Fit
from lagwise.base.arrays import Floats
from lagwise.base.native import core
from lagwise.engines.draws import Draws
from lagwise.families import FAMILIES
from lagwise.mcmc.variables import pooled
from lagwise.pooling.common_terms import counted
from lagwise.pooling.hierarchy import Hierarchy
from lagwise.pooling.names import listed, site_seed
from lagwise.pooling.predictors import centred_values
from lagwise.pooling.totals import Question, compare_sites, exposure_change
from lagwise.results.surfaces import Exposure, Surface
from lagwise.tables.levels import Level
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_SMOOTHNESS = (
    "these curves come from the pooled model, and have no smoothness of their own; "
    "use pooled.{0}(), or sites[name].{0}() for a site's separate fit"
)


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Fit):
    """A fit that has lag terms but no rows or covariates of its own."""

    def report(self, path: str | os.PathLike[str], *_: Any, **__: Any) -> None:
        raise ValueError("report() describes the pooled fit, or a site's own")

    def effective_dimension(self, term: str | None = None) -> float:
        raise ValueError(_NO_SMOOTHNESS.format("effective_dimension"))

    def plot_smoothness(self, term: str | None = None, level: float = 0.95) -> "Figure":
        raise ValueError(_NO_SMOOTHNESS.format("plot_smoothness"))


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Curves):
    """The pooled curves, which answer the usual questions, and the sites around them."""

    hierarchy: Hierarchy = field(kw_only=True)

    report = Fit.report
    effective_dimension = Fit.effective_dimension
    plot_smoothness = Fit.plot_smoothness

    @property
    def sites(self) -> tuple[Level, ...]:
        return self.hierarchy.sites

    @property
    def wild_sites(self) -> dict[Any, str]:
        pairs = zip(self.sites, self.hierarchy.summaries, strict=True)
        return {site: summary.wild_value for site, summary in pairs if summary.wild_value}

    def site(self, name: Level) -> Curves:
        """The site's curves, improved by the other sites. Exposures are the site's own."""
        place = self.hierarchy.place(name)
        remark = f"The site {name}, improved by the {len(self.sites) - 1:,} others."
        fit = self._as_fit(self.site_coefficients(name), remark, self.hierarchy.terms_at(place))
        return replace(fit, rows=self.hierarchy.summaries[place].rows)

    def new_site(self, predictors: Mapping[str, Any] | None = None) -> Curves:
        """The prediction for a site with no data. A predictor that is left out takes its mean."""
        values = centred_values(
            self.hierarchy.predictors, {} if predictors is None else {**predictors}
        )
        noise = np.random.default_rng(self.sampling.seed).standard_normal(self._variances.shape)
        own = (np.sqrt(self._variances) * noise) @ self.hierarchy.deviations.T
        return self._as_fit(self._expected(values) + own, "The prediction for a new site.")

    def modifier(self, predictor: str) -> Curves:
        """How the curves change for one more unit of a site-level predictor. A level of a column
        of categories is named as in `"region[north]"`, and is compared with the first level."""
        names = [each.name for each in self.hierarchy.predictors]
        if predictor not in names:
            raise ValueError(
                f"{predictor!r} is not among the predictors: {listed(names) or 'none'}"
            )
        remark = f"These are changes in the effect for one more unit of {predictor}."
        return self._as_fit(self._coefficients[1 + names.index(predictor)], remark)

    def spread(
        self,
        term: str | None = None,
        per: float = 1,
        level: float = 0.95,
        *,
        at: Exposure = None,
        reference: Exposure = None,
    ) -> pd.DataFrame:
        """The standard deviation between sites, beyond what the predictors explain: of the effect
        at each lag, and in the last row of the total."""
        found = self.term(term)
        curves = self.hierarchy.curves(found, self.hierarchy.deviations.T)
        change, _ = exposure_change(self, found, per, at, reference)
        curves = change @ curves.reshape(len(curves), len(change), -1)
        effects = np.c_[curves, curves[:, counted(found)].sum(axis=1)]
        index = pd.Index([*found.lags.tolist(), "total"], name="lag")
        return self.effect_table(np.sqrt(self._variances @ effects**2), index, level, False)

    def totals(
        self,
        term: str | None = None,
        per: float = 1,
        level: float = 0.95,
        ratio: bool = False,
        *,
        at: Exposure = None,
        reference: Exposure = None,
        alone: bool = False,
    ) -> pd.DataFrame:
        """Each site's effect over all lags, improved by the others, or with `alone` from its own
        fit. A non-linear term takes `at` and `reference`, whose percentiles are each site's own."""
        question = Question(self.term(term).name, per, level, ratio, at, reference)
        (comparison,) = compare_sites(self, [question])
        return comparison.alone if alone else comparison.improved

    def site_attributable(self, name: Level, fit: Fit, *args: Any, **options: Any) -> pd.DataFrame:
        """`attributable` for a site, from its improved curves and the rows of its own `fit`."""
        improved = self.site(name)
        own = self.hierarchy.summaries[self.hierarchy.place(name)]
        if fit.design is None or fit.rows != own.rows or not _has_totals(fit, own.totals[0]):
            raise ValueError(f"fit must be the separate fit of {name!r}, as in sites[{name!r}]")
        if FAMILIES[self.family].link == "logit" and fit.design.strata is None:
            raise ValueError("binomial outcomes need a baseline risk, which pooling leaves out")
        return replace(improved, design=fit.design).attributable(*args, **options)

    def plot_forest(
        self,
        term: str | None = None,
        per: float = 1,
        level: float = 0.95,
        ratio: bool = False,
        *,
        at: Exposure = None,
        reference: Exposure = None,
    ) -> "Figure":
        """Each site's total alone and improved, above the pooled total and that of a new site."""
        from lagwise.plots.forest import plot_forest

        question = Question(self.term(term).name, per, level, ratio, at, reference)
        return plot_forest(self, compare_sites(self, [question])[0])

    def site_coefficients(self, name: Level) -> Floats:
        """(draws, coefficients), each drawn given one draw of the pooled model."""
        hierarchy, place = self.hierarchy, self.hierarchy.place(name)
        expected = self._expected(hierarchy.values[place])
        coupling, score = hierarchy.couplings[place, :, :-1], hierarchy.couplings[place, :, -1]
        seed = np.random.SeedSequence(site_seed(self.sampling.seed, hierarchy.sites[place]))
        own = core.site_deviations(
            coupling @ hierarchy.deviations,
            score - expected @ coupling.T,
            self._variances,
            seed.generate_state(8).tolist(),
        )
        return np.asarray(expected + own @ hierarchy.deviations.T)

    @cached_property
    def _coefficients(self) -> Floats:
        return self.hierarchy.coefficients(self.posterior)

    @property
    def _variances(self) -> Floats:
        return pooled(self.smoothness["spread_variances"])

    def _expected(self, values: Floats) -> Floats:
        return np.tensordot(values, self._coefficients, 1)

    def _as_fit(
        self, coefficients: Floats, remark: str, terms: tuple[LagTerm, ...] | None = None
    ) -> Curves:
        shape, variables = (self.posterior.sizes["chain"], self.posterior.sizes["draw"]), Draws()
        self.hierarchy.add_curves(variables.posterior, coefficients.reshape(*shape, 1, -1), terms)
        same = Curves(**{each.name: getattr(self, each.name) for each in fields(Fit)})
        # The pooled model's hyperparameters stay, since these curves need them to have converged.
        shared = [
            name for name, each in self.smoothness.items() if each.attrs.get("hyperparameter")
        ]
        return replace(
            same,
            smoothness=self.smoothness[shared].rename({name: f"pooled_{name}" for name in shared}),
            posterior=variables.posterior.dataset(*shape),
            warmup_posterior=None,
            terms=terms or self.terms,
            remarks=(remark,),
        )


def _has_totals(fit: Fit, kept: Floats) -> bool:
    totals = Surface.of(fit, fit.terms[0].name, feedback=False).totals
    return totals[0].shape == kept[0].shape and np.allclose(totals[0], kept[0], 1e-9, 0)
