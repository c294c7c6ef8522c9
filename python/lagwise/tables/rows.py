"""The account of every input row."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lagwise.base.arrays import Flags
from lagwise.base.records import saved

# Saved files hold these causes, and later code asks for them, so their words are for good.
OUTSIDE_SUBSET, NO_TRIALS = "outside the subset", "with no trials"


@saved("account", "used lost filled")
@dataclass(frozen=True)
class Rows:
    """How many rows the fit used, and how many it lost to each cause.

    `filled` has the number of each exposure's values that `missing="fill"` supplied to used rows.
    """

    used: int
    lost: Mapping[str, int]
    filled: Mapping[str, int] = field(default_factory=dict)

    @property
    def has_subset(self) -> bool:
        return OUTSIDE_SUBSET in self.lost

    @property
    def total(self) -> int:
        return self.used + sum(self.lost.values())

    def __str__(self) -> str:
        causes = "; ".join(f"{count:,} {cause}" for cause, count in self.lost.items())
        text = f"{self.used:,} of {self.total:,} rows used" + (f" ({causes})" if causes else "")
        return text + "".join(f"; {n:,} values of {name} filled" for name, n in self.filled.items())


class RowFilter:
    """Drops rows cause by cause. A row is counted under the first cause that applies."""

    def __init__(self, count: int, already_lost: Mapping[str, int]) -> None:
        self.kept: Flags = np.ones(count, dtype=bool)
        self._lost = {cause: lost for cause, lost in already_lost.items() if lost}

    def drop(self, rows: Flags, cause: str) -> None:
        if count := int(np.count_nonzero(rows & self.kept)):
            self._lost[cause] = self._lost.get(cause, 0) + count
            self.kept &= ~rows

    def account(self) -> Rows:
        return Rows(int(np.count_nonzero(self.kept)), dict(self._lost))
