"""From a design to its finished posterior."""

from dataclasses import replace

from lagwise.base.notes import Wording
from lagwise.engines import choice
from lagwise.formula.recipe import Recipe
from lagwise.mcmc.sampling import Sampling
from lagwise.model.design import Design
from lagwise.model.feedback import find_feedback
from lagwise.results.background import background_notes
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.sandwich import with_robust_step
from lagwise.terms.history_labels import dropped_columns

# For api/lag_choice.py, which loading a file does not import.
LENGTHENED = Wording(
    "longer_lag",
    "dl() chose max_lag={chosen}, because the effect of {term} had not died out by lag {first}.",
)


def fit_design(
    design: Design, recipe: Recipe, sampling: Sampling, fineness: float = 1
) -> RegressionPosterior:
    """`fineness` multiplies the number of the background's knots."""
    has_feedback = find_feedback(recipe, design) is not None
    draws, design, plan = choice.sample(
        design, recipe.specification, sampling, has_feedback, fineness
    )
    fit = RegressionPosterior.of(design, recipe=recipe, plan=plan, **draws.parts(sampling))
    fit = replace(fit, notes=(*fit.notes, *dropped_columns(fit.terms), *background_notes(fit)))
    return with_robust_step(fit) if plan.is_robust else fit
