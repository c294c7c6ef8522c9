"""Whether a count series needs ar=1."""

import numpy as np

from lagwise.base.notes import Wording
from lagwise.engines.regression import Regression

_STANDARD_ERRORS = 2.0  # which 2% of independent series pass
_DECAY = 0.7  # of the autocorrelations that the test has most power against
_FEWEST_EVENTS = 20  # with fewer, the lag terms can fit each one and the test misfires
_LAGS = 40
_LARGEST_AUTOCORRELATION = 0.1
_LARGEST_INFLATION = 1.25
SERIAL = Wording(
    "serial",
    "The {values} are autocorrelated beyond what the model's terms explain, so the fit has ar=1, "
    "which allows for that in the intervals. ar=0 turns it off.",
)


def is_autocorrelated(regression: Regression) -> bool:
    """Judges the residuals at the mode of the model with independent rows.

    They must fail a score test for a slowly moving level, whose standard error comes from the
    products themselves, so that overdispersion does not trip it. And they must be correlated enough
    to matter, either from one row to the next or in the variance of a long sum.
    """
    counts = regression.observations.outcome
    # Constant counts leave only the estimates' own error in the residuals, and that is smooth.
    if np.count_nonzero(counts) < _FEWEST_EVENTS or np.ptp(counts) == 0:
        return False
    scores, predecessors = regression.at_mode(1.0)[1], regression.observations.predecessors
    recent, covariances = np.zeros_like(scores), np.zeros(_LAGS)
    for lag in range(1, _LAGS + 1):
        earlier = scores[:-lag] * (predecessors[lag:] >= lag)
        recent[lag:] += _DECAY**lag * earlier
        covariances[lag - 1] = scores[lag:] @ earlier
    products, variance = scores * recent, scores @ scores
    long_run = variance + 2 * covariances @ np.linspace(1, 0, _LAGS + 2)[1:-1]
    return bool(
        products.sum() > _STANDARD_ERRORS * np.linalg.norm(products)
        and (
            covariances[0] > _LARGEST_AUTOCORRELATION * variance
            or long_run > _LARGEST_INFLATION * variance
        )
    )
