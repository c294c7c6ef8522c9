"""Leave-one-out predictions by Pareto-smoothed importance sampling (cpp/mcmc/leave_one_out.hpp).

This matches arviz-stats, which takes one row at a time in Python.
"""

import math

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.native import core

FEWEST_DRAWS = 25


def reliable_shape(draws: int) -> float:
    """A row whose Pareto k is above this has an unreliable estimate."""
    return min(1 - 1 / math.log10(draws), 0.7)


def leave_one_out(log_likelihood: Floats) -> Floats:
    """From (rows, draws) to three numbers for each row: its log predictive density when left out,
    the same when not, and the Pareto k of its importance weights."""
    return np.asarray(core.leave_one_out(log_likelihood))
