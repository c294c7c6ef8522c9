"""A table's usable rows as numbers, in the user's units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.formula.covariates import Covariates
from lagwise.tables.rows import Rows
from lagwise.tables.table import Table
from lagwise.terms.lags import LagTerm, Windows


@dataclass(frozen=True)
class Design:
    """Every array has one entry for each used row. Rows are sorted by group and then by time."""

    rows: Rows
    positions: Integers  # in the caller's table
    continues: Flags  # the row is one step after the row before
    is_time_series: bool
    outcome_name: str
    outcome: Floats | None  # None in a design made for prediction
    offset: Floats | None
    trials: Floats | None
    weights: Floats | None
    strata: Integers | None  # numbered from zero
    covariates: Covariates
    side: Covariates | None  # from `zero=` or `scale=`
    terms: tuple[LagTerm, ...]
    windows: tuple[Windows, ...]  # one for each term
    events: Mapping[str, float] | None = None  # by term, for counts: also those of unusable rows
    keys: Integers | None = None  # for prediction: rows are as many steps apart as these differ
    past_ends: Mapping[str, Flags] = field(default_factory=dict)  # for prediction, by time spline
    labels: Table | None = field(default=None, metadata={"saved": False})  # the index alone

    def row_name(self, position: int) -> str:
        if self.labels is None:
            return f"the row at position {position} (counting from 0)"
        return self.labels.label(position)

    @property
    def observed(self) -> Floats:
        assert self.outcome is not None
        return self.outcome

    def select(self, rows: Integers, cause: str) -> "Design":
        """These rows, in this order. The others are lost to `cause`."""

        def chosen(values: Any) -> Any:
            if isinstance(values, Covariates):
                return replace(values, matrix=values.matrix[rows])
            return None if values is None else values[rows]

        lost = {**self.rows.lost, cause: self.rows.used - len(rows)}
        names = (
            "positions",
            "outcome",
            "offset",
            "trials",
            "weights",
            "strata",
            "covariates",
            "side",
            "keys",
        )
        parts = {name: chosen(getattr(self, name)) for name in names}
        if self.strata is not None:
            parts["strata"] = np.unique(parts["strata"], return_inverse=True)[1]
        return replace(
            self,
            rows=Rows(len(rows), {why: count for why, count in lost.items() if count}),
            continues=self.continues[rows] & (np.diff(rows, prepend=-2) == 1),
            past_ends={name: flags[rows] for name, flags in self.past_ends.items()},
            windows=tuple(
                replace(windows, starts=windows.starts[rows], active=chosen(windows.active))
                for windows in self.windows
            ),
            **parts,
        )
