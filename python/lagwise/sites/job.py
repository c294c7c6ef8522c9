"""What a worker does for one site."""

import errno
import hashlib
import json
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from lagwise.api.fitting import fit_specification
from lagwise.base.version import __version__
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling, SamplingOptions
from lagwise.model.build import build_design
from lagwise.pooling.names import site_seed
from lagwise.pooling.summaries import SiteSummary
from lagwise.sites.folder import Folder
from lagwise.sites.sources import Joined, Source
from lagwise.storage.encoding import Writer
from lagwise.tables.levels import Level


@dataclass(frozen=True)
class Finished:
    summary: SiteSummary
    fit: bytes | None = None  # pickled, unless it is in the folder
    is_reused: bool = False


@dataclass(frozen=True)
class Job:
    """What all sites share. `sampling` has the run's seed, and the threads of one site."""

    specification: Specification
    sampling: Sampling
    options: SamplingOptions
    scope: Mapping[str, bytes]
    folder: Folder | None
    max_lag: int | None = None  # of the terms that name none

    def __call__(self, site: Level, source: Source) -> Finished | str:
        """A failure comes back as its cause, since not every exception can be pickled."""
        try:
            # One BLAS thread, so that workers do not crowd each other and all round alike.
            with threadpool_limits(1):
                return self._fit(site, source)
        except Exception as error:
            if is_full_disk(error):
                raise
            return cause(error)

    def inputs(self, source: Source) -> dict[str, Any]:
        """The arguments that build a site's design."""
        scope = {name: pickle.loads(value) for name, value in self.scope.items()}
        exposures = source.exposures if isinstance(source, Joined) else None
        return {
            "table": source.read(),
            "scope": scope,
            "subset": source.subset,
            "exposures": exposures,
        }

    def _fit(self, site: Level, source: Source) -> Finished:
        import cloudpickle

        inputs, seed = self.inputs(source), site_seed(self.sampling.seed, site)
        fingerprint = ""
        if self.folder:
            self.folder.require_visible()
            fingerprint = self._fingerprint(inputs)
            if summary := self.folder.finished(site, fingerprint):
                return Finished(summary, is_reused=True)

        # The caller gets one warning for all the sites that did not converge.
        quiet: Any = {"threads": self.sampling.threads, "progress": False, "check": False}
        options: Any = {**self.options, **quiet, "seed": seed}
        fit = fit_specification(self.specification, options=options, max_lag=self.max_lag, **inputs)
        fit = replace(fit, sampling=replace(fit.sampling, check=self.sampling.check))
        summary = SiteSummary.of(fit, fingerprint)
        if self.folder is None:
            return Finished(summary, cloudpickle.dumps(fit))  # it may hold the caller's functions
        self.folder.write(site, fit, summary)
        return Finished(summary)

    def _fingerprint(self, inputs: Mapping[str, Any]) -> str:
        """Of the numbers that the model sees. So a change to a function that the formula calls
        counts, and a change to an unused column does not."""
        recipe, writer = Recipe(self.specification, default_max_lag=self.max_lag), Writer()
        design = build_design(recipe, **inputs)
        sampling = replace(self.sampling, threads=1, progress=None)
        settings = writer.encode([__version__, self.specification, recipe.step, sampling, design])
        digest = hashlib.sha256(json.dumps(settings).encode())
        for values in writer.arrays().values():
            digest.update(values)
        return digest.hexdigest()


def is_full_disk(error: BaseException) -> bool:
    """That ends the run, since every other site would meet it too."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cause(error: BaseException) -> str:
    is_explained = isinstance(error, ValueError) and str(error)
    return str(error) if is_explained else f"{type(error).__name__}: {error}".removesuffix(": ")
