"""A design with its units taken out: what every sampler starts from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Floats, spans
from lagwise.base.errors import DataError
from lagwise.families import Family
from lagwise.mcmc.extension import Watched
from lagwise.model.design import Design
from lagwise.terms.block import Block
from lagwise.terms.columns import Columns
from lagwise.terms.scaled_covariates import ScaledCovariates, scale_covariates, with_strata
from lagwise.terms.sparse_block import SparseBlock

SPARE_ROWS = 5


@dataclass(frozen=True)
class Problem:
    design: Design
    covariates: ScaledCovariates
    blocks: tuple[Block, ...]
    sparse_blocks: tuple[SparseBlock, ...] = ()

    @staticmethod
    def of(design: Design) -> "Problem":
        covariates = scale_covariates(design.covariates, design.strata)
        needed = len(covariates.sources) + SPARE_ROWS
        if design.rows.used < needed:
            raise DataError(
                f"only {design.rows.used:,} usable rows, and this model needs at least {needed:,}: "
                f"{design.rows}"
            )
        blocks, others = list[Block](), list[SparseBlock]()
        for term, windows in zip(design.terms, design.windows, strict=True):
            block = term.block(windows, covariates)
            if isinstance(block, SparseBlock):
                others.append(block)
                continue
            blocks = block.after(blocks)
            limits.require_lag_coefficients(sum(each.size for each in blocks))
        return Problem(design, covariates, tuple(blocks), tuple(others))

    @property
    def size(self) -> int:
        """The number of the blocks' coefficients."""
        return sum(block.size for block in self.blocks)

    @property
    def stored_per_draw(self) -> int:
        reported = sum(len(block.series) * block.width for block in self.blocks)
        reported += sum(block.size + block.functions.shape[1] for block in self.sparse_blocks)
        return 2 * len(self.covariates.baseline) + 4 * self.size + reported + 8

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

    def spans(self) -> Iterator[tuple[Block, slice]]:
        """Each block, with the places of its coefficients."""
        return zip(self.blocks, spans(block.size for block in self.blocks), strict=True)

    def terms_and(self, *names: str) -> Watched:
        """Picks the terms' coefficients, and these other fields, from the core's draws."""

        def pick(fields: Mapping[str, Floats]) -> list[Floats]:
            found = (
                each.unscaled(fields["coefficients"][..., span]) for each, span in self.spans()
            )
            others = [fields[name] for name in names]
            if shown := [each for each in self.sparse_blocks if not each.is_latent]:
                others.append(fields["effects"][..., : sum(each.size for each in shown)])
                others.append(fields["effect_variances"][..., : sum(len(e.parts) for e in shown)])
            return [*(each.reshape(*each.shape[:2], -1) for each in found), *others]

        return pick
