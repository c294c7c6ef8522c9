"""What `fit_many` returns."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from lagwise.api.fit import Fit, warn_unless_converged
from lagwise.api.pooled import Pooled
from lagwise.base.arrays import Floats
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling, SamplingOptions
from lagwise.pooling.evidence import Evidence, evidence
from lagwise.pooling.names import listed, text, unknown_site
from lagwise.pooling.pool import FittedSites, pool
from lagwise.results.pointwise import as_regression
from lagwise.results.posterior import RegressionPosterior
from lagwise.sites.folder import Folder
from lagwise.sites.job import Finished
from lagwise.tables.levels import Level
from lagwise.terms.lags import LagTerm

_MOST_CAUSES = 10


class Sites(Mapping[Level, Fit]):
    """Each site's fit, by its name. With `out=`, a fit is read from its file at each look-up.

    Attributes:
        failures: The cause, for each site that has no fit.
        problems: The sentences of `convergence_problems`, for each fit that has any.
        reused: The sites that were found finished in `out=`.
        seed: The run's seed.
    """

    def __init__(
        self,
        specification: Specification,
        sampling: Sampling,
        by: str,
        outcomes: dict[Level, Finished | str],
        folder: Folder | None,
    ) -> None:
        self.specification, self.sampling, self.by = specification, sampling, by
        self.seed, self._folder = sampling.seed, folder
        self.failures = {site: why for site, why in outcomes.items() if isinstance(why, str)}
        ended = {site: each for site, each in outcomes.items() if isinstance(each, Finished)}
        self.summaries = {site: each.summary for site, each in ended.items()}
        self.problems = {site: s.problems for site, s in self.summaries.items() if s.problems}
        self.reused = [site for site, each in ended.items() if each.is_reused]
        self._names = {str(site): site for site in outcomes}
        outcomes.clear()  # so that each pickle is freed as its fit is made
        held = ((site, ended.pop(site).fit) for site in self.summaries)
        self._fits = {site: Fit(pickle.loads(pickled)) for site, pickled in held if pickled}

    def _name(self, site: object) -> Level:
        if (name := self._names.get(text(site))) is None:
            raise unknown_site(site, self)
        if name in self.failures:
            raise KeyError(f"the site {site!r} has no fit: {self.failures[name]}")
        return name

    def __getitem__(self, site: Level) -> Fit:
        return self._fits.get(name := self._name(site)) or Fit(self._read(name))

    def _read(self, name: Level) -> RegressionPosterior:
        if fit := self._fits.get(name):
            return as_regression(fit.data)
        assert self._folder is not None
        return self._folder.read(name, self.summaries[name].fingerprint)

    def _evidence(self, name: Level, terms: Sequence[LagTerm], around: Floats | None) -> Evidence:
        return evidence(self._read(name), terms, around)

    def __contains__(self, site: object) -> bool:
        return self._names.get(text(site)) in self.summaries

    def __iter__(self) -> Iterator[Level]:
        return iter(self.summaries)

    def __len__(self) -> int:
        return len(self.summaries)

    def path(self, site: Level) -> Path:
        """The site's file under `out=`, which `lagwise.load` reads."""
        if self._folder is None:
            raise ValueError("these fits have no files; give fit_many an out=")
        return self._folder.fit_path(self._name(site))

    def pool(
        self,
        predictors: Any = None,
        *,
        levels: str | None = None,
        percentiles: bool | None = None,
        extremes: str | None = None,
        **options: Unpack[SamplingOptions],
    ) -> Pooled:
        """A random-effects meta-analysis of the sites' curves, fitted to each site's likelihood.

        Args:
            predictors: A table with a row for each site, named by its index or by the `by` column.
                Each other column is a predictor in a meta-regression.
            levels: A column of that table with the larger units, such as countries, that the sites
                lie in. Each unit gets a random effect.
            percentiles: Whether non-linear terms match the sites by percentile of exposure, or by
                its value. By default by percentile, unless all sites have the same `x_knots=`.
            extremes: As for `fit`, of the predictors. By default it is the run's.
            **options: Those of `fit` for sampling. The seed is the run's by default.
        """
        sites = FittedSites(
            self.specification, self.by, self.summaries, self.failures, self._evidence
        )
        options["seed"] = self.seed if options.get("seed") is None else options["seed"]
        data = pool(
            sites, predictors, levels, percentiles, extremes or sites.model.extremes, options
        )
        warn_unless_converged(data)
        return Pooled(data)

    def __repr__(self) -> str:
        reused = f" ({len(self.reused):,} by an earlier run)" * bool(self.reused)
        lines = [
            self.specification.formula,
            f"{len(self):,} of {len(self._names):,} sites fitted{reused}, seed {self.seed}",
        ]
        failures = list(self.failures.items())
        lines += [f"{site!r} failed: {why}" for site, why in failures[:_MOST_CAUSES]]
        if len(failures) > _MOST_CAUSES:
            lines.append(f"{len(failures) - _MOST_CAUSES:,} more failed.")
        lines += [
            f"At {site!r}: {s.wild_value}." for site, s in self.summaries.items() if s.wild_value
        ]
        if self.problems:
            lines.append(f"The fit did not converge at {listed(self.problems)}.")
        return "\n".join(lines)
