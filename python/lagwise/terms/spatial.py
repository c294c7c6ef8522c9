"""`spatial(area, edges)`: the BYM2 effect, a learned mixture of a smooth map and noise."""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError
from lagwise.base.records import saved
from lagwise.formula.parsing import argument, display
from lagwise.tables.levels import Level, as_levels
from lagwise.terms.intercepts import Intercepts, InterceptsCall, find_levels
from lagwise.terms.neighbours import as_pairs, intrinsic_part
from lagwise.terms.sparse_block import Part

_SHARE_LOADING = 0.9  # the share's log odds then have sd 1.8, so the share is nearly uniform


@saved("spatial", "name text variable levels edges")
@dataclass(frozen=True)
class Spatial(Intercepts):
    edges: Integers  # (pairs, 2): places among the levels, each pair once

    @property
    def independent_levels(self) -> None:
        return None

    def parts(self) -> tuple[Part, ...]:
        return intrinsic_part(self.edges, len(self.levels[0])), *super().parts()

    def variances(self) -> dict[str, Any]:
        return {"kind": "spread", "loadings": _SHARE_LOADING * np.array([[1.0], [-1.0]])}

    def parameters(self, variances: Floats) -> dict[str, Floats]:
        share = variances[..., 0] / variances.sum(axis=-1)
        return {**super().parameters(variances), f"spatial_share({self.variable})": share}

    def prior_in_words(self) -> str:
        return (
            f"The {len(self.levels[0]):,} areas of {self.variable}, with {len(self.edges):,} pairs "
            "of neighbours, had a BYM2 effect (Riebler and others, 2016), whose standard "
            "deviation and spatial share were learned."
        )


class SpatialCall(InterceptsCall):
    function = "spatial"
    _edges = np.empty((0, 2), np.int64)  # a table to predict needs none

    def sources(self) -> list[str]:
        call: Any = ast.parse(self.text, mode="eval").body
        given = argument(self.text, "area", 0), argument(self.text, "edges", 1)
        area, self._map = map(ast.unparse, given)
        if len(call.args) + len(call.keywords) != 2 or "None" in (area, self._map):
            raise ValueError(f"{display(self.text)}: write spatial(area, edges)")
        return [area]

    def levels(self, given: list["pd.Categorical[Any]"], columns: list[Any]) -> list[list[Level]]:
        """Every area of the map, even one with no usable row."""
        name, areas = display(self._map), as_levels(columns[0]).categories.tolist()
        ends = as_pairs(name, self.reading.evaluator.callers(self._map)).to_numpy().ravel()
        places = find_levels([areas], [as_levels(ends)])
        for place in np.flatnonzero(places < 0):
            raise DataError(
                f"{name} names the area {as_levels(ends)[place]!r}, which is in no row of "
                f"{self.variable}, whose areas look like {areas[0]!r}. To keep it on the map, give "
                "it a row with no outcome"
            )
        listed, places = np.unique(places, return_inverse=True)
        areas = [areas[place] for place in listed]
        for place in np.flatnonzero(find_levels([areas], given) < 0):
            raise DataError(
                f"the area {given[0][place]!r} of {self.variable} is not in {name}. If it has no "
                "neighbours, pair it with itself"
            )
        pairs = np.sort(places.reshape(-1, 2), axis=1)
        self._edges = np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0)
        return [areas]

    def term(self, levels: tuple[list[Level], ...]) -> Intercepts:
        name = self.reading.unique(f"spatial({self.variable})")
        return Spatial(name, self.text, self.variable, levels, self._edges)
