"""`lagwise study`."""

from pathlib import Path
from typing import Annotated

from lagwise.cli.console import note, show
from lagwise.cli.options import Overwrite, option
from lagwise.cli.outputs import claim

_FILES = ("curves.csv", "max_lag.csv", "curves.png", "max_lag.png")
_SHOWN = ["rmse", "rmse_ratio", "squared_bias", "coverage", "total_coverage", "dimension"]


def command(
    reps: Annotated[int, option("Study", "Repetitions of each experiment.", metavar="N")] = 200,
    seed: Annotated[int, option("Study", "Chooses the series and the draws.", metavar="N")] = 0,
    jobs: Annotated[
        int | None, option("Study", "Processes; by default, one for each core.", metavar="N")
    ] = None,
    progress: Annotated[
        bool | None, option("Study", "By default, a bar is shown on a terminal.")
    ] = None,
    out: Annotated[
        Path, option("Output", "The folder for the tables and figures.", metavar="DIR")
    ] = Path("lagwise-study"),
    overwrite: Overwrite = False,
) -> None:
    """Compare the default prior with five published models on simulated series."""
    paths = [out / name for name in _FILES]
    claim(*paths, overwrite=overwrite)

    from matplotlib import pyplot

    from lagwise.files.writing import write_csv, write_png
    from lagwise.study.experiments import BY_CURVE, BY_MAX_LAG, run_study
    from lagwise.study.figures import plot_by_curve, plot_by_max_lag
    from lagwise.study.tables import score_table

    results = run_study(reps, seed, jobs, progress)
    by_curve, by_max_lag = score_table(results, BY_CURVE), score_table(results, BY_MAX_LAG)
    out.mkdir(parents=True, exist_ok=True)
    for title, table, path in (
        ("Five curves", by_curve, paths[0]),
        ("The maximum lag", by_max_lag, paths[1]),
    ):
        write_csv(table, path)
        show(f"{title}, {reps:,} repetitions")
        show(table[_SHOWN].to_string(float_format="{:.3g}".format) + "\n")
    for figure, path in (
        (plot_by_curve(results), paths[2]),
        (plot_by_max_lag(results, by_max_lag), paths[3]),
    ):
        write_png(figure, path, dpi=100)
        pyplot.close(figure)
    note(f"Wrote {', '.join(_FILES)} in {out}")
