"""Who is compared with whom under `family="cox"`, and whether their events make sense."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.formula.parsing import display
from lagwise.formula.specification import Specification
from lagwise.tables.calendar import Calendar, build_calendar
from lagwise.tables.joining import JoinedCalendar
from lagwise.tables.spacing import count_steps
from lagwise.tables.steps import Step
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
            "the rows of a risk set are different people, so dl() needs each row's history, "
            "as in dl([x0, x1, x2]); or give time= and group= for a row for each person and step"
        )
    _require_events(reading, outcome, has_outcome)
    if model.time is None:
        assert strata is not None
        if model.group:
            _check_people(reading, outcome, np.flatnonzero(has_outcome))
        return strata
    steps = _steps(calendar, model)
    order = np.lexsort((steps, calendar.groups))
    followed = order[has_outcome[order]]
    _require_every_step(calendar.groups[followed], steps[followed], outcome[followed] == 1, model)
    _check_people(reading, outcome, followed, steps)
    return pd.factorize(steps if strata is None else steps * (strata.max() + 1) + strata)[0]


def _steps(calendar: Calendar, model: Specification) -> Integers:
    """Beside `exposures=`, the people's rows have steps of their own."""
    if not isinstance(calendar, JoinedCalendar):
        return _common_steps(calendar, str(model.time))
    step = None if model.step is None else Step.parse(model.step)
    own = build_calendar(calendar.table, model.time, model.group, step)
    places = pd.Index(own.positions).get_indexer(pd.Index(calendar.positions))
    return _common_steps(own, str(model.time))[places]


def _common_steps(calendar: Calendar, name: str) -> Integers:
    """The step in which each time falls, for people's steps may start on different days."""
    assert calendar.times is not None
    times, step = calendar.times, calendar.step
    if times.dtype.kind in "iuf":
        width = step.count if step.unit == "number" else step.count / 12
        return np.asarray((times - times.min()) / width + _ROUNDING, np.int64)
    _, firsts, codes = np.unique(pd.factorize(times)[0], return_index=True, return_inverse=True)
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


def _require_every_step(
    people: Integers, steps: Integers, is_event: Flags, model: Specification
) -> None:
    """A row for each person, or each spell, would compare only those whose rows end together."""
    continues = np.diff(people) == 0
    sets = np.unique(steps[is_event])
    skipped = np.searchsorted(sets, steps[1:]) - np.searchsorted(sets, steps[:-1], side="right")
    if not continues.any() or skipped[continues].sum() > len(steps):
        fault = "most steps have no row" if continues.any() else "each has only one"
        raise DataError(
            f"family='cox' needs a row for each {model.group} at every step at risk, and {fault}. "
            "lw.person_steps makes them from times of entry and exit; for sampled risk sets, give "
            "strata= without time="
        )


def _check_people(
    reading: Reading, outcome: Floats, rows: Integers, steps: Integers | None = None
) -> None:
    """`rows` are those in which someone was followed, in order."""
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
    is_after_break = continues & (steps is not None and np.diff(steps[rows], prepend=0) > 1)
    if is_event[is_after_break].all():
        refuse(
            is_after_break,
            "an event after their last step of follow-up, in {row}. Give them a row for each step "
            "up to it, or censor them by leaving that row out",
        )
    parts = calendar.table.parts(model.group)
    if any(
        model.robust == each or reading.has_random_effect(each) for each in (model.group, parts[-1])
    ):
        return
    before = np.cumsum(is_event) - is_event
    is_after_event = before > np.maximum.accumulate(np.where(continues, 0, before))
    remedy = (
        f"If events can recur, say so with robust={parts[-1]!r} or with (1 | {':'.join(parts)}) "
        "in the formula. If not, leave out the rows after each first event"
    )
    refuse(is_after_event & is_event, "a second event, in {row}. " + remedy)
    if model.time:
        refuse(is_after_event, "rows after their event, from {row}, as if still at risk. " + remedy)
