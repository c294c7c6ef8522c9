"""Finds numbers, such as -999, that stand for a missing value."""

import re
from typing import NoReturn

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.tables.table import Table

_MOST_CODES = 6  # at one end of a column
_FEW_VALUES = 10
_MOST_LINES = 5
_STORAGE_LIMITS = {2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31}
_FILL_VALUE = 1e30  # netCDF and GIS programs mark gaps with floats beyond this

# How far beyond the other values a code lies, in multiples of their reach from their middle. Real
# data hit 99 or 200 by chance far more often than -99 or 9999.
_LONG_RUN_GAP, _TELLING_GAP, _COMMON_GAP = 0.5, 1.0, 3.0


def check_extremes(extremes: object) -> None:
    if extremes not in ("refuse", "keep"):
        raise ValueError(f"extremes must be 'refuse' or 'keep', not {extremes!r}")


def find_codes(values: Floats) -> Floats:
    """The round or all-nines values that lie far outside the other distinct non-zero ones."""
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isfinite(ends).all() and not any(map(_needed_gap, ends)):
        return np.empty(0)  # the usual case, which needs no sorting
    distinct = np.unique(values[np.isfinite(values) & (values != 0)])
    codes = np.append(_outermost(distinct), _outermost(distinct[::-1]))
    # A round amount that most rows have, such as a population, is the norm and no exception.
    return codes[[not (_is_round(code) and np.mean(values == code) > 0.5) for code in codes]]


def refuse_codes(table: Table, name: str, values: Floats, codes: Floats) -> NoReturn:
    is_code = np.isin(values, codes)
    rows = np.flatnonzero(is_code)
    rows = rows if table.positions is None else rows[np.argsort(table.positions[rows])]
    places = ", ".join(table.label(row) for row in rows[:_MOST_LINES])
    more = f" and {len(rows) - _MOST_LINES:,} more" * (len(rows) > _MOST_LINES)
    shown, others = [f"{code:.15g}" for code in codes], values[np.isfinite(values) & ~is_code]
    options = " ".join(f"--missing-code={code}" for code in shown)
    raise DataError(
        f"{name!r} is {' or '.join(shown)} in {places}{more}: that looks like a code for a missing "
        f"value, since the others run from {others.min():.6g} to {others.max():.6g}. Blank it, as "
        f"read_table(missing=[{', '.join(shown)}]) and {options} do, or if it is real give "
        "extremes='keep' (--extremes keep)"
    )


def _needed_gap(value: float) -> float:
    """Zero for a number that is not written like a code."""
    size, digits = abs(value), re.sub(r"\.|0*e.*", "", f"{abs(value):.5e}")  # 999.9 gives 9999
    is_exact = np.isclose(size, float(f"{size:.{len(digits)}g}"), rtol=2e-7, atol=0)
    is_round = len(digits) == 1 and size >= 100
    is_run = bool(re.fullmatch(r"99+|9{3,}[78]|7{3,}|8{3,}", digits)) and size > 9
    if size in _STORAGE_LIMITS or size >= _FILL_VALUE:
        return _TELLING_GAP
    if is_exact and is_run and len(digits) > 3:
        return _LONG_RUN_GAP
    if is_exact and (is_round or is_run):
        return _TELLING_GAP if value <= -99 or len(digits) > 2 else _COMMON_GAP
    return _COMMON_GAP * (value == -9)


def _outermost(ordered: Floats) -> Floats:
    """The codes at the start of distinct values that are sorted in either direction."""
    shaped = 0
    while shaped < min(_MOST_CODES, len(ordered) - 1) and _needed_gap(ordered[shaped]):
        shaped += 1
    for count in range(shaped, 0, -1):
        if _is_far(ordered[count - 1], ordered[count:]):
            return ordered[:count]
    return ordered[:0]


def _is_round(value: float) -> bool:
    return value > 0 and value % 10 == 0


def _is_far(value: float, others: Floats) -> bool:
    """The first of `others` is the nearest."""
    edge = others[0]
    if _is_round(value) and np.mean(others % 10 == 0) > 0.5:
        return False  # among doses or budgets, which are all round
    # An amount that is hardly ever negative, however wide its range. A thin tail may reach -9.
    is_clear = value <= -99 or edge - value > 2 * np.ptp(others[:5])
    if value < 0 and value / 10 < others.min() and others.max() > 0 and is_clear:
        return True
    reach = abs(edge - np.median(others))
    if len(others) < _FEW_VALUES:
        reach = max(reach, abs(edge))
    return bool(abs(value - edge) > _needed_gap(value) * reach)
