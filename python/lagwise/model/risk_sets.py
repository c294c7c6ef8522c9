"""Who is compared with whom under `family="cox"`, and whether their events make sense."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.formula.parsing import display, factor_column
from lagwise.tables.calendar import Calendar
from lagwise.tables.spacing import count_steps
from lagwise.terms.term import Call, Reading

_ROUNDING = 0.01  # of a step


def risk_sets(
    reading: Reading,
    calls: Sequence[Call],
    outcome: Floats,
    has_outcome: Flags,
    strata: Integers | None,
) -> Integers:
    """A number for each row. With `time=`, a set is a step within one of the `strata`."""
    model, calendar = reading.evaluator.recipe.specification, reading.evaluator.calendar
    if not (model.time or model.group) and any(call.has_lags for call in calls):
        raise DataError(
            "the rows of a ready risk set are different people, so dl() needs each row's history, "
            "as in dl([x0, x1, x2]); or give time= and group= for a row for each person and step"
        )
    _require_events(reading, outcome, has_outcome)
    if model.group:
        _check_people(reading, outcome, np.flatnonzero(has_outcome))
    if model.time is None:
        assert strata is not None
        return strata
    steps = _common_steps(calendar, model.time)
    return pd.factorize(steps if strata is None else steps * (strata.max() + 1) + strata)[0]


def _common_steps(calendar: Calendar, name: str) -> Integers:
    """The step in which each time falls, for people's steps may start on different days."""
    assert calendar.times is not None
    times, step = calendar.times, calendar.step
    if times.dtype.kind in "iuf":
        width = step.count if step.unit == "number" else step.count / 12
        return np.asarray((times - times.min()) / width + _ROUNDING, np.int64)
    codes, firsts = np.unique(pd.factorize(times)[0], return_index=True, return_inverse=True)[:0:-1]
    table, distinct = calendar.table.select(firsts), times.take(firsts)
    return count_steps(table, name, distinct, 0 * firsts, replace(step, given=True))[0][codes]


def _require_events(reading: Reading, outcome: Floats, has_outcome: Flags) -> None:
    name, rows = display(str(reading.outcome)), reading.rows
    if not (count := np.count_nonzero(outcome[has_outcome])):
        raise DataError(f"there are no events: {name!r} is never 1, so no hazard can be estimated")
    if not outcome[rows.kept].any():
        raise DataError(
            f"none of the {count:,} events is in a usable row: {rows.account()}. If people were "
            "unexposed before they entered, give dl() before=0"
        )


def _check_people(reading: Reading, outcome: Floats, rows: Integers) -> None:
    """`rows` are those in which someone was followed."""
    model, calendar = reading.evaluator.recipe.specification, reading.evaluator.calendar
    people, is_event = calendar.groups[rows], outcome[rows] == 1
    continues = np.diff(people, prepend=-1) == 0

    def refuse(faulty: Flags, cause: str) -> None:
        if faulty.any():
            name = calendar.group_names[people[faulty.argmax()]]
            others = len(np.unique(people[faulty])) - 1
            raise DataError(
                f"{model.group} {name}{f' (and {others:,} more)' * bool(others)} has "
                + cause.replace("{row}", calendar.table.label(rows[faulty.argmax()]))
            )

    # Breaks in follow-up are real only if some are followed by a row with no event.
    is_after_break = continues & (np.diff(calendar.keys[rows], prepend=0) > 1)
    if model.time and is_event[is_after_break].all():
        refuse(
            is_after_break,
            "an event after their last step of follow-up, in {row}. Give them a row for each step "
            "up to it, or censor them by leaving that row out",
        )
    has_frailty = any([*map(factor_column, each)] == [model.group] for each in reading.groupings)
    if has_frailty or model.robust == model.group:
        return
    before = np.cumsum(is_event) - is_event
    is_after_event = before > np.maximum.accumulate(np.where(continues, 0, before))
    remedy = (
        f"If events can recur, say so with robust={model.group!r} or with (1 | {model.group}) in "
        "the formula. If not, leave out the rows after each first event"
    )
    refuse(is_after_event & is_event, "a second event, in {row}. " + remedy)
    if model.time:
        refuse(is_after_event, "rows after their event, from {row}, as if still at risk. " + remedy)
