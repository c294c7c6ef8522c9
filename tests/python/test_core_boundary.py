"""The core checks its own arguments: nonsense raises, and never crashes the interpreter."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from lagwise.base.native import core
from lagwise.mcmc.sampling import Run
from lagwise.priors import build_prior
from lagwise.terms.columns import Columns, LagColumns

ROWS = 12
RNG = np.random.default_rng(0)
PRIOR = build_prior("adaptive", np.arange(3), {})
LAGS = LagColumns(RNG.normal(size=ROWS + 2), np.arange(ROWS), PRIOR.basis)
COLUMNS = Columns(sparse.csr_array(np.ones((ROWS, 1))), 1, [LAGS])
RUN = Run([[1], [2]], 5, 5, 2, lambda done: None)
ARGUMENTS = {
    "columns": COLUMNS,
    "outcome": RNG.normal(size=ROWS),
    "continues": np.ones(ROWS, dtype=np.int64),
    "order": 1,
    "priors": [dict(PRIOR.core)],
    "run": RUN,
}


def sample(**changes):
    return core.sample_gaussian(**{**ARGUMENTS, **changes})


def with_lags(**changes):
    return {"columns": replace(COLUMNS, lags=[replace(LAGS, **changes)])}


def with_covariates(**changes):
    names = ("shape", "format", "indptr", "indices", "data")
    parts = {name: getattr(COLUMNS.covariates, name) for name in names}
    return {"columns": replace(COLUMNS, covariates=SimpleNamespace(**{**parts, **changes}))}


def test_the_unchanged_arguments_are_valid():
    for changes in ({}, with_lags(), with_covariates()):
        assert np.isfinite(sample(**changes)["coefficients"]).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"outcome": np.zeros(ROWS - 1)}, "one outcome"),
        ({"continues": np.ones(3, dtype=np.int64)}, "continues"),
        ({"order": -1}, "order"),
        ({"order": 10**9}, "order"),
        ({"priors": []}, "one variance for each"),
        ({"priors": [dict(PRIOR.core)] * 2}, "one variance for each"),
        ({"priors": [{"kind": "unheard of"}]}, "unknown kind"),
        ({"columns": replace(COLUMNS, banded_size=2)}, "banded_size"),
        ({"columns": replace(COLUMNS, banded_size=-1)}, "banded_size"),
        (with_lags(starts=np.arange(ROWS) + 1), "outside its series"),
        (with_lags(starts=np.arange(ROWS) - 1), "outside its series"),
        (with_lags(starts=np.full(ROWS, 2**63 - 1)), "outside its series"),
        (with_lags(starts=np.arange(3)), "one window"),
        (with_lags(series=np.zeros(0)), "outside its series"),
        (with_lags(basis=np.zeros((0, 3))), "empty"),
        (with_covariates(format="csc"), "sparse row"),
        (with_covariates(shape=(-1, 1)), "sparse row"),
        (with_covariates(indptr=np.arange(ROWS + 1)[::-1]), "sparse row"),
        (with_covariates(indptr=2 * np.arange(ROWS + 1)), "sparse row"),
        (with_covariates(data=np.ones(2)), "sparse row"),
        (with_covariates(indices=np.full(ROWS, 1)), "in range"),
        (with_covariates(indices=np.full(ROWS, -1)), "in range"),
        ({"run": replace(RUN, seeds=[])}, "out of range"),
        ({"run": replace(RUN, threads=0)}, "out of range"),
        ({"run": replace(RUN, warmup=-1)}, "out of range"),
        ({"run": replace(RUN, draws=0)}, "out of range"),
        ({"run": replace(RUN, draws=2**62)}, "out of range"),
    ],
)
def test_inconsistent_arguments_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        sample(**changes)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_numbers_that_are_not_finite_stop_the_chain(value):
    for changes in ({"outcome": np.full(ROWS, value)}, with_lags(series=LAGS.series * value)):
        with pytest.raises(RuntimeError, match=r"chain \d, iteration 0"):
            sample(**changes)


def test_an_error_in_the_progress_callback_stops_the_run():
    with pytest.raises(ZeroDivisionError):
        sample(run=replace(RUN, draws=2_000_000, on_progress=lambda done: 1 / 0))


NONSENSE = st.sampled_from(
    [
        *(None, "text", {}, [], [None], [[]], [{}], object(), 1j),
        *(-1, 0, 1, 3, 2**70, 0.5, np.nan),
        *(np.zeros(0), np.zeros((2, 2, 2)), np.zeros((3, 0)), np.zeros((3, 3))),
        *(np.zeros(ROWS), np.arange(ROWS)[::-1], np.full(ROWS, np.nan), np.full(ROWS, "a")),
    ]
)


def spoiled(names):
    return st.just({}) | st.dictionaries(st.sampled_from(sorted(names)), NONSENSE, max_size=1)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    spoiled(ARGUMENTS),
    spoiled(vars(COLUMNS)),
    spoiled(vars(LAGS)),
    spoiled(vars(RUN)),
    spoiled(PRIOR.core),
)
def test_any_nonsense_raises_or_samples(arguments, columns, lags, run, prior):
    changes = {
        "columns": replace(with_lags(**lags)["columns"], **columns),
        "run": replace(RUN, **run),
        "priors": [{**PRIOR.core, **prior}],
    }
    try:
        fields = sample(**{**changes, **arguments})
    except (ValueError, TypeError, AttributeError, KeyError, RuntimeError):
        return
    assert np.isfinite(fields["coefficients"]).all()


LEVELS = 4
STEPS = np.diff(np.eye(LEVELS), axis=0)
WALK = {
    "matrix": np.eye(LEVELS)[np.arange(ROWS) // 4],  # the last level has no rows
    "structure": STEPS.T @ STEPS,
    "constraints": np.ones((1, LEVELS)),
}
SPREAD = {"kind": "spread", "loadings": np.zeros((1, 0))}


def effects(priors=(SPREAD,), **changes):
    block = {name: sparse.csr_array(value) for name, value in {**WALK, **changes}.items()}
    return SimpleNamespace(blocks=[SimpleNamespace(**block)], priors=list(priors), curves=None)


def counts(columns=COLUMNS, offset=0.0):
    def predictor(own, shift):
        size = own.covariates.shape[1]
        return SimpleNamespace(
            columns=own,
            offset=np.zeros(ROWS) + shift,
            prior_means=np.zeros(size),
            prior_precisions=np.ones(size),
        )

    observations = SimpleNamespace(
        family="poisson",
        outcome=np.arange(ROWS) ** 2 // 3.0,
        trials=np.ones(ROWS),
        strata=np.zeros(0, dtype=np.int64),
        predecessors=np.arange(ROWS),
        order=0,
        constant_side=False,
    )
    return SimpleNamespace(
        observations=observations, mean=predictor(columns, offset), side=predictor(NO_COLUMNS, 0)
    )


NO_COLUMNS = Columns(sparse.csr_array((ROWS, 0)), 0, [])


@pytest.mark.parametrize("columns", [COLUMNS, NO_COLUMNS])
def test_both_samplers_record_effects_that_keep_their_constraints(columns):
    priors, run = ARGUMENTS["priors"] if columns.lags else [], replace(RUN, warmup=60)
    for fields in (
        sample(columns=columns, priors=priors, run=run, effects=effects()),
        core.sample_general(counts(columns), priors, False, run, effects=effects()),
    ):
        assert fields["effects"].shape == (2, 65, LEVELS)
        assert (fields["effects"].std(axis=1) > 1e-3).all()
        np.testing.assert_allclose(fields["effects"].sum(axis=2), 0, atol=1e-10)
        scales = np.exp(fields["effect_hyperparameters"])
        np.testing.assert_allclose(fields["effect_variances"], scales**2)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (effects(matrix=WALK["matrix"][1:]), "a row for each"),
        (effects(matrix=WALK["matrix"] * np.nan), "finite"),
        (effects(structure=np.eye(LEVELS + 1)), "a column for each"),
        (effects(constraints=np.ones((1, 2))), "a column for each"),
        (effects(constraints=np.eye(LEVELS)), "more effects than constraints"),
        (effects(constraints=np.ones((2, LEVELS))), "independent"),
        (effects(constraints=np.zeros((0, LEVELS))), "positive definite"),
        (effects(constraints=STEPS[:1]), "positive definite"),
        (effects(structure=-np.eye(LEVELS)), "positive definite"),
        (effects(structure=np.tril(WALK["structure"])), "symmetric"),
        (effects(priors=[SPREAD] * 2), "one variance for each block"),
        (SimpleNamespace(blocks=[], priors=[], curves=None), "at least one block"),
    ],
)
def test_inconsistent_effects_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        sample(effects=given)
    with pytest.raises(ValueError, match=cause):
        core.at_mode(counts(), 1.0, given)


def test_joint_nuts_refuses_effects():
    with pytest.raises(ValueError, match="joint NUTS"):
        core.sample_general(counts(), ARGUMENTS["priors"], True, RUN, effects=effects())


def test_lag_products_integrate_effects_out_as_they_do_covariates():
    variance, lags = 0.7, np.full(PRIOR.basis.shape[1], 0.1)
    # Steps with independent priors are the same walk.
    root = np.sqrt(variance) * np.linalg.pinv(STEPS)
    covariates = sparse.csr_array(np.column_stack([np.ones(ROWS), WALK["matrix"] @ root]))
    plain, steps = counts(replace(COLUMNS, covariates=covariates)), np.array([0.5, 1.0, -0.2])
    expected = core.lag_products(plain, np.r_[2.0, steps, lags])
    found = core.lag_products(counts(), np.r_[2.0, lags, root @ steps], effects(), [variance])
    np.testing.assert_allclose(found[:-1], expected[:-1], rtol=1e-7)

    # An offset may hold the effects instead, where they are at their mode.
    columns = WALK["matrix"] @ root
    rest = 2 + np.lib.stride_tricks.sliding_window_view(LAGS.series, 3) @ LAGS.basis @ lags
    for _ in range(50):
        rates = np.exp(rest + columns @ steps)
        scores = columns.T @ (plain.observations.outcome - rates) - steps
        steps = steps + np.linalg.solve(columns.T * rates @ columns + np.eye(len(steps)), scores)
    expected = core.lag_products(plain, np.r_[2.0, steps, lags])
    found = core.lag_products(
        counts(offset=columns @ steps), np.r_[2.0, lags], effects(), [variance]
    )
    np.testing.assert_allclose(found[:-1], expected[:-1], rtol=1e-7)
    with pytest.raises(ValueError, match="come together"):
        core.lag_products(counts(), np.r_[2.0, lags], effects())
