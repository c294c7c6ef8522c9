"""Runs a simulation's replicates on all the cores that the process may use."""

import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TypeVar

from loky import ProcessPoolExecutor

import lagwise as lw

Case = TypeVar("Case")
Result = TypeVar("Result")


def in_parallel(attempt: Callable[[Case], Result], cases: Iterable[Case]) -> list[Result]:
    return list(_workers().map(partial(_quietly, attempt), cases))


@cache
def _workers() -> ProcessPoolExecutor:
    return ProcessPoolExecutor()


def _quietly(attempt: Callable[[Case], Result], case: Case) -> Result:
    """The tables count the fits that did not converge."""
    with warnings.catch_warnings(action="ignore", category=lw.ConvergenceWarning):
        return attempt(case)
