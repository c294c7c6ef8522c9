"""The rows whose events a burden is a share of: the fitted ones, or those of a projection."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError, is_finite_number
from lagwise.model.design import Design
from lagwise.model.unused import UnusedRows
from lagwise.results.fitted_rows import find_rows
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.predictor import Predictor
from lagwise.tables.levels import Level, as_levels
from lagwise.tables.table import Table
from lagwise.terms.lags import LagTerm
from lagwise.terms.windows import Windows

PERIODS = ("year", "decade", "month")
Label = tuple[Level, ...]

_MISSING = "(missing)"
_IN_A_YEAR = {"second": 365.25 * 86_400, "day": 365.25, "month": 12, "trading day": 252}


@dataclass(frozen=True)
class CountedRows:
    """`frame` has the columns `events`, `key`, `group` and `time`, which is on the local clock.
    Its `window` is the row's place in `windows`, or -1 if it lacks exposures. Where effects are
    odds ratios and the baseline is known, `risk` is its probability."""

    fit: RegressionPosterior
    frame: pd.DataFrame
    windows: Windows
    source: Callable[[], Table] | None  # these rows in the caller's table, by the frame's index
    scale: float = 1  # all the events over those in the frame, where some cannot be placed

    def __getitem__(self, name: str) -> Any:
        return self.frame[name].to_numpy()

    def require_dates(self, asker: str, otherwise: str = "") -> None:
        if self.frame["time"].dtype.kind != "M":
            old = "; a file from 0.1.0 holds no dates" * (self.fit.design.times is None)
            raise DataError(f"{asker} needs a fit with dates in time={otherwise}{old}")

    @property
    def series(self) -> "pd.Series[str]":
        return series_of(self.fit, self.frame)

    @property
    def risks(self) -> Floats | None:
        """Of each row of `windows`."""
        if "risk" not in self.frame:
            return None
        risks, has_window = np.zeros(len(self.windows.starts)), self["window"] >= 0
        risks[self["window"][has_window]] = self["risk"][has_window]
        return risks

    def labelled(self, by: tuple[str, ...]) -> tuple[list[Label], Integers]:
        """The combinations that occur, in order, and each row's place among them."""
        codes = np.zeros(len(self.frame), np.int64)
        labels: list[Label] = [()]
        for name in by:
            found = as_levels(self._label(name))
            levels = [*found.categories, _MISSING]
            joint = codes * len(levels) + found.codes.astype(np.int64) % len(levels)
            kept, codes = np.unique(joint, return_inverse=True)
            labels = [(*labels[each // len(levels)], levels[each % len(levels)]) for each in kept]
        return labels, codes

    def _label(self, name: str) -> Any:
        model, has_column = self.fit.model, self.source and name in self.source().names
        if name == model.group and self.frame["group"].ne("").any():
            return self.frame["group"]
        if name == model.time and self.frame["time"].notna().all():
            return self.frame["time"]
        if name not in PERIODS or has_column:
            return self._table(f"by={name!r}").column(name)
        self.require_dates(f"by={name!r}", ", or a table= that has that column")
        dates = self.frame["time"].dt
        return {"year": dates.year, "decade": dates.year // 10 * 10, "month": dates.month}[name]

    def _table(self, asked: str) -> Table:
        if self.source is None:
            raise DataError(f"the fit does not hold the column for {asked}; give table=")
        return self.source().select(self.frame.index.to_numpy())

    def person_years(self, population: Any) -> Floats:
        """Of each row."""
        step = self.fit.recipe.step
        if step is None or step.unit in ("row", "number"):
            raise DataError("a rate is per year, so population= needs a fit with dates in time=")
        steps = _IN_A_YEAR.get(step.unit) or 365.25 / 7 * step.weekdays.count("1")
        if step.cycle:
            steps = step.count * step.periods * (12 if step.cycle == "month" else 1)
        return self._people(population) * (step.count * self.fit.design.stride / steps)

    def _people(self, population: Any) -> Floats:
        group, groups = self.fit.model.group, self.frame["group"]
        if isinstance(population, str):
            table = self._table(f"population={population!r}")
            people = table.numbers(population, table.column(population))
            is_valid = np.isfinite(people) & (people > 0)
            table.require(population, is_valid, people, "a population must be a positive number")
            return people
        if self.frame["key"].duplicated().any():
            raise DataError("rows share a time, so population= must name a column with each row's")
        if group and isinstance(population, Mapping | pd.Series):
            given = {str(as_levels([name])[0]): size for name, size in population.items()}
            if lacking := [name for name in groups.unique() if str(name) not in given]:
                raise DataError(f"population= has no entry for the {group} {lacking[0]!r}")
            sizes = {name: _size(given[str(name)]) for name in groups.unique()}
            return groups.map(sizes).to_numpy(float)
        if self.series.nunique() > 1:
            raise ValueError(
                f"population= must give each {group} its own: as a mapping, or as a column's name"
            )
        return np.full(len(groups), _size(population))


def _size(given: Any) -> float:
    if not is_finite_number(given) or given <= 0:
        shown = repr(given) if np.isscalar(given) else f"a {type(given).__name__}"
        raise ValueError(f"a population must be a positive number or a column's name, not {shown}")
    return float(given)


def observed_rows(fit: RegressionPosterior, term: LagTerm, table: Any) -> CountedRows:
    design, windows = fit.design, fit.design.windows_of(term)
    frame = placed(design).assign(events=design.observed, window=np.arange(design.rows.used))
    if fit.family.link == "logit" and design.strata is None:
        frame["risk"] = expit(Predictor.at_mean(fit).whole())
    unused = design.unused if windows.active is None else None  # their subgroups are not kept
    if unused is not None:
        rest = placed(unused).assign(events=unused.outcome, window=-1)
        frame = pd.concat([frame, rest], ignore_index=True)
    elif windows.active is not None:
        frame = frame[windows.active]
    if not (events := frame["events"].sum()):
        raise DataError(f"the rows of {term.name} have no events")

    @cache
    def source() -> Table:
        calendar, rows = find_rows(fit, table, np.arange(design.rows.used))
        if unused is not None:
            rows = np.r_[rows, find_rows(fit, table, np.arange(len(unused.keys)), unused)[1]]
        return calendar.table.select(rows)

    scale = design.events[term.name] / events
    return CountedRows(fit, frame, windows, None if table is None else source, scale)


def series_column(fit: RegressionPosterior) -> str | None:
    """The fit's group, unless the groups are the seasons of one series, as with `group="year"`."""
    rows = placed(fit.design)
    if fit.model.group and rows["time"].dtype.kind == "M" and rows["time"].is_unique:
        times = rows.groupby("group", sort=False)["time"]
        if (times.max() - times.min()).max() < pd.Timedelta(days=366):
            return None
    return fit.model.group


def series_of(fit: RegressionPosterior, frame: pd.DataFrame) -> "pd.Series[str]":
    """Rows of one series share a population and a baseline."""
    return frame["group"].astype(str) if series_column(fit) else pd.Series("", frame.index)


def placed(rows: Design | UnusedRows | Mapping[str, Any]) -> pd.DataFrame:
    """The columns `key`, `time` and `group`, from the fields that `Calendar.places` gives."""
    fields = rows if isinstance(rows, Mapping) else vars(rows)
    times: Any = np.nan if fields["times"] is None else fields["times"]
    if zone := fields.get("time_zone"):
        times = pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None)
    names, groups = np.array(fields.get("group_names", ()), object), fields.get("groups")
    return pd.DataFrame(
        {"key": fields["keys"], "time": times, "group": "" if groups is None else names[groups]}
    )
