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
