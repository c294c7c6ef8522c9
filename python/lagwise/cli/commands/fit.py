"""`lagwise fit`."""

import re

from lagwise.cli.console import exit_unless_converged
from lagwise.cli.model import FormulaText, Model
from lagwise.cli.options import FileOptions, ManySites, Pooling, Sampler, TableFile
from lagwise.cli.results import NO_WINDOW, Effects, ResultFolder


def command(
    file: TableFile,
    formula: FormulaText,
    model: Model,
    effects: Effects,
    folder: ResultFolder,
    sampler: Sampler,
    reading: FileOptions,
    sites: ManySites,
    pooling: Pooling,
) -> None:
    """Fit a distributed lag model to a table.

    For example: lagwise fit city.csv 'death ~ dl(pm10, 40) + ns(date, per_year=7) + C(dow)'
    --family negbin --time date --per 10 --out results

    In a formula, dl(x, 40) is the effect of x over lags 0 to 40, ns() is a spline, C() is a
    factor, and offset() is an offset. Put `backticks` around a name with odd characters.
    """
    has_lags = re.search(r"\bdl\s*\(", formula)
    if effects.csv and not has_lags:
        raise ValueError("--csv prints the lag curve, but the formula has no dl() term")
    if effects.sensitivity and not has_lags:
        raise ValueError("--sensitivity is about a lag curve, but the formula has no dl() term")
    if (effects.at or effects.reference) and "shape" not in formula:
        raise ValueError("--at and --reference need a term such as dl(x, 21, shape='spline')")
    if effects.window and effects.csv and "shape" not in formula:
        raise ValueError(NO_WINDOW)
    if effects.sensitivity and sites.by is not None:
        raise ValueError("--sensitivity refits one model's rows, so it cannot go with --by")
    if pooling != Pooling() and (sites.by is None or not sites.pool):
        raise ValueError("--predictors, --levels and --percentiles need --by, without --no-pool")
    if sites.by is not None:
        from lagwise.cli.sites import run_sites

        return run_sites(sites, pooling, file, formula, model, effects, folder, sampler, reading)
    folder.claim()
    fit = model.fit(formula, reading.read(file), sampler, reading)
    try:
        effects.show(fit)
    finally:  # a closed pipe must not cost the saved results
        folder.write(fit, effects)
    exit_unless_converged(fit)
