"""The largest inputs that lagwise accepts. Anything past them is refused before it is built."""

from lagwise.base.errors import DataError

ROWS = 50_000_000
LAG = 5_000
LAG_COEFFICIENTS = 2_000
SUBGROUPS = 200  # of one by= term
SUBGROUP_COEFFICIENTS = 30_000  # of many curves, which are kept apart from the others
FEWEST_CLUSTERS = 4
COVARIATES = 3_000  # besides the largest factor or spline, which is stored as a band
BANDED_COLUMNS = 1_000_000
MAGNITUDE = 1e70  # and its inverse, for the largest value of a column
WEIGHT_RATIO = 1e13  # of the largest weight to the median
TOTAL_COUNT = 1e14  # of a count outcome, over the rows used
MATCHED_SET = 1_000_000  # rows x cases, in a conditional logistic stratum with several
GAP_STEPS = 999_999  # between one date and the next
AR_ORDER = 24
CHAINS = 256
DRAWS = 10_000_000
THREADS = 1_024
STORED_NUMBERS = 1_000_000_000  # chains x iterations x parameters


def require_lag_coefficients(count: int, most: int = LAG_COEFFICIENTS) -> None:
    if count > most:
        raise DataError(
            f"the lag terms have at least {count:,} coefficients, and the limit is {most:,}"
        )


def require_storable(count: int, what: str, remedy: str) -> None:
    if count > STORED_NUMBERS:
        raise ValueError(
            f"{what} would have {count:,} numbers, and the limit is {STORED_NUMBERS:,}; {remedy}"
        )
