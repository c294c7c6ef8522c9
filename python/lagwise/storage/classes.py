"""The only classes that a file can hold. Their names and fields are part of the format."""

from typing import Any

from lagwise.api.fit import Fit
from lagwise.api.pooled import Curves, Pooled
from lagwise.formula.covariates import Block, Covariates
from lagwise.formula.recipe import Recipe, Unsaved
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling
from lagwise.model.design import Design
from lagwise.pooling.evidence import Evidence
from lagwise.pooling.hierarchy import Hierarchy
from lagwise.pooling.predictors import SitePredictor
from lagwise.pooling.summaries import SiteSummary
from lagwise.tables.rows import Rows
from lagwise.tables.steps import Step
from lagwise.terms.exposure_basis import ExposureBasis
from lagwise.terms.lags import LagTerm, Windows

CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        Block,
        Covariates,
        Curves,
        Design,
        Evidence,
        ExposureBasis,
        Fit,
        Hierarchy,
        LagTerm,
        Pooled,
        Recipe,
        Rows,
        Sampling,
        SitePredictor,
        SiteSummary,
        Specification,
        Step,
        Unsaved,
        Windows,
    )
}
