"""The result of every fitting call."""

import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from lagwise.base.arrays import Floats
from lagwise.base.errors import ConvergenceWarning, whole_number
from lagwise.base.version import __version__
from lagwise.checks.verdict import Diagnostics, convergence_problems, diagnose
from lagwise.engines.draws import Draws
from lagwise.formula.recipe import Recipe
from lagwise.mcmc.convergence import convergence_table
from lagwise.mcmc.sampling import Sampling
from lagwise.mcmc.variables import flatten
from lagwise.model.design import Design
from lagwise.model.feedback import Feedback, find_feedback
from lagwise.report.text import describe
from lagwise.results import attribution, contrast, curves, prediction, questions, surfaces
from lagwise.results.arviz import to_arviz
from lagwise.results.dynamics import Dynamics
from lagwise.results.effects import noting_held_outcomes
from lagwise.results.intervals import summarise, summarise_effects
from lagwise.tables.rows import Rows
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A posterior, with what is needed to question it.

    Attributes:
        posterior: The draws, in the user's units.
        smoothness: Draws of each lag term's hyperparameters, bends' standard deviations and
            effective dimension. They are free of units.
        sample_stats: What the sampler reported at each draw.
        warmup_posterior: The discarded draws, if `keep_warmup=True` was given.
        rows: How many rows were used, and why the others were not.
        remarks: What a reader of the results should know about the data.
        frequencies: For `fit_zip`, which has no design: how often each count occurs.
    """

    posterior: xr.Dataset
    smoothness: xr.Dataset
    sample_stats: xr.Dataset
    warmup_posterior: xr.Dataset | None
    sampling: Sampling
    family: str
    rows: Rows
    terms: tuple[LagTerm, ...] = ()
    recipe: Recipe | None = None
    design: Design | None = None
    remarks: tuple[str, ...] = ()
    version: str = field(default=__version__)
    frequencies: xr.DataArray | None = None

    @staticmethod
    def from_draws(
        draws: Draws,
        sampling: Sampling,
        family: str,
        rows: Rows,
        terms: tuple[LagTerm, ...] = (),
        recipe: Recipe | None = None,
        design: Design | None = None,
    ) -> "Fit":
        warmup = sampling.warmup if sampling.keep_warmup else 0
        posterior, smoothness, statistics = (
            variables.dataset(sampling.chains, warmup + sampling.draws)
            for variables in (draws.posterior, draws.smoothness, draws.sample_stats)
        )
        remarks = tuple(draws.remarks)
        fit = Fit(
            posterior, smoothness, statistics, None, sampling, family, rows, terms, recipe, design
        )
        fit = replace(fit, remarks=remarks)
        if warmup:
            fit = replace(fit.thin(drop=warmup), warmup_posterior=posterior.head(draw=warmup))
        return fit

    def checked(self) -> "Fit":
        """Warn, unless `check=False` was given, if the chains did not converge."""
        if self.sampling.check and self.convergence_problems:
            message = " ".join(["The fit did not converge.", *self.convergence_problems])
            warnings.warn(message, ConvergenceWarning, stacklevel=_caller_depth())
        return self

    def thin(self, every: int = 1, *, drop: int = 0) -> "Fit":
        """A fit that drops the first `drop` draws of each chain, then keeps one in `every`."""
        drop = whole_number(drop, "drop", 0, self.posterior.sizes["draw"] - 1)
        kept = slice(drop, None, whole_number(every, "every", 1, self.posterior.sizes["draw"]))

        def select(dataset: xr.Dataset) -> xr.Dataset:
            chosen = dataset.isel(draw=kept)
            return chosen.assign_coords(draw=np.arange(chosen.sizes["draw"]))

        return replace(
            self,
            posterior=select(self.posterior),
            smoothness=select(self.smoothness),
            sample_stats=select(self.sample_stats),
        )

    def term(self, name: str | None = None) -> LagTerm:
        """The lag term of that name, or the only one."""
        names = [term.name for term in self.terms]
        if not names:
            raise ValueError("this fit has no dl() term")
        if name is None and len(names) == 1:
            return self.terms[0]
        if name not in names:
            raise ValueError(f"term must be one of {', '.join(map(repr, names))}, not {name!r}")
        return self.terms[names.index(str(name))]

    def effect_table(
        self, draws: Floats, index: "pd.Index[Any]", level: float, ratio: bool
    ) -> pd.DataFrame:
        """Summarise draws of effects on the link scale, or with `ratio` their exponentials."""
        table = summarise_effects(draws, index, level, ratio)
        return noting_held_outcomes(table, self.feedback is not None)

    @cached_property
    def feedback(self) -> Feedback | None:
        """How past outcomes enter the model, if they do."""
        if self.recipe is None:
            return None
        if self.design is None or not self.recipe.aliased:  # pooled curves are direct effects
            return Feedback() if self.recipe.has_feedback else None
        return find_feedback(self.recipe, self.design)

    @property
    def wild_sites(self) -> dict[Any, str]:
        """Of a pooled fit: what the check of wild values found, at the sites that failed it."""
        return {}

    @cached_property
    def dynamics(self) -> Dynamics | None:
        if self.feedback is None or self.design is None:
            return None
        return Dynamics.of(self.feedback, self.posterior, self.design)

    curve = curves.curve
    curve_draws = curves.curve_draws
    cumulative = curves.cumulative
    response = surfaces.response
    minimum = surfaces.minimum
    attributable = attribution.attributable
    total = questions.total
    peak_lag = questions.peak_lag
    duration = questions.duration
    displacement = questions.displacement
    difference = questions.difference
    predict = prediction.predict
    contrast = contrast.contrast

    def effective_dimension(self, term: str | None = None) -> float:
        """The posterior mean of the number of the term's parameters that the data decide."""
        return float(self.smoothness[f"{self.term(term).name}_dimension"].mean())

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Every parameter's estimate and convergence measures."""
        names, draws = flatten(self.posterior)
        table = summarise(draws.reshape(len(names), -1).T, pd.Index(names, name="parameter"), level)
        return table.assign(
            **{str(name): column.to_numpy() for name, column in self.convergence.items()}
        )

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """`ess_bulk`, `ess_tail` and `rhat` of each parameter of the posterior."""
        return convergence_table(*flatten(self.posterior))

    @cached_property
    def convergence_problems(self) -> tuple[str, ...]:
        return tuple(convergence_problems(self))

    def diagnostics(self) -> Diagnostics:
        """Whether the fit can be trusted, and if not, what to do."""
        return diagnose(self)

    def to_arviz(self, log_likelihood: bool | None = None) -> xr.DataTree:
        """ArviZ's container. By default it has the log likelihood where that is small."""
        return to_arviz(self, log_likelihood)

    def plot(
        self,
        term: str | None = None,
        per: float = 1,
        level: float = 0.95,
        ratio: bool = False,
        *,
        at: Any = None,
        reference: surfaces.Exposure = None,
    ) -> "Figure":
        """Each linear term's curve and its running sum, with intervals. A non-linear term gets its
        response, its curves at the exposures `at`, and a heat map. Without terms, histograms."""
        from lagwise.plots.curves import plot_curves

        if not self.terms and term is None:
            return self.plot_posterior(level=level)
        return plot_curves(self, term, per, level, ratio, at, reference)

    def plot_smoothness(self, term: str | None = None, level: float = 0.95) -> "Figure":
        """The curve, above how freely the model lets it bend at each lag."""
        from lagwise.plots.smoothness import plot_smoothness

        return plot_smoothness(self, term, level)

    def plot_trace(
        self, parameters: str | Sequence[str] | None = None, warmup: bool = True
    ) -> "Figure":
        """Each chain's draws in order, after the burn-in if `keep_warmup=True` was given."""
        from lagwise.plots.chains import plot_trace

        return plot_trace(self, parameters, warmup)

    def plot_autocorrelation(
        self, parameters: str | Sequence[str] | None = None, max_lag: int = 50
    ) -> "Figure":
        """Each chain's autocorrelation."""
        from lagwise.plots.chains import plot_autocorrelation

        return plot_autocorrelation(self, parameters, max_lag)

    def plot_ranks(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Each chain's ranks among all draws, which are level when the chains agree."""
        from lagwise.plots.chains import plot_ranks

        return plot_ranks(self, parameters)

    def plot_posterior(
        self, parameters: str | Sequence[str] | None = None, level: float = 0.95
    ) -> "Figure":
        """Histograms, with means and equal-tailed intervals."""
        from lagwise.plots.chains import plot_posterior

        return plot_posterior(self, parameters, level)

    def plot_counts(self, level: float = 0.95) -> "Figure":
        """How often each count was observed, against how often the model predicts it."""
        from lagwise.plots.counts import plot_counts

        return plot_counts(self, level)

    def report(
        self,
        path: str | os.PathLike[str],
        per: float = 1,
        level: float = 0.95,
        ratio: bool | None = None,
        *,
        at: Any = None,
        reference: surfaces.Exposure = None,
    ) -> None:
        """Write one HTML page. Effects are ratios by default for counts and logged outcomes."""
        from lagwise.report.page import write_report

        write_report(self, path, per, level, ratio, at, reference)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `lagwise.load` and ArviZ open."""
        from lagwise.storage.netcdf import save

        save(self, path)

    def __repr__(self) -> str:
        return describe(self)


def _caller_depth() -> int:
    """The `stacklevel` of the first frame outside this package."""
    package, frame, depth = os.path.dirname(os.path.dirname(__file__)), sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
