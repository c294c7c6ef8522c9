"""Cox's model on untied events, and matched sets with two cases, drawn without the core."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.special import softmax

from calibration import Case
from calibration.default_prior import draw_default
from calibration.families import COVARIATE_SD, UNIT
from calibration.gaussian import LAGS, PRIOR
from lagwise.base.native import core
from lagwise.engines.observations import Observations
from lagwise.engines.regression import PredictorData, Regression
from lagwise.families import FAMILIES
from lagwise.terms.columns import Columns, LagColumns
from workloads import autoregression

PEOPLE, STEPS, MATCHED = 40, 24, 5
PAIRS = np.array([*combinations(range(MATCHED), 2)])


def follow(rng, eta):
    """People enter late and are censored. At each step the first of their waiting times ends."""
    entry = rng.integers(0, STEPS // 2, PEOPLE) * (rng.random(PEOPLE) < 0.5)
    exit_ = entry + rng.integers(STEPS // 2, 2 * STEPS, PEOPLE)
    sets, outcome = np.full(eta.shape, -1), np.zeros(eta.shape)
    for step in range(STEPS):
        if (at_risk := np.flatnonzero((entry <= step) & (step <= exit_))).size < 2:
            continue
        waits = np.log(rng.exponential(size=len(at_risk))) - eta[at_risk, step]
        case = at_risk[waits.argmin()]
        sets[at_risk, step], outcome[case, step], exit_[case] = step, 1, step
    return sets, outcome


def match(rng, eta):
    """Two of the same five people are the cases at each step."""
    sets, outcome = np.full(eta.shape, -1), np.zeros(eta.shape)
    for step in range(STEPS):
        pair = rng.choice(PAIRS, p=softmax(eta[PAIRS, step].sum(axis=1)))
        sets[:MATCHED, step], outcome[pair, step] = step, 1
    return sets, outcome


@dataclass(frozen=True)
class Model:
    family: str
    draw: object

    def replicate(self, rng, sample):
        length = STEPS + LAGS - 1
        series, basis = autoregression(rng, PEOPLE * length, 0.5), UNIT * PRIOR.basis
        starts = np.add.outer(length * np.arange(PEOPLE), np.arange(STEPS))
        lagged, z = sliding_window_view(series, LAGS)[starts, ::-1], rng.normal(size=starts.shape)
        hyperparameters, coefficients = draw_default(rng, LAGS)
        truth = {
            "hyperparameters": hyperparameters,
            "coefficients": coefficients,
            "covariates": rng.normal(0, COVARIATE_SD, 1),
        }
        sets, outcome = self.draw(rng, lagged @ basis @ coefficients + z * truth["covariates"])
        used = sets >= 0
        strata, outcome = np.unique(sets[used], return_inverse=True)[1], outcome[used]
        residuals = outcome - (np.bincount(strata, outcome) / np.bincount(strata))[strata]

        def quantities(fields):
            curve = fields["coefficients"] @ basis.T
            eta = curve @ lagged[used].T + fields["covariates"] * z[used]
            own = {name: fields[name] for name in ("hyperparameters", "covariates")}
            return own | {"curve": curve, "total": curve.sum(axis=-1), "agreement": eta @ residuals}

        def predictor(matrix, lags):
            means = np.zeros(matrix.shape[1])
            columns = Columns(sparse.csr_array(matrix), 0, lags)
            return PredictorData(columns, 0 * outcome, means, means + COVARIATE_SD**-2)

        observations = Observations(self.family, outcome, 1 + 0 * outcome, strata, 0 * strata)
        mean = predictor(z[used, None], [LagColumns(series, starts[used], basis[::-1])])
        side = predictor(np.zeros((len(outcome), 0)), [])
        regression = Regression(FAMILIES[self.family], observations, mean, side, None, UNIT)
        draws = sample(core.sample_general, regression, [dict(PRIOR.core)], False)
        return quantities(truth), quantities(draws)


def _case(family, draw, planted_error=False):
    return Case(Model(family, draw).replicate, planted_error, warmup=200, thinning=6)


CASES = {
    "Risk sets: cox, untied": _case("cox", follow),
    "Risk sets: binomial, two cases": _case("binomial", match),
    "Risk sets: two cases, planted Breslow's rule": _case("poisson", match, True),
}
