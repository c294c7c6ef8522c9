"""Picks the sampler and the order of the autoregression that suit a model."""

from collections.abc import Callable
from functools import partial

from lagwise.engines import general
from lagwise.engines.draws import Draws
from lagwise.engines.exact_fits import EXACT_REMARK, is_exact, order_without_noise
from lagwise.engines.far_lags import add_far_knots
from lagwise.engines.gaussian import sample_gaussian
from lagwise.engines.gibbs import sample_gibbs
from lagwise.engines.lag_knots import choose_lag_knots
from lagwise.engines.problem import Problem
from lagwise.engines.profile_likelihood import gaussian_log_likelihood
from lagwise.engines.regression import Regression
from lagwise.engines.serial import is_autocorrelated
from lagwise.families import FAMILIES
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling
from lagwise.model.design import Design
from lagwise.terms.shapes import with_exposure_bases

_GAUSSIAN_WARMUPS = {"nuts": 300, "gibbs": 300}
# A filled value's error reaches every row that has it as a lag, which AR(1) errors cannot mimic.
_ORDER_AFTER_FILLING = 6
_SERIAL_REMARK = (
    "The counts are autocorrelated beyond what the model's terms explain, so the fit has ar=1, "
    "which allows for that in the intervals. ar=0 turns it off."
)


def _is_plain_gaussian(specification: Specification) -> bool:
    return specification.family == "gaussian" and not (specification.scale or specification.weights)


def warmups(specification: Specification) -> dict[str, int]:
    """The model's samplers, the default first, each with its usual warm-up."""
    return _GAUSSIAN_WARMUPS if _is_plain_gaussian(specification) else general.WARMUPS


def sample(
    design: Design, specification: Specification, sampling: Sampling, has_feedback: bool = False
) -> tuple[Draws, Design, int]:
    """The draws, the design with any knots that were chosen, and the order that was used."""
    family, is_plain = specification.family, _is_plain_gaussian(specification)
    is_serial = specification.ar is None and design.is_time_series and design.strata is None
    is_serial &= not has_feedback  # a lagged outcome already carries the dependence
    order = specification.ar or int(is_serial and not FAMILIES[family].counts)
    if is_serial and is_plain and design.rows.filled:
        order = _ORDER_AFTER_FILLING
    log_likelihood: Callable[..., float] = gaussian_log_likelihood
    if not is_plain:
        if any("sigma_squared" in term.options for term in design.terms):
            raise ValueError("sigma_squared= needs family='gaussian', without scale= or weights=")
        log_likelihood = partial(general.maximum_log_likelihood, family=family)
    design = with_exposure_bases(design)
    design, remarks = choose_lag_knots(design, partial(log_likelihood, order=order))
    design, added = add_far_knots(design, FAMILIES[family].counts)
    remarks += added
    problem = Problem.of(design)
    if is_plain:
        if is_exact(problem):
            order = order_without_noise(problem, specification.ar)
            remarks.append(EXACT_REMARK)
        sampler = sample_gibbs if sampling.sampler == "gibbs" else sample_gaussian
        draws = sampler(problem, int(order), sampling)
    else:
        regression = Regression.of(problem, family, int(order))
        if is_serial and not order and is_autocorrelated(regression):
            regression = regression.with_order(order := 1)
            remarks.append(_SERIAL_REMARK)
        draws = general.sample_general(problem, regression, sampling)
    draws.remarks[:0] = problem.remarks() + remarks
    return draws, design, int(order)
