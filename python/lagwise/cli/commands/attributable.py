"""`lagwise attributable`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from lagwise.cli.console import exit_unless_converged, note, show_csv
from lagwise.cli.options import FileOptions, IntervalLevel, names_listed, option
from lagwise.cli.saved_sites import NEEDS_SITES, BurdenInputs, FitOrRun


def _option(text: str, metavar: str) -> Any:
    return option("Burden", text, metavar=metavar)


def command(
    saved: FitOrRun,
    inputs: BurdenInputs,
    reading: FileOptions,
    by: Annotated[
        list[str] | None,
        _option("year, decade, month, site, a predictor or a column, as in site,decade.", "NAMES"),
    ] = None,
    table: Annotated[
        Path | None,
        _option("The fitted file, or a row for each site, for the columns named.", "FILE"),
    ] = None,
    number: Annotated[bool, option("Burden", "Numbers, and not fractions.", "--number")] = False,
    change: Annotated[
        bool, option("Burden", "The projection less the observed burden.", "--change")
    ] = False,
    term: Annotated[str | None, _option("The lag term, if there are several.", "NAME")] = None,
    reference: Annotated[
        str | None, _option("The exposure to compare with. By default that of minimum risk.", "X")
    ] = None,
    between: Annotated[
        tuple[str, str] | None, _option("Only these exposures, as in 97.5% inf.", "LOW HIGH")
    ] = None,
    direction: Annotated[
        Literal["backward", "forward"] | None,
        _option("By default backward, and forward for a projection.", "backward|forward"),
    ] = None,
    level: IntervalLevel = 0.95,
) -> None:
    """Print the share of events attributable to an exposure, as CSV: observed, or projected.

    For example: lagwise attributable run --by site --shift 2 --change
    """
    from lagwise.api.pooled import Pooled

    fit, sites = inputs.load(saved)
    if isinstance(fit, Pooled) and sites is None:
        raise ValueError(NEEDS_SITES)
    rows = None if table is None else reading.read(table)
    options: dict[str, Any] = inputs.options(reading) | {
        "by": names_listed(by, () if rows is None else rows.columns),
        "table": rows,
        "number": number,
        "change": change,
        "term": term,
        "reference": reference,
        "between": between and [None if end in ("inf", "-inf") else end for end in between],
        "direction": direction,
        "level": level,
    }
    if sites is not None:
        options["sites"] = sites
    result = fit.attributable(**options)
    note(result.attrs["remark"])
    if "feedback" in result.attrs:
        note("Past outcomes are held fixed.")
    show_csv(result if result.index.nlevels > 1 else result.rename_axis("part"))
    exit_unless_converged(fit)
