"""The distribution of each row's outcome in each draw, from the core's families."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
import xarray as xr

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.base.native import core
from lagwise.engines.observations import Observations, Selection, log_scale_offsets
from lagwise.model.design import Design
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.predictor import Predictor

_MOST_NUMBERS = limits.STORED_NUMBERS // 5  # a block is held several times over


class Quantity(IntEnum):
    """In the order of cpp/families/likelihood.hpp."""

    LOG_LIKELIHOOD = 0
    EXPECTED = 1
    ZERO_PROBABILITY = 2
    DRAW = 3


class Likelihood:
    """Each method takes one of `blocks()` and returns (rows, draws).

    Under an autoregression, `given_past` conditions each row on the observed rows before it.
    Taking the blocks in order is fastest, since each then starts where the last one stopped.
    """

    def __init__(
        self,
        fit: RegressionPosterior,
        design: Design | None = None,
        posterior: xr.Dataset | None = None,
    ) -> None:
        """By default at the fit's own rows and draws. Other rows need no outcome."""
        self.design = design = design or fit.design
        posterior = fit.posterior if posterior is None else posterior
        self.predictor = Predictor.of(posterior, design)
        self.observations = Observations.of(design, fit.family, fit.plan.order)
        named = self.observations.parameters
        self._scalars = np.reshape(named.free(posterior), (-1, self.predictor.draw_count))
        self._side = named.side.free(posterior).T if named.side and not design.side else None
        self.side_offsets = log_scale_offsets(design)
        self._histories: dict[bool, dict[int, Floats]] = {True: {}, False: {}}

    def side(self, rows: Any) -> Floats | None:
        """The log odds of a structural zero, or log sigma."""
        side = self.predictor.side(rows) if self._side is None else self._side
        return None if side is None else side + self.side_offsets[rows, None]

    def blocks(self) -> Iterator[Selection]:
        """Selections of the rows that keep each result small: slices, or with strata, the row
        numbers of whole strata."""
        if (strata := self.design.strata) is None:
            yield from self.predictor.blocks()
            return
        rows, ends = np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))
        first = 0
        for block in self.predictor.blocks():
            if block.stop > first:
                yield rows[first : (first := ends[np.searchsorted(ends, block.stop)])]

    def require_room(self) -> "Likelihood":
        """For a question that takes all the draws of a whole stratum, which may be a cohort."""
        rows = 1 if self.design.strata is None else int(np.bincount(self.design.strata).max())
        if (every := -(-rows * self.predictor.draw_count // _MOST_NUMBERS)) > 1:
            raise DataError(
                f"a stratum or risk set of {rows:,} rows is too large to hold in every draw; ask "
                f"fit.thin({every})"
            )
        return self

    def log_likelihood(self, rows: Selection) -> Floats:
        """With its constants, given the past. With strata, a row for each of them, in order."""
        return self._describe(Quantity.LOG_LIKELIHOOD, rows, True)

    def expected(self, rows: Selection, *, given_past: bool = False) -> Floats:
        """The outcome's mean. With strata, all of these are given the stratum's total."""
        return self._describe(Quantity.EXPECTED, rows, given_past)

    def zero_probability(self, rows: Selection) -> Floats:
        """The probability of a count of zero, given the past."""
        return self._describe(Quantity.ZERO_PROBABILITY, rows, True)

    def simulate(
        self, rows: Selection, rng: np.random.Generator, *, given_past: bool = False
    ) -> Floats:
        """Random outcomes. Unless `given_past`, each column is a series with its own past."""
        return self._describe(Quantity.DRAW, rows, given_past, rng)

    def history_after(self, row: int) -> Floats:
        """What the autoregression carries on from the observed rows up to this one."""
        self.expected(slice(row, row + 1), given_past=True)
        return self._histories[True][row + 1]

    def one_row(
        self,
        quantity: Quantity,
        row: int,
        mean: Floats,
        side: Floats | None,
        history: Floats | None,
        predecessors: int,
        outcome: float,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats]:
        """The quantity in each draw under these predictors and this history, and the history after
        the row: after what was drawn, or else after `outcome`."""
        observations = replace(
            self.observations.select(slice(row, row + 1)),
            outcome=np.array([outcome], float),
            predecessors=np.array([predecessors]),
        )
        sides, given_past = None if side is None else side[None], quantity is not Quantity.DRAW
        result, after = self._core(
            observations, quantity, given_past, mean[None], sides, history, rng
        )
        return result[0], after

    def _describe(
        self,
        quantity: Quantity,
        rows: Any,
        given_past: bool,
        rng: np.random.Generator | None = None,
    ) -> Floats:
        if not self.observations.order or not (given_past or quantity is Quantity.DRAW):
            return self._call(quantity, rows, given_past, None, rng)[0]
        first, end, _ = rows.indices(self.design.rows.used)
        known = self._histories[given_past]
        run_start = first - int(self.observations.predecessors[first])
        place = max((row for row in known if run_start < row <= first), default=run_start)
        history = known[place] if place > run_start else None
        length = next(self.predictor.blocks()).stop
        for start in range(place, first, length):
            skipped = slice(start, min(start + length, first))
            history = self._call(quantity, skipped, given_past, history, rng)[1]
        result, after = self._call(quantity, rows, given_past, history, rng)
        self._histories[given_past] = {end: after} | ({} if history is None else {first: history})
        return result

    def _call(
        self,
        quantity: Quantity,
        rows: Any,
        given_past: bool,
        history: Floats | None,
        rng: np.random.Generator | None,
    ) -> tuple[Floats, Floats]:
        """The quantity, and the history for the rows that follow."""
        observations, mean = self.observations.select(rows), self.predictor.mean(rows)
        return self._core(observations, quantity, given_past, mean, self.side(rows), history, rng)

    def _core(
        self,
        observations: Observations,
        quantity: Quantity,
        given_past: bool,
        mean: Floats,
        side: Floats | None,
        history: Floats | None,
        rng: np.random.Generator | None,
    ) -> tuple[Floats, Floats]:
        result, after = core.describe_rows(
            observations,
            quantity,
            given_past,
            mean,
            mean[:0] if side is None else side,
            self._scalars,
            mean[:0] if history is None else history,
            [0] if rng is None else rng.integers(2**32, size=4).tolist(),
        )
        return result, after
