"""A fit's results: on the terminal, and in a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from lagwise.cli.console import note, show, show_csv, show_paragraphs
from lagwise.cli.options import Level, Overwrite, option
from lagwise.cli.outputs import claim

if TYPE_CHECKING:
    import pandas as pd

    from lagwise.results.fit import Fit

_REPORT, _FIT = "report.html", "fit.nc"
_TABLES = ("summary.csv", "curve.csv", "cumulative.csv")


@dataclass(frozen=True)
class Effects:
    per: Annotated[
        float, option("Output", "Give effects for this change in the exposure.", metavar="X")
    ] = 1
    level: Level = 0.95
    ratio: Annotated[
        bool | None,
        option(
            "Output",
            "Effects as ratios, such as relative risks. By default CSV is on the link scale, and "
            "words and the report use ratios for counts and logged outcomes.",
        ),
    ] = None
    window: Annotated[
        tuple[int, int] | None,
        option("Output", "Also print the effect over these lags.", metavar="FIRST LAST"),
    ] = None
    csv: Annotated[bool, option("Output", "Print only the curve, as CSV.", "--csv")] = False

    def __post_init__(self) -> None:
        from lagwise.report.scale import check_scale

        check_scale(self.per, self.level)
        if self.window and self.csv:
            raise ValueError("--csv prints only the curve, so it takes no --window")

    def table(self, fit: "Fit", cumulative: bool = False) -> "pd.DataFrame":
        """The curve; with several terms, one after another under their names."""
        import pandas as pd

        names = [term.name for term in fit.terms or [fit.term()]]
        question = fit.cumulative if cumulative else fit.curve
        tables = {name: question(name, self.per, self.level, bool(self.ratio)) for name in names}
        return pd.concat(tables, names=["term"]) if len(names) > 1 else tables[names[0]]

    def show(self, fit: "Fit") -> None:
        from lagwise.report.answers import answers
        from lagwise.report.finding import finding
        from lagwise.report.scale import Scale

        scale = Scale.of(fit, self.per, self.level, self.ratio)
        if self.csv:
            show_csv(self.table(fit))
            note(fit.rows)
            is_converged = fit.sampling.check and not fit.convergence_problems
            for sentence in (*fit.remarks, *(fit.diagnostics().problems if is_converged else ())):
                note(sentence)
            return
        show(fit)
        for term in fit.terms:
            show(f"\nFor a change of {self.per:+g} in {term.name}:")
            for question, answer in answers(fit, term, scale, self.window):
                show(f"  {question}: {answer}")
        if fit.sampling.check and fit.terms and not fit.convergence_problems:
            show_paragraphs(finding(fit, scale))


@dataclass(frozen=True)
class ResultFolder:
    out: Annotated[
        Path | None,
        option("Output", "A folder for the report, the tables and the saved fit.", metavar="DIR"),
    ] = None
    overwrite: Overwrite = False

    def claim(self, *, with_fit: bool = True) -> None:
        if self.out:
            names = [_REPORT, *_TABLES] + [_FIT] * with_fit
            claim(*(self.out / name for name in names), overwrite=self.overwrite)

    def write(self, fit: "Fit", effects: Effects | None = None, *, with_fit: bool = True) -> None:
        if not self.out:
            return
        from lagwise.files.writing import write_csv
        from lagwise.report.page import write_report
        from lagwise.storage.netcdf import save

        self.claim(with_fit=with_fit)  # another run may have taken the folder meanwhile
        self.out.mkdir(parents=True, exist_ok=True)
        effects = effects or Effects()
        if with_fit:
            save(fit, self.out / _FIT)
        summary, curve, cumulative = (self.out / name for name in _TABLES)
        write_csv(fit.summary(effects.level), summary)
        for path in (curve, cumulative):
            if fit.terms:
                write_csv(effects.table(fit, cumulative=path == cumulative), path)
            else:
                path.unlink(missing_ok=True)  # it belongs to the fit that is being replaced
        write_report(fit, self.out / _REPORT, effects.per, effects.level, effects.ratio)
        note(f"Wrote {self.out / _REPORT}, with the tables{' and the fit' * with_fit} beside it.")
