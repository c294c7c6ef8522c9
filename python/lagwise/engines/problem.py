"""A design with its units taken out: what every sampler starts from."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Floats, spans
from lagwise.base.errors import DataError
from lagwise.engines.subgroups import Curves, Subgroup, on_own_rows
from lagwise.families import Family
from lagwise.mcmc.extension import Watched
from lagwise.model.design import Design
from lagwise.terms.block import Block
from lagwise.terms.columns import Columns
from lagwise.terms.lags import LagTerm
from lagwise.terms.scaled_covariates import ScaledCovariates, scale_covariates, with_strata
from lagwise.terms.sparse_block import Part, SparseBlock

SPARE_ROWS = 5
Fields = Mapping[str, Floats]  # from the core, each (chain, iteration, size)


@dataclass(frozen=True)
class SparseEffects:
    """What the core reads (see cpp/priors/effect_prior.hpp)."""

    blocks: list[Part]
    priors: list[dict[str, Any]]
    curves: Curves | None = None


@dataclass(frozen=True)
class Problem:
    design: Design
    covariates: ScaledCovariates
    blocks: tuple[Block, ...]
    sparse_blocks: tuple[SparseBlock, ...] = ()
    subgroups: tuple[Subgroup, ...] = ()

    @staticmethod
    def of(design: Design, apart: Collection[str] = ()) -> "Problem":
        """The subgroups that are named in `apart` are kept out of the blocks."""
        covariates = scale_covariates(design.covariates, design.strata)
        needed = len(covariates.sources) + SPARE_ROWS
        if design.rows.used < needed:
            raise DataError(
                f"only {design.rows.used:,} usable rows, and this model needs at least {needed:,}: "
                f"{design.rows}"
            )
        blocks, others = list[Block](), list[SparseBlock]()
        for term, windows in zip(design.terms, design.windows, strict=True):
            if term.name in apart:
                continue
            block = term.block(windows, covariates)
            if isinstance(block, SparseBlock):
                others.append(block)
                continue
            blocks = block.after(blocks)
            limits.require_lag_coefficients(sum(each.size for each in blocks))
        many = [term for term in design.terms if isinstance(term, LagTerm) and term.name in apart]
        subgroups = tuple(on_own_rows(design, many, covariates)) if many else ()
        return Problem(design, covariates, tuple(blocks), tuple(others), subgroups)

    def narrowed(self, factor: float) -> "Problem":
        """With the priors of its curves on a scale that is smaller by this factor."""
        own = tuple(replace(each, block=each.block.narrowed(factor)) for each in self.subgroups)
        blocks = tuple(each.narrowed(factor) for each in self.blocks)
        return replace(self, blocks=blocks, subgroups=own)

    def effects(self, unit: float = 1) -> SparseEffects | None:
        parts = [part for block in self.sparse_blocks for part in block.columns(unit)]
        priors = [prior for block in self.sparse_blocks for prior in block.priors]
        if not self.subgroups:
            return SparseEffects(parts, priors) if parts else None
        curves = Curves.of(self.subgroups, self.design.rows.used, unit)
        return SparseEffects(parts, [*priors, {"kind": "fixed", "size": 1, "variance": 1}], curves)

    @property
    def size(self) -> int:
        """The number of the blocks' coefficients."""
        return sum(block.size for block in self.blocks)

    @property
    def stored_per_draw(self) -> int:
        blocks = [*self.blocks, *(each.block for each in self.subgroups)]
        reported = sum(len(block.series) * block.width + 4 * block.size for block in blocks)
        reported += sum(block.size + block.functions.shape[1] for block in self.sparse_blocks)
        return 2 * len(self.covariates.baseline) + reported + 8

    @property
    def columns(self) -> Columns:
        lags = [each for block in self.blocks for each in block.columns()]
        return Columns(self.covariates.matrix, self.covariates.banded_size, lags)

    @property
    def columns_within_strata(self) -> Columns:
        """For least squares."""
        covariates = self.covariates
        columns = with_strata(covariates.matrix, covariates.banded_size, covariates.strata)
        return replace(columns, lags=self.columns.lags)

    @property
    def priors(self) -> list[dict[str, Any]]:
        return [dict(block.prior.core) for block in self.blocks]

    def residuals(self, family: Family) -> Floats:
        """Of the outcome on the covariates, by least squares whatever the link, and in no unit."""
        design = self.design
        outcome = design.observed / (1 if design.trials is None else design.trials)
        if (offset := design.offset) is not None:
            outcome = (
                outcome - offset if family.is_additive else outcome / np.exp(offset - offset.mean())
            )
        outcome = outcome / (np.abs(outcome).max() or 1)
        return np.asarray(outcome - self.covariates.matrix @ self.covariates.least_squares(outcome))

    def split(self, fields: Fields) -> Iterator[tuple[Sequence[Block], Fields]]:
        """The blocks and then any subgroups, each with the core's draws under the same names."""
        yield self.blocks, fields
        if self.subgroups:
            own = {name.removeprefix("curve_"): v for name, v in fields.items() if "curve_" in name}
            own["coefficients"] = fields["effects"][..., -own["variances"].shape[-1] :]
            yield [each.block for each in self.subgroups], own

    def terms_and(self, *names: str) -> Watched:
        """Picks the terms' coefficients, and these other fields, from the core's draws."""

        def pick(fields: Fields) -> list[Floats]:
            found = (
                each.unscaled(own["coefficients"][..., span])
                for blocks, own in self.split(fields)
                for each, span in with_spans(blocks)
            )
            others = [fields[name] for name in names]
            if shown := [each for each in self.sparse_blocks if not each.is_latent]:
                others.append(fields["effects"][..., : sum(each.size for each in shown)])
                others.append(fields["effect_variances"][..., : sum(len(e.parts) for e in shown)])
            return [*(each.reshape(*each.shape[:2], -1) for each in found), *others]

        return pick


def with_spans(blocks: Sequence[Block]) -> Iterator[tuple[Block, slice]]:
    """Each block, with the places of its coefficients."""
    return zip(blocks, spans(block.size for block in blocks), strict=True)
