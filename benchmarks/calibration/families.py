"""Every likelihood of the general engine, on short series, with data drawn without the core.

The covariates' priors are narrower than the defaults, so that the counts have a chosen mean.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.special import expit, logit, softmax

from calibration import Case
from calibration.default_prior import draw_default
from calibration.gaussian import LAGS, PRIOR, ROWS
from lagwise.base.native import core
from lagwise.engines.observations import Observations, predecessors
from lagwise.engines.regression import PredictorData, Regression
from lagwise.families import FAMILIES
from lagwise.terms.columns import Columns, LagColumns
from workloads import autoregression

UNIT, COVARIATE_SD = 0.15, 0.4
STRATUM_ROWS, GAP = 4, 35
# A rule that looks at the data alone leaves the ranks uniform.
LARGEST_OUTCOME = 1e4


@dataclass(frozen=True)
class Model:
    family: str
    mean: float = 3.0
    trials: int = 1
    order: int = 0
    side_covariate: bool = False
    stratified: bool = False
    jointly: bool = False
    dispersion_shape: float = 1  # of the gamma prior of 1 / sqrt(shape); the core's is 1

    @property
    def is_continuous(self):
        return self.family in ("gaussian", "student")

    @property
    def is_inflated(self):
        return self.family in ("zip", "zinb")

    def draw_scalars(self, rng):
        """In the core's order and coordinates."""
        if self.is_continuous:
            tails = [np.log(rng.gamma(2, 10))] * (self.family == "student")
            return np.array([*tails, *logit(rng.random(self.order))])
        is_overdispersed, scalars = self.family in ("negbin", "zinb"), []
        if is_overdispersed or self.order:
            scalars.append(np.log(rng.gamma(self.dispersion_shape)))
        if self.order:
            scalars += [logit(rng.beta(3, 1)), *logit(rng.random(int(is_overdispersed)))]
        return np.array(scalars)

    def draw_continuous(self, rng, eta, side, scalars, continues):
        nu = 1 + np.exp(scalars[0]) if self.family == "student" else None
        errors = rng.standard_t(nu, ROWS) if nu else rng.normal(size=ROWS)
        ar = np.tanh(scalars[-1] / 2) if self.order else 0
        for row in np.flatnonzero(continues):
            errors[row] = ar * errors[row - 1] + np.sqrt(1 - ar**2) * errors[row]
        return eta + np.exp(side) * errors

    def draw_strata(self, rng, eta, scalars):
        shares = softmax(eta.reshape(-1, STRATUM_ROWS), axis=1)
        if self.family == "negbin":
            concentrations = np.exp(-2 * scalars[0]) * STRATUM_ROWS * shares
            shares = np.array([rng.dirichlet(row) for row in concentrations])
        totals = 1 + rng.poisson(self.mean * STRATUM_ROWS, len(shares))
        return rng.multinomial(1 if self.family == "binomial" else totals, shares).ravel()

    def draw_counts(self, rng, eta, side, scalars, continues):
        shape = np.exp(-2 * scalars[0]) if len(scalars) else None
        ar = 0.98 * expit(scalars[1]) if self.order else 0
        share = expit(scalars[2]) if len(scalars) > 2 else 1
        counts, level = np.zeros(ROWS), 1.0
        for row, rate in enumerate(np.exp(eta.clip(-30, 30))):
            level = level if continues[row] else 1.0
            mean = rate * level
            if self.family == "binomial":
                chance = mean / (1 + mean)
                if shape:
                    chance = rng.beta(shape * (1 + mean), shape * (1 + 1 / mean))
                counts[row] = rng.binomial(self.trials, chance)
                seen = counts[row] / (1 + rate)
                expected = (self.trials - counts[row]) * rate / (1 + rate)
            else:
                mean *= rng.gamma(shape) / shape if shape else 1
                is_structural = self.is_inflated and rng.random() < expit(side[row])
                counts[row] = seen = 0 if is_structural else rng.poisson(min(mean, 1e15))
                is_doubtful = self.is_inflated and seen == 0
                expected = rate * (expit(-side[row] - rate) if is_doubtful else 1)
            if self.order:
                level += share * (seen - level * expected) / (shape + expected)
                level = 1 - ar + ar * level
        return counts

    def replicate(self, rng, sample):
        starts = np.arange(ROWS)
        series = autoregression(rng, ROWS + LAGS - 1, 0.5)
        lagged, basis = sliding_window_view(series, LAGS)[:, ::-1], UNIT * PRIOR.basis
        continues = ~np.isin(starts, [0, GAP])
        columns = np.column_stack([np.ones(ROWS), rng.normal(size=ROWS)])
        covariates = columns[:, int(self.stratified) :]
        intercept = (
            logit(self.mean / self.trials) if self.family == "binomial" else np.log(self.mean)
        )
        centres = np.array([intercept, 0])[int(self.stratified) :]
        side_columns = columns[:, : (self.is_continuous or self.is_inflated) + self.side_covariate]
        is_constant = self.is_inflated and not self.side_covariate

        while True:
            hyperparameters, coefficients = draw_default(rng, LAGS)
            truth = {
                "hyperparameters": hyperparameters,
                "coefficients": coefficients,
                "covariates": rng.normal(centres, COVARIATE_SD),
                "side": rng.logistic(size=1)
                if is_constant
                else rng.normal(0, COVARIATE_SD, side_columns.shape[1]),
                "scalars": self.draw_scalars(rng),
            }
            eta = lagged @ basis @ coefficients + covariates @ truth["covariates"]
            if self.stratified:
                outcome = self.draw_strata(rng, eta, truth["scalars"])
            else:
                draw = self.draw_continuous if self.is_continuous else self.draw_counts
                outcome = draw(rng, eta, side_columns @ truth["side"], truth["scalars"], continues)
            if 0 < np.abs(outcome).max() < LARGEST_OUTCOME:
                break

        def predictor(matrix, lags, means, precision):
            columns = Columns(sparse.csr_array(matrix), 0, lags)
            return PredictorData(columns, np.zeros(ROWS), means, np.full(len(means), precision))

        def quantities(fields):
            curve = fields["coefficients"] @ basis.T
            eta = curve @ lagged.T + fields["covariates"] @ covariates.T
            return {
                **{name: fields[name] for name in truth if name != "coefficients"},
                "curve": curve,
                "total": curve.sum(axis=-1),
                # Without a quantity that involves the data, the prior itself would pass.
                "agreement": eta @ (outcome - outcome.mean()),
            }

        observations = Observations(
            self.family,
            outcome.astype(float),
            np.full(ROWS, float(self.trials)),
            (starts // STRATUM_ROWS)[: ROWS * self.stratified],
            predecessors(continues),
            self.order,
            is_constant,
        )
        precision = COVARIATE_SD**-2
        mean = predictor(covariates, [LagColumns(series, starts, basis[::-1])], centres, precision)
        side = predictor(side_columns, [], 0 * truth["side"], 0.0 if is_constant else precision)
        regression = Regression(FAMILIES[self.family], observations, mean, side, None, UNIT)
        draws = sample(core.sample_general, regression, [dict(PRIOR.core)], self.jointly)
        return quantities(truth), quantities(draws)


COUNTS = {family: Model(family) for family in ("poisson", "negbin", "zip", "zinb")}
COUNTS["binomial"] = Model("binomial", trials=10)
MODELS = {
    **COUNTS,
    **{f"{name}, sparse": replace(model, mean=0.2) for name, model in COUNTS.items()},
    **{f"{name}, ar=1": replace(model, order=1) for name, model in COUNTS.items()},
    "binomial, 0 or 1": Model("binomial", mean=0.2),
    "zip, zero=": Model("zip", side_covariate=True),
    "poisson, joint NUTS": Model("poisson", jointly=True),
    **{f"{name}, strata": replace(COUNTS[name], stratified=True) for name in ("poisson", "negbin")},
    "binomial, strata": Model("binomial", mean=0.2, stratified=True),
    "student": Model("student"),
    "gaussian, scale=": Model("gaussian", side_covariate=True),
    "student, scale=, ar=1": Model("student", side_covariate=True, order=1),
}
CASES = {
    f"General: {name}": Case(model.replicate, warmup=200, thinning=6)
    for name, model in MODELS.items()
}
# Beside this prior, the core's density lacks the Jacobian of the dispersion's logarithm.
CASES["General: negbin, sparse, planted missing Jacobian"] = Case(
    Model("negbin", mean=0.2, dispersion_shape=2).replicate, True, warmup=200, thinning=6
)
