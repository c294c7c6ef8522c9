"""The largest inputs that lagwise accepts. Anything past them is refused before it is built."""

ROWS = 50_000_000
LAG = 5_000
LAG_COEFFICIENTS = 2_000
SUBGROUPS = 200  # of one by= term
COVARIATES = 3_000  # besides the largest factor or spline, which is stored as a band
BANDED_COLUMNS = 1_000_000
GAP_STEPS = 999_999  # between one date and the next
AR_ORDER = 24
CHAINS = 256
DRAWS = 10_000_000
THREADS = 1_024
STORED_NUMBERS = 1_000_000_000  # chains x iterations x parameters
