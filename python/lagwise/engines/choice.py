"""Settles the terms, and picks the sampler and the serial dependence that suit a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lagwise.base.notes import Note, Wording
from lagwise.engines import general
from lagwise.engines.backgrounds import with_background
from lagwise.engines.draws import Draws
from lagwise.engines.exact_fits import EXACT, is_exact, order_without_noise, require_noise_in_logs
from lagwise.engines.far_lags import add_far_knots
from lagwise.engines.gaussian import sample_gaussian
from lagwise.engines.gibbs import sample_gibbs
from lagwise.engines.identification import (
    identification_notes,
    require_one_dispersion,
    require_unabsorbed,
)
from lagwise.engines.lag_knots import choose_lag_knots
from lagwise.engines.problem import Problem
from lagwise.engines.profile_likelihood import gaussian_log_likelihood
from lagwise.engines.regression import Regression
from lagwise.engines.strengths import add_strengths
from lagwise.engines.subgroups import many_subgroups, with_common_knots
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling
from lagwise.model.design import Design
from lagwise.model.feedback import short_panel_notes
from lagwise.model.plan import Plan
from lagwise.terms.background import Background

_GAUSSIAN_WARMUPS = {"nuts": 300, "gibbs": 300}
# A filled value's error reaches every row that has it as a lag, which AR(1) errors cannot mimic.
_ORDER_AFTER_FILLING = 6
_NO_BACKGROUND = Wording(
    "no_background",
    "sampler={sampler!r} fits no background, so any trend or season must be in the formula.",
)


def warmups(model: Specification) -> dict[str, int]:
    """The model's samplers, the default first, each with its usual warm-up."""
    return _GAUSSIAN_WARMUPS if model.has_exact_sampler else general.WARMUPS


def sample(
    design: Design,
    model: Specification,
    sampling: Sampling,
    has_feedback: bool = False,
    fineness: float = 1,
) -> tuple[Draws, Design, Plan]:
    """The draws, the design with its terms settled, and the other choices that were made.
    `fineness` multiplies the number of the background's knots."""
    family = model.distribution
    plan, notes = _plan(design, model, sampling.sampler, has_feedback)
    log_likelihood: Callable[..., float] = partial(general.maximum_log_likelihood, family=family)
    if model.has_exact_sampler:
        log_likelihood = gaussian_log_likelihood
    own = [term for term in design.terms if not isinstance(term, Background)]
    settled = tuple(term.settled(design.windows_of(term)) for term in own)
    design = replace(design, terms=settled, windows=design.windows[: len(own)])

    def choose_knots(design: Design) -> tuple[Design, list[Note]]:
        design, chosen = choose_lag_knots(design, partial(log_likelihood, order=plan.order))
        design, added = add_far_knots(design, family)
        return design, chosen + added

    design = add_strengths(design, family)
    many = many_subgroups(design) if sampling.sampler == "nuts" else {}
    design, chosen = with_common_knots(design, many, choose_knots)
    problem, notes = Problem.of(design, many), chosen + notes
    require_unabsorbed(problem)
    require_one_dispersion(problem, family)
    if model.has_exact_sampler and is_exact(problem):
        plan = Plan(order_without_noise(problem, model.ar), has_feedback)
        notes.append(EXACT())
    if plan.has_background:
        problem = with_background(problem, model, plan.order, fineness)
    if model.has_exact_sampler:
        sampler = sample_gibbs if sampling.sampler == "gibbs" else sample_gaussian
        draws = sampler(problem, plan.order, sampling)
    else:
        if any("sigma_squared" in getattr(term, "options", ()) for term in design.terms):
            raise ValueError("sigma_squared= needs family='gaussian', without scale= or weights=")
        if not (family.is_additive or family.is_discrete):
            require_noise_in_logs(problem)
        regression = Regression.of(problem, family, plan.order)
        draws = general.sample_general(problem, regression, sampling)
    draws.notes[:0] = *problem.covariates.notes(), *identification_notes(problem), *notes
    draws.notes += short_panel_notes(design) if has_feedback else ()
    return draws, problem.design, plan


def _plan(
    design: Design, model: Specification, sampler: str, has_feedback: bool
) -> tuple[Plan, list[Note]]:
    """Fills in the defaults for the treatment of time."""
    is_serial = model.ar is None and design.is_time_series and design.strata is None
    is_serial &= not has_feedback  # a lagged outcome already carries the dependence
    is_serial &= not design.repeats_times  # the background and the robust step take its place
    if model.ar and design.repeats_times:
        raise ValueError("ar= needs one outcome for each time and group, and these rows have more")
    order = int(model.ar or (is_serial and model.distribution.is_additive))
    if is_serial and model.has_exact_sampler and design.rows.filled:
        order = _ORDER_AFTER_FILLING
    has_background = bool(design.is_time_series and model.wants_background)
    is_guarded = bool(design.is_time_series and model.ar != 0)
    is_robust = is_guarded if model.robust is None else bool(model.robust)
    if model.background and not design.is_time_series:
        raise ValueError(
            "a fit of exposure histories has no background, unless time= places its rows"
        )
    if has_background and sampler != "nuts":
        if model.background:
            raise ValueError(f"sampler={sampler!r} cannot fit a background")
        return Plan(order, has_feedback, False, is_robust), [_NO_BACKGROUND(sampler=sampler)]
    return Plan(order, has_feedback, has_background, is_robust), []
