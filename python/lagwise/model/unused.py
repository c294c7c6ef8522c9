"""The rows that have an outcome but could not be fitted. Their events still count in a burden."""

from dataclasses import dataclass
from typing import Any

from lagwise.base.arrays import Floats, Integers
from lagwise.base.records import saved
from lagwise.tables.levels import Level


@saved("unused", "outcome positions keys times time_zone groups group_names")
@dataclass(frozen=True)
class UnusedRows:
    """All are in the subset. The fields are as in a design."""

    outcome: Floats
    positions: Integers
    keys: Integers
    times: Any
    time_zone: str | None = None
    groups: Integers | None = None
    group_names: tuple[Level, ...] = ()
