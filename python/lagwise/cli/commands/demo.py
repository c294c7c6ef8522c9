"""`lagwise demo`."""

from itertools import count
from pathlib import Path

from lagwise.cli.console import exit_unless_converged, note, show, show_paragraphs
from lagwise.cli.options import Seed
from lagwise.cli.outputs import claim
from lagwise.cli.results import Effects, ResultFolder

_FORMULA = "unemployment_change ~ dl(gdp_growth, 12)"
_SCALE = "~ abs(gdp_growth - 0.8)"  # booms and slumps are noisier than ordinary quarters
_QUESTION = (
    "How does unemployment follow economic growth? For each US quarter from 1959 to 2009, "
    "gdp_growth is the per cent growth of real GDP, and unemployment_change is the change in the "
    "unemployment rate, in percentage points. The model lets booms and slumps be noisier than "
    "other quarters. (Public domain: FRED and the Bureau of Labor Statistics, compiled for "
    "statsmodels.)"
)


def command(folder: ResultFolder, seed: Seed = 1) -> None:
    """Fit real data that comes with lagwise, say what was found, and save a plot."""
    from lagwise.api.fitting import fit
    from lagwise.data import US_ECONOMY
    from lagwise.files.reading import read_table
    from lagwise.files.writing import write_png

    names = (f"lagwise-demo{f'-{number}' * (number > 1)}.png" for number in count(1))
    place = folder.out or Path()
    plot = next(path for path in map(place.joinpath, names) if not path.exists())
    claim(plot, overwrite=True)  # its name is new
    folder.claim()

    show_paragraphs([_QUESTION])
    show("")
    result = fit(_FORMULA, read_table(US_ECONOMY), time="quarter", scale=_SCALE, seed=seed)
    Effects().show(result)
    folder.write(result)
    write_png(result.plot(), plot, dpi=150)
    note(f"\nSaved the plot as {plot}. For your own data, see: lagwise fit --help")
    exit_unless_converged(result)
