"""The C++ core. It reads plain objects by attribute, as cpp/bindings/convert.hpp describes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Fields: TypeAlias = dict[str, _Floats]  # each is (chain, warm-up and draws, size)
_Settings: TypeAlias = Sequence[Mapping[str, Any]]  # must be a list of dicts
_Pair: TypeAlias = Sequence[float]
_Seed: TypeAlias = Sequence[int] | NDArray[np.uint32]

@type_check_only
class Parameter(TypedDict):
    """`size` unconstrained numbers x. Users see shift + exp(scale x), or scale logistic(x), or the
    autoregression whose partial autocorrelations are tanh(scale x)."""

    name: str
    size: int
    transform: Literal["identity", "exp", "logistic", "autoregression"]
    scale: float
    shift: float

@type_check_only
class LikelihoodParameters(TypedDict):
    side: Parameter | None  # what the side predictor stands for where it is constant
    scalars: list[Parameter]

built_for: str

def instruction_sets() -> list[str]: ...
def likelihood_parameters(family: str, order: int, stratified: bool) -> LikelihoodParameters: ...
def leave_one_out(log_likelihoods: _Floats) -> _Floats: ...
def prior_parameters(priors: _Settings) -> list[Parameter]: ...
def project(columns: object, outcome: _Floats) -> tuple[NDArray[np.bool_], _Floats, _Floats]: ...
def profile_likelihood(
    columns: object, continues: ArrayLike, order: int
) -> Callable[[_Floats], float]: ...
def at_mode(
    regression: object, lag_precision: float, effects: object | None = None
) -> tuple[float, _Floats]: ...
def lag_products(
    regression: object,
    centre: _Floats,
    effects: object | None = None,
    effect_variances: _Floats | None = None,
) -> _Floats: ...
def describe_rows(
    observations: object,
    quantity: int,
    given_past: bool,
    mean: _Floats,
    side: _Floats,
    scalars: _Floats,
    history: _Floats,
    seed: _Seed,
) -> tuple[_Floats, _Floats]: ...
def site_deviations(
    information: _Floats, scores: _Floats, variances: _Floats, seed: _Seed
) -> _Floats: ...
def sample_gaussian(
    columns: object,
    outcome: _Floats,
    continues: ArrayLike,
    order: int,
    priors: _Settings,
    run: object,
    sigma_squared: _Pair | None = None,
    effects: object | None = None,
) -> _Fields: ...
def sample_general(
    regression: object,
    priors: _Settings,
    jointly: bool,
    run: object,
    moves: int | None = None,
    effects: object | None = None,
) -> _Fields: ...
def sample_gibbs(
    columns: object,
    continues: ArrayLike,
    order: int,
    terms: _Settings,
    sigma_squared: _Pair,
    run: object,
) -> _Fields: ...
def sample_pooling(
    products: _Floats,
    predictors: _Floats,
    informations: _Floats,
    couplings: _Floats,
    priors: _Settings,
    spread_priors: _Settings,
    run: object,
    units: list[int] = ...,
) -> _Fields: ...
def sample_zip(
    sampler: str,
    size: int,
    zeros: int,
    total: float,
    theta_prior: _Pair,
    lambda_prior: _Pair,
    initial: Sequence[_Pair],
    variances: _Pair | None,
    run: object,
) -> _Fields: ...
