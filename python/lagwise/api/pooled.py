"""The result of pooling."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from lagwise.api.drawing import Drawing
from lagwise.api.fit import Fit, method
from lagwise.pooling import burden, spread, totals
from lagwise.pooling.posterior import PooledPosterior
from lagwise.pooling.totals import Question, compare_sites, improved_with_rows
from lagwise.report.scale import Scale
from lagwise.results.amounts import Per, amount
from lagwise.results.surfaces import Exposure
from lagwise.tables.levels import Level

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Pooled(Fit):
    """A random-effects meta-analysis of the sites' curves, or with predictors a meta-regression.

    The methods of `Fit` describe the pooled curves. A site's *BLUP* is its posterior in this model,
    which borrows strength from the other sites: the Bayesian counterpart of a best linear unbiased
    prediction.
    """

    data: PooledPosterior

    attributable: Any = method(burden.attributable)
    totals: Any = method(totals.totals)
    heterogeneity = method(spread.heterogeneity)
    spread = method(spread.spread)

    @property
    def sites(self) -> tuple[Level, ...]:
        """The names of the sites that were pooled."""
        return self.data.hierarchy.sites

    def site(self, name: Level) -> Fit:
        """The BLUP of the site's curves. Exposures are the site's own."""
        return Fit(self.data.site(name))

    def unit(self, name: Level) -> Fit:
        """The curves of one of the larger units of `levels=`, at the predictors' means."""
        return Fit(self.data.unit(name))

    def new_site(self, predictors: Mapping[str, Any] | None = None) -> Fit:
        """The prediction for a site with no data. A predictor that is left out takes its mean,
        and without its unit of `levels=` the site lies in a new one."""
        return Fit(self.data.new_site(predictors))

    def modifier(self, predictor: str) -> Fit:
        """The meta-regression's coefficients: how the curves change for one more unit of a
        site-level predictor. A level of a categorical one is named as in `"region[north]"`, and is
        compared with the first level."""
        return Fit(self.data.modifier(predictor))

    def site_attributable(self, name: Level, fit: Fit, *args: Any, **options: Any) -> pd.DataFrame:
        """`attributable` for a site, from its BLUP and the rows of its own `fit`."""
        return Fit(improved_with_rows(self.data, name, fit.data)).attributable(*args, **options)

    def plot_forest(
        self,
        term: str | None = None,
        per: Per = 1,
        level: float = 0.95,
        ratio: bool = False,
        *,
        at: Exposure = None,
        reference: Exposure = None,
        **drawing: Unpack[Drawing],
    ) -> "Figure":
        """Each site's own total and its BLUP, above the pooled total and that of a new site."""
        from lagwise.plots.forest import plot_forest

        found = self.term(term)
        question = Question(found.name, amount(self.data, found, per), level, ratio, at, reference)
        return plot_forest(self.data, compare_sites(self.data, [question])[0]).figure(**drawing)

    def report(
        self,
        path: str | os.PathLike[str],
        per: Per = 1,
        level: float = 0.95,
        ratio: bool | None = None,
        *,
        at: Any = None,
        reference: Exposure = None,
        given: Any = None,
        sensitivity: bool = False,
        sites: burden.SiteFits | None = None,
        population: Any = None,
        exposure: Any = None,
        shift: Any = None,
    ) -> None:
        """As `Fit.report`. With the `sites`' own fits it has their burden table, with rates for a
        `population`, and the change under `exposure` or `shift`: see `attributable`."""
        from lagwise.report.burden import burden_tables
        from lagwise.report.page import write_report

        options, burdens = {"population": population, "exposure": exposure, "shift": shift}, []
        if sites is not None:
            scale = Scale.of(self.data, per, level, ratio, at, reference)
            burdens = burden_tables(self.data, sites, scale, **options)
        elif any(each is not None for each in options.values()):
            raise ValueError("population=, exposure= and shift= need the sites' own fits in sites=")
        write_report(self.data, path, per, level, ratio, at, reference, sensitivity, burdens, given)
