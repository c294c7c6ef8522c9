"""A fit's results: on the terminal, and in a folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from lagwise.base.errors import DataError
from lagwise.cli.console import note, show, show_csv, show_paragraphs
from lagwise.cli.options import IntervalLevel, Overwrite, by_name, names_listed, option
from lagwise.cli.outputs import claim

if TYPE_CHECKING:
    import pandas as pd

    from lagwise.api.fit import Fit
    from lagwise.report.burden import BurdenTable
    from lagwise.report.scale import Scale
    from lagwise.results.amounts import Per

    Burdens = Sequence[BurdenTable]

REPORT, FIT = "report.html", "fit.nc"
NO_WINDOW = "--csv prints only the curve here, so it takes no --window"
TABLES = (
    "summary.csv",
    "curve.csv",
    "cumulative.csv",
    "critical_windows.csv",
    "response.csv",
    "window.csv",
    "totals.csv",
    "effects.csv",
    "sensitivity.csv",
    "burden.csv",
)


@dataclass(frozen=True)
class Effects:
    per: Annotated[
        list[str] | None,
        option(
            "Output",
            "Give effects for this change in the exposure: a number, iqr, or for one term pm10=10, "
            "which may be repeated. For the ratios of a logged exposure, it is in per cent.",
            metavar="X",
        ),
    ] = None
    joint: Annotated[
        list[str] | None,
        option("Output", "Also print these terms' joint effect, as in pm10,o3.", metavar="TERMS"),
    ] = None
    level: IntervalLevel = 0.95
    ratio: Annotated[
        bool | None,
        option(
            "Output",
            "Effects as ratios, such as relative risks. By default CSV is on the link scale, and "
            "words and the report use ratios for counts and logged outcomes.",
        ),
    ] = None
    at: Annotated[
        list[str] | None,
        option(
            "Output",
            "For non-linear terms: an exposure, or a percentile such as 99%, whose lag curve is "
            "wanted. May be repeated. By default 1% and 99%.",
            metavar="X",
        ),
    ] = None
    reference: Annotated[
        str | None,
        option(
            "Output",
            "For non-linear terms: the exposure to compare with. By default the minimum of a U "
            "shape, a threshold, or the median.",
            metavar="X",
        ),
    ] = None
    given: Annotated[
        list[str] | None,
        option(
            "Output",
            "For curves that vary: the modifier's value, date or percentile, or the level. Where "
            "they vary in several ways, NAME=X for each.",
            metavar="X",
        ),
    ] = None
    window: Annotated[
        tuple[int, int] | None,
        option(
            "Output",
            "Also give the effect, and any response, over these lags.",
            metavar="FIRST LAST",
        ),
    ] = None
    csv: Annotated[
        bool, option("Output", "Print only the curve, or a non-linear response, as CSV.", "--csv")
    ] = False
    sensitivity: Annotated[
        bool,
        option(
            "Output",
            "Refit with a longer lag, other priors, other backgrounds and leads, and compare the "
            "totals.",
            "--sensitivity",
        ),
    ] = False

    def __post_init__(self) -> None:
        from lagwise.report.scale import check_scale

        check_scale(self.amounts, self.level, self.at, self.reference)
        if self.joint and self.csv:
            raise ValueError("--csv prints only the curve, so it takes no --joint")
        if self.window and self.csv and self.at:
            raise ValueError(NO_WINDOW)
        if self.sensitivity and self.csv:
            raise ValueError("--csv prints only the curve; --out writes --sensitivity as CSV")

    @property
    def amounts(self) -> "Per":
        """`--per`, as `per=` takes it."""
        return by_name(self.per or ["1"], "--per")  # type: ignore[no-any-return]

    def scale(self, fit: "Fit") -> "Scale":
        from lagwise.report.scale import Scale

        asked = self.amounts, self.level, self.ratio, self.at, self.reference
        return Scale.of(fit.data, *asked, self.choice)

    @property
    def choice(self) -> Any:
        """`--given`, as `given=` takes it. It stays text, since 007 may be a level."""
        return by_name(self.given, "--given", str) if self.given else None

    def described(self, fit: "Fit") -> "Fit":
        from lagwise.report.variations import as_given

        return type(fit)(as_given(fit.data, self.scale(fit)))

    def curves(self, fit: "Fit", kind: str = "curve") -> "pd.DataFrame | None":
        from lagwise.report.changes import changes

        scale, described = replace(self.scale(fit), ratio=bool(self.ratio)), self.described(fit)
        question, tables = getattr(described, kind), []
        for term in (term for term in fit.terms if kind != "windows" or term.max_lag >= 0):
            for change in changes(described.data, term, scale):
                table = question(term.name, change.per, self.level, scale.ratio, **change.place)
                if change.is_percent:
                    table = table.assign(percent=change.size)
                tables.append(
                    (term.name, self._marked(fit, term.name, table).assign(**change.place))
                )
        return _stacked(tables)

    def responses(self, fit: "Fit", lags: tuple[int, int] | None = None) -> "pd.DataFrame | None":
        tables, described = [], self.described(fit)
        for name in (term.name for term in fit.terms if term.basis is not None):
            table = described.response(
                name, None, self.reference, bool(self.ratio), self.level, lags=lags
            )
            table = self._marked(fit, name, table).assign(reference=table.attrs["reference"])
            tables.append((name, table.rename_axis("exposure")))
        return _stacked(tables)

    def _marked(self, fit: "Fit", term: str, table: "pd.DataFrame") -> "pd.DataFrame":
        """CSV has no place for a table's header."""
        from lagwise.report.variations import which_curve

        if which := which_curve(fit.data, fit.term(term), self.choice):
            table = table.assign(curve=which)
        return table.assign(past_outcomes="held fixed") if "feedback" in table.attrs else table

    def totals(self, fit: "Fit") -> "pd.DataFrame | None":
        """Of the curves that vary, with each value or level as text."""
        from lagwise.report.changes import changes
        from lagwise.report.variations import totals_of
        from lagwise.results.given import label

        scale, tables = replace(self.scale(fit), ratio=bool(self.ratio)), []
        for each in fit.data.variations():
            for change in changes(fit.data, each.curve, scale):
                table = totals_of(fit.data, each, change, scale).assign(**change.place)
                tables.append((each.name, table.rename(index=label).rename_axis("given")))
        return _stacked(tables)

    def others(self, fit: "Fit") -> "pd.DataFrame | None":
        """The terms without lags, with each level or value as text."""
        tables = []
        for name in (term.name for term in fit.data.other_terms):
            table = fit.effect(name, ratio=bool(self.ratio), level=self.level)
            places = table.index.to_frame().astype(str).agg(":".join, axis=1)
            tables.append((name, table.set_axis([*places]).rename_axis("at")))
        return _stacked(tables)

    def choices(self, fit: "Fit") -> "pd.DataFrame | None":
        from lagwise.report.sensitivity import on_scale

        scale = replace(self.scale(fit), ratio=bool(self.ratio))
        return on_scale(fit.data, scale) if self.sensitivity else None

    def tables(self, fit: "Fit", burdens: "Burdens" = ()) -> "dict[str, pd.DataFrame]":
        """Those that the fit has, by the names of their files."""
        curves = (self.curves(fit, kind) for kind in ("curve", "cumulative", "windows"))
        parts = (
            fit.summary(self.level),
            *curves,
            self.responses(fit),
            self.responses(fit, self.window) if self.window else None,
            self.totals(fit),
            self.others(fit),
            self.choices(fit),
            _stacked([(each.title, each.tidy()) for each in burdens], "table"),
        )
        return {name: part for name, part in zip(TABLES, parts, strict=True) if part is not None}

    def burdens(self, fit: "Fit", sites: Any, is_asked: bool = False, **options: Any) -> "Burdens":
        from lagwise.pooling.posterior import PooledPosterior
        from lagwise.report.burden import burden_tables, has_burden

        if sites is None or not isinstance(pooled := fit.data, PooledPosterior):
            return []
        if not (is_asked or has_burden(pooled)):
            return []
        try:
            return burden_tables(pooled, sites, self.scale(fit), **options)
        except DataError as error:
            if is_asked:
                raise
            note(f"There is no burden table: {error}")  # it must not cost the other results
            return []

    def report(self, fit: "Fit", path: Path, burdens: "Burdens" = ()) -> None:
        from lagwise.report.page import write_report

        asked = self.amounts, self.level, self.ratio, self.at, self.reference, self.sensitivity
        write_report(fit.data, path, *asked, burdens, self.choice)

    def show(self, fit: "Fit", burdens: "Burdens" = ()) -> None:
        from lagwise.report.answers import answers
        from lagwise.report.changes import changes
        from lagwise.report.conclusions import conclusions
        from lagwise.report.variations import which_curve

        scale = self.scale(fit)
        if self.csv:
            wants_curves = self.at or any(term.basis is None for term in fit.terms)
            if wants_curves and self.window:
                raise ValueError(NO_WINDOW)
            table = self.curves(fit) if wants_curves else self.responses(fit, self.window)
            if table is None:
                raise ValueError("--csv prints the lag curve, but the fit has no dl() term")
            show_csv(table)
            note(fit.rows)
            is_converged = fit.sampling.check and not fit.convergence_problems
            for sentence in (*fit.remarks, *(fit.diagnostics().problems if is_converged else ())):
                note(sentence)
            return
        described = self.described(fit)
        joint = self._joint(described, scale) if self.joint else None
        show(fit)
        for change in (each for term in fit.terms for each in changes(described.data, term, scale)):
            which = which_curve(fit.data, change.term, self.choice)
            show(f"\nFor {change.in_subgroup}{', ' * bool(which)}{which}:")
            for question, answer in answers(described.data, change, scale, self.window):
                show(f"  {question}: {answer}")
        if joint:
            show(joint)
        if fit.sampling.check and fit.terms and not fit.convergence_problems:
            show_paragraphs(conclusions(fit.data, scale))
        if self.sensitivity:
            _show_sensitivity(fit, scale)
        for each in burdens:
            _show_burden(each, scale)

    def _joint(self, fit: "Fit", scale: "Scale") -> str:
        from lagwise.report.answers import joint_answer

        names = names_listed(self.joint, [term.name for term in fit.terms])
        words, answer = joint_answer(fit.data, names, scale)
        return f"\nFor {words}, together:\n  {scale.measure} over all lags: {answer}"


def _show_burden(burden: "BurdenTable", scale: "Scale") -> None:
    import pandas as pd

    caption, cells = next(burden.cells(scale))
    show(f"\n{burden.title}. {caption}:")
    show(pd.DataFrame(cells.rows, columns=cells.headings).to_string(index=False, max_rows=60))
    show_paragraphs([burden.remark])


def _show_sensitivity(fit: "Fit", scale: "Scale") -> None:
    from lagwise.report.sensitivity import on_scale, remarks
    from lagwise.results.alternatives import by_change

    table = on_scale(fit.data, scale)
    for words, part in by_change(table):
        show(f"\n{scale.measure} over all lags under other choices, for {words}:")
        for label, row in part.iterrows():
            show(f"  {label}: {scale.effect(row['mean'], row['lower'], row['upper'])}")
    show_paragraphs([" ".join(remarks(table))])


def _stacked(
    tables: "list[tuple[str, pd.DataFrame]]", level: str = "term"
) -> "pd.DataFrame | None":
    """One after another, under their names if there are several."""
    import pandas as pd

    if not tables:
        return None
    names, parts = zip(*tables, strict=True)
    stacked: pd.DataFrame = pd.concat(parts, keys=names, names=[level])
    stacked = stacked.rename_axis([name or "lag" for name in stacked.index.names])  # mixed units
    return stacked if len(set(names)) > 1 else stacked.droplevel(level)


@dataclass(frozen=True)
class ResultFolder:
    out: Annotated[
        Path | None,
        option("Output", "A folder for the report, the tables and the saved fit.", metavar="DIR"),
    ] = None
    overwrite: Overwrite = False

    def claim(self, *, with_fit: bool = True) -> None:
        if self.out:
            names = [REPORT, *TABLES] + [FIT] * with_fit
            claim(*(self.out / name for name in names), overwrite=self.overwrite)

    def write(
        self,
        fit: "Fit",
        effects: Effects | None = None,
        burdens: "Burdens" = (),
        *,
        with_fit: bool = True,
    ) -> None:
        if not self.out:
            return
        from lagwise.base.atomic import replacing_together
        from lagwise.files.writing import write_csv

        effects = effects or Effects()
        tables = effects.tables(fit, burdens)
        with replacing_together(self.out, [FIT] * with_fit + [*tables, REPORT]) as scratch:
            self.claim(with_fit=with_fit)  # another run may have taken the folder meanwhile
            if with_fit:
                fit.save(scratch[FIT])
            for name, table in tables.items():
                write_csv(table, scratch[name])
            effects.report(fit, scratch[REPORT], burdens)
            for name in {*TABLES} - {*tables}:
                (self.out / name).unlink(missing_ok=True)  # it belongs to the fit being replaced
        note(f"Wrote {self.out / REPORT}, with the tables{' and the fit' * with_fit} beside it.")
