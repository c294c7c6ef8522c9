"""Reads a model's formulas against a table, in the same way for every later table."""

from lagwise.formula.covariates import is_categorical
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.functions import FUNCTION_NAMES
from lagwise.formula.misreadings import refuse_misreadings
from lagwise.formula.parsing import Formula, display, factor_column, hide_awkward_names, parse
from lagwise.terms.term import CALLS, Reading


def read_formulas(evaluator: Evaluator) -> tuple[list[str], Formula, Formula | None]:
    """The calls that make terms, the rest of the formula, and that of `zero=` or `scale=`."""
    recipe, spec = evaluator.recipe, evaluator.recipe.specification
    main, side = hidden(evaluator, spec.formula), spec.side_formula
    side = side and hidden(evaluator, side)
    if not recipe.is_complete:  # a saved fit goes on being read as it was fitted
        refuse_misreadings(main, side, evaluator)
    # A fit may be older than a kind of term, and call the user's own function of that name.
    functions = CALLS.keys() - recipe.constants.keys() if recipe.is_complete else CALLS
    calls, formula = recipe.formula.split(functions)
    if not side:
        return calls, formula, None
    others, second = parse(side, with_outcome=False).split(functions)
    if others or second.offsets or not second.intercept:
        raise ValueError(
            "zero= and scale= need an intercept, and take no dl(), offset(), smooth or random "
            "effect"
        )
    return calls, formula, second


def hidden(evaluator: Evaluator, formula: str) -> str:
    """A later table may lack a column, such as the outcome, and must not change the reading."""
    aliased = evaluator.recipe.aliased
    if formula not in aliased:
        aliased[formula] = hide_awkward_names(formula, evaluator.names, FUNCTION_NAMES)
    return aliased[formula]


def gives_intercepts(formula: Formula, column: str | None, reading: Reading) -> bool:
    """Whether the formula already has the column as a factor, fixed or random."""
    if reading.has_random_effect(column):
        return True
    names = [t[0] for t in formula.terms if len(t) == 1 and factor_column(t[0]) == column]
    if (recipe := reading.evaluator.recipe).is_complete:
        return any(display(name) in recipe.levels for name in names)
    return any(is_categorical(reading.factors[name]) for name in names)
