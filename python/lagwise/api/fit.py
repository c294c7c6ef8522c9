"""The result of every fitting call."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import xarray as xr

from lagwise.api.drawing import Drawing
from lagwise.base.errors import ConvergenceWarning
from lagwise.base.notes import worded
from lagwise.checks.chains import convergence_problems
from lagwise.checks.verdict import Diagnostics
from lagwise.pooling.sharing import shared
from lagwise.report.notebook import as_html
from lagwise.report.sensitivity import sensitivity
from lagwise.report.text import describe
from lagwise.results import (
    attribution,
    contrast,
    curves,
    estimates,
    forecast,
    prediction,
    questions,
    residuals,
    surfaces,
    totals,
    varying_totals,
)
from lagwise.results.amounts import Per
from lagwise.results.arviz import to_arviz
from lagwise.results.given import taking_given
from lagwise.results.posterior import Posterior
from lagwise.storage.netcdf import save
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def method(
    function: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate["Fit", Arguments], Result]:
    """A function of a posterior, as a method of its facade."""

    @wraps(function)
    def ask(fit: "Fit", /, *args: Arguments.args, **options: Arguments.kwargs) -> Result:
        return function(fit.data, *args, **options)

    return ask


def _part(path: str, meaning: str) -> Any:
    return property(attrgetter(f"data.{path}"), doc=meaning)


class Fit:
    """A fitted model: its posterior draws, and methods that summarise, check and plot them.

    A *curve* is a lag-response curve: the effect of one unit of exposure at each lag. Its *total*
    is the overall cumulative effect. A *surface* is the exposure-lag-response function of a
    distributed lag non-linear model (DLNM). A *lead* is a negative lag. The *background* is the
    trend, seasonality and shared time effects that `fit` adds to a time series.
    """

    def __init__(self, data: Posterior) -> None:
        self.data = data

    posterior = _part(
        "adjusted", "The draws, in the data's units, widened if `robust=` found a need."
    )
    smoothness = _part("smoothness", "Draws of the terms' hyperparameters, free of units.")
    sample_stats = _part("sample_stats", "What the sampler reported at each draw.")
    warmup_posterior = _part("warmup_posterior", "The discarded draws, with `keep_warmup=True`.")
    sampling = _part("sampling", "The sampler's settings, with the seed.")
    family = _part("family.name", "The name of the outcome's distribution.")
    rows = _part("rows", "How many rows were used, and why the others were not.")
    terms = _part("lag_terms", "The distributed lag terms: the curves and surfaces.")
    convergence = _part("convergence", "Each parameter's effective sample sizes and R-hat.")
    version = _part("version", "The version of lagwise that made the fit.")
    convergence_problems = property(method(convergence_problems))

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a reader of the results should know about the data."""
        return worded(self.data.notes)

    @property
    def frequencies(self) -> xr.DataArray | None:
        """For `fit_zip`: how often each count occurs."""
        return getattr(self.data, "frequencies", None)

    term = method(Posterior.term)
    curve = method(taking_given(curves.curve))
    curve_draws = method(taking_given(curves.curve_draws))
    cumulative = method(taking_given(curves.cumulative))
    response = method(taking_given(surfaces.response))
    minimum = method(taking_given(surfaces.minimum))
    attributable = method(taking_given(attribution.attributable))
    total = method(taking_given(totals.total))
    windows = method(taking_given(questions.windows))
    peak_lag = method(taking_given(questions.peak_lag))
    duration = method(taking_given(questions.duration))
    displacement = method(taking_given(questions.displacement))
    difference = method(taking_given(questions.difference))
    totals = method(varying_totals.totals)
    effective_dimension = method(estimates.effective_dimension)
    effect = method(estimates.effect)
    summary = method(estimates.summary)
    predict = method(prediction.predict)
    contrast = method(contrast.contrast)
    fitted = method(residuals.fitted)
    residuals = method(residuals.residuals)
    forecast = method(forecast.forecast)
    sensitivity = method(sensitivity)
    to_arviz = method(to_arviz)
    __repr__ = method(describe)
    _repr_html_ = method(as_html)

    def thin(self, every: int = 1, *, drop: int = 0) -> Self:
        """A fit that drops the first `drop` draws of each chain, then keeps one in `every`."""
        return type(self)(self.data.thin(every, drop))

    def diagnostics(self) -> Diagnostics:
        """Whether the fit can be trusted, and if not, what to do."""
        return Diagnostics(self.data)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `lagwise.load` and ArviZ open."""
        save(self.data, path)

    def share(self, path: str | os.PathLike[str], units: Mapping[str, str] | None = None) -> None:
        """Write what `lagwise.pool` needs of this site, and none of its rows.

        `units` states those of the exposures, and of the `"outcome"`, as in `{"tmean": "°C"}`.
        Pooling refuses files that state different ones.
        """
        save(shared(self.data, units), path)

    # Matplotlib is slow to import, so each of these imports it when it is called.

    def plot(
        self,
        term: str | None = None,
        per: Per = 1,
        level: float = 0.95,
        ratio: bool = False,
        *,
        at: Any = None,
        reference: surfaces.Exposure = None,
        given: Any = None,
        **drawing: Unpack[Drawing],
    ) -> "Figure":
        """Each linear term's curve and cumulative effect, with intervals. A non-linear term gets
        its response, its curves at the exposures `at`, and a heat map. A term without lags is drawn
        if it is named, or the fit has no other kind. Without terms, histograms.

        The panels are `"curve"` and `"cumulative"`, or `"response"`, `"curve"` and `"surface"`.
        More than three terms make a grid of their first panels.
        """
        from lagwise.plots.curves import plot_curves
        from lagwise.plots.effects import plot_effects

        others = self.data.other_terms
        if not (self.terms or others) and term is None:
            return self.plot_posterior(level=level, **drawing)
        if term is not None:
            named = estimates.named_term(self.data, term)
            others = () if isinstance(named, LagTerm) else (named,)
        if others and (term or not self.terms):
            return plot_effects(self.data, others, level, ratio, at, reference).figure(**drawing)
        draw = taking_given(plot_curves)
        return draw(self.data, term, per, level, ratio, at, reference, given=given).figure(
            **drawing
        )

    def plot_totals(
        self,
        term: str | None = None,
        per: Per = 1,
        level: float = 0.95,
        ratio: bool = False,
        *,
        given: Any = None,
        at: Any = None,
        reference: surfaces.Exposure = None,
        **drawing: Unpack[Drawing],
    ) -> "Figure":
        """For each curve that varies: the total against its modifier, or the levels' totals in
        order, beside the curves at the values or levels in `given`. By default those are the 10th,
        50th and 90th percentiles, or the lowest and the highest level. The panels are `"totals"`
        and `"curve"`."""
        from lagwise.plots.variations import plot_totals

        return plot_totals(self.data, term, per, level, ratio, given, at, reference).figure(
            **drawing
        )

    def plot_smoothness(
        self, term: str | None = None, level: float = 0.95, **drawing: Unpack[Drawing]
    ) -> "Figure":
        """The curve, above the standard deviation of its prior's innovations at each lag, which is
        low where the curve is held smooth: the panels `"curve"` and `"smoothness"`."""
        from lagwise.plots.smoothness import plot_smoothness

        return plot_smoothness(self.data, term, level).figure(**drawing)

    def plot_trace(
        self,
        parameters: str | Sequence[str] | None = None,
        warmup: bool = True,
        **drawing: Unpack[Drawing],
    ) -> "Figure":
        """Each chain's draws in order, after the burn-in if `keep_warmup=True` was given."""
        from lagwise.plots.chains import plot_trace

        return plot_trace(self.data, parameters, warmup).figure(**drawing)

    def plot_autocorrelation(
        self,
        parameters: str | Sequence[str] | None = None,
        max_lag: int = 50,
        **drawing: Unpack[Drawing],
    ) -> "Figure":
        """Each chain's autocorrelation."""
        from lagwise.plots.chains import plot_autocorrelation

        return plot_autocorrelation(self.data, parameters, max_lag).figure(**drawing)

    def plot_ranks(
        self, parameters: str | Sequence[str] | None = None, **drawing: Unpack[Drawing]
    ) -> "Figure":
        """Each chain's ranks among all draws, which are uniform when the chains agree."""
        from lagwise.plots.chains import plot_ranks

        return plot_ranks(self.data, parameters).figure(**drawing)

    def plot_posterior(
        self,
        parameters: str | Sequence[str] | None = None,
        level: float = 0.95,
        **drawing: Unpack[Drawing],
    ) -> "Figure":
        """Histograms, with means and equal-tailed intervals."""
        from lagwise.plots.chains import plot_posterior

        return plot_posterior(self.data, parameters, level).figure(**drawing)

    def plot_counts(self, level: float = 0.95, **drawing: Unpack[Drawing]) -> "Figure":
        """How often each count was observed, against how often the model predicts it."""
        from lagwise.plots.counts import plot_counts

        return plot_counts(self.data, level).figure(**drawing)

    def plot_fitted(
        self,
        level: float = 0.95,
        *,
        groups: Any = None,
        given_past: bool = False,
        **drawing: Unpack[Drawing],
    ) -> "Figure":
        """The outcome and its fitted values over time, for up to six groups or those in `groups`.
        Rows that are not a time series are drawn against their fitted values."""
        from lagwise.plots.residuals import plot_fitted

        return plot_fitted(self.data, level, groups, given_past).figure(**drawing)

    def plot_residuals(self, **drawing: Unpack[Drawing]) -> "Figure":
        """Quantile residuals against the fitted values, normal quantiles and time, and their
        autocorrelation: the panels `"fitted"`, `"quantiles"`, `"time"` and `"autocorrelation"`."""
        from lagwise.plots.residuals import plot_residuals

        return plot_residuals(self.data).figure(**drawing)

    def plot_sensitivity(
        self,
        term: str | None = None,
        per: Per = 1,
        level: float = 0.95,
        ratio: bool = False,
        **options: Any,
    ) -> "Figure":
        """The table of `sensitivity`, whose arguments it takes."""
        from lagwise.plots.sensitivity import plot_sensitivity

        drawing = {name: options.pop(name) for name in Drawing.__annotations__ if name in options}
        table = self.sensitivity(term, per, level, ratio, **options)
        return plot_sensitivity(self.data, table, level, ratio).figure(**drawing)

    def report(
        self,
        path: str | os.PathLike[str],
        per: Per = 1,
        level: float = 0.95,
        ratio: bool | None = None,
        *,
        at: Any = None,
        reference: surfaces.Exposure = None,
        given: Any = None,
        sensitivity: bool = False,
    ) -> None:
        """Write one HTML page. Effects are ratios by default for counts and logged outcomes.
        `sensitivity` adds that table and its plot, at the cost of up to seven refits."""
        from lagwise.report.page import write_report

        write_report(self.data, path, per, level, ratio, at, reference, sensitivity, given=given)


def warn_unless_converged(data: Posterior) -> None:
    if data.sampling.check and (problems := convergence_problems(data)):
        package, frame, depth = os.path.dirname(os.path.dirname(__file__)), sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(package):
            frame, depth = frame.f_back, depth + 1
        message = " ".join(["The fit did not converge.", *problems])
        warnings.warn(message, ConvergenceWarning, stacklevel=depth)
