"""The options that say what the model is."""

from collections.abc import Container
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lagwise.cli.options import FileOptions, Sampler, names_listed, option

if TYPE_CHECKING:
    import pandas as pd

    from lagwise.api.fit import Fit
    from lagwise.formula.specification import Specification

FormulaText = Annotated[
    str,
    typer.Argument(
        metavar="FORMULA", help="Such as 'death ~ dl(pm10, 40) + ns(date, per_year=7) + C(dow)'."
    ),
]


def _option(metavar: str, text: str) -> Any:
    return option("Model", text, metavar=metavar)


Extremes = Annotated[
    str, _option("refuse|keep", "Keep values that look like missing codes, such as -999.")
]


@dataclass(frozen=True)
class Model:
    family: Annotated[str, _option("NAME", "Such as gaussian, negbin, binomial or cox.")] = (
        "gaussian"
    )
    time: Annotated[
        str | None,
        _option("COLUMNS", "Such as date, or year,month,day. Without it, rows are consecutive."),
    ] = None
    step: Annotated[
        str | None,
        _option(
            "TEXT",
            "Such as day, '2 weeks', or 'trading day', which skips holidays. By default it is "
            "found from --time.",
        ),
    ] = None
    group: Annotated[
        str | None, _option("COLUMNS", "Tells stacked series apart. Each gets its own intercept.")
    ] = None
    exposures: Annotated[
        Path | None,
        _option("FILE", "Lagged columns come from here, matched by --time and any --group it has."),
    ] = None
    subset: Annotated[
        str | None,
        _option("TEST", "The outcome rows to use, as in 'year > 1990'. The rest supply lags."),
    ] = None
    missing: Annotated[
        str, _option("drop|fill", "Drop the rows that need a missing exposure, or fill short gaps.")
    ] = "drop"
    ar: Annotated[
        int | None,
        _option(
            "N", "The order of the errors' autoregression; 0 states that rows are independent."
        ),
    ] = None
    zero: Annotated[
        str | None, _option("FORMULA", "The log odds of a structural zero, as in '~ C(season)'.")
    ] = None
    scale: Annotated[str | None, _option("FORMULA", "The log of the errors' sd.")] = None
    strata: Annotated[
        list[str] | None, _option("COLUMNS", "Conditioned out, as in year,month,dow.")
    ] = None
    trials: Annotated[str | None, _option("COLUMN|N", "The number of binomial trials.")] = None
    weights: Annotated[str | None, _option("COLUMN", "Proportional to a row's precision.")] = None
    neighbours: Annotated[
        Path | None, _option("FILE", "Pairs of neighbouring areas, for spatial(area, neighbours).")
    ] = None
    extremes: Extremes = "refuse"
    feedback: Annotated[
        bool, option("Model", "With a lagged outcome, effects are impulse responses.")
    ] = True
    background: Annotated[
        bool | None,
        option("Model", "Adjust for trend, season and shared time effects. On for a time series."),
    ] = None
    robust: Annotated[
        bool | None,
        option(
            "Model",
            "Widen intervals for correlated or heteroscedastic errors. On for a time series.",
        ),
    ] = None
    clusters: Annotated[
        str | None,
        _option("COLUMN", "Errors may be correlated within these; as robust= in Python."),
    ] = None

    def specification(self, formula: str, columns: Container[Any]) -> "Specification":
        from lagwise.formula.specification import Specification

        settings = asdict(self)
        del settings["subset"], settings["neighbours"], settings["exposures"]
        if settings.pop("clusters") is not None:
            if self.robust is False:
                raise ValueError("--clusters needs robust intervals, so it takes no --no-robust")
            settings["robust"] = self.clusters
        settings["strata"] = tuple(names_listed(self.strata, columns))
        if self.trials and self.trials.isdecimal() and self.trials not in columns:
            settings["trials"] = int(self.trials)
        return Specification(formula, **settings)

    def scope(self) -> dict[str, Any]:
        from lagwise.files.reading import read_table

        return {"neighbours": read_table(self.neighbours)} if self.neighbours else {}

    def fit(
        self, formula: str, table: "pd.DataFrame", sampler: Sampler, reading: FileOptions
    ) -> "Fit":
        from lagwise.api.fit import Fit
        from lagwise.api.fitting import fit_specification

        specification = self.specification(formula, table.columns)
        data = fit_specification(
            specification,
            table,
            sampler.options,
            scope=self.scope(),
            subset=self.subset,
            exposures=reading.companion(self.exposures),
        )
        return Fit(data)
