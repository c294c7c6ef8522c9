"""`lagwise demo`."""

from itertools import count
from pathlib import Path

from lagwise.cli.console import exit_unless_converged, note, show
from lagwise.cli.options import Seed

_FORMULA = "unemployment_change ~ dl(gdp_growth, 12)"


def command(seed: Seed = 1) -> None:
    """Fit real data: how US unemployment follows growth, 1959 to 2009."""
    import pandas as pd

    from lagwise.data import US_ECONOMY
    from lagwise.fitting import fit

    table = pd.read_csv(US_ECONOMY)
    result = fit(_FORMULA, table, seed=seed)
    show(result)
    names = (f"lagwise-demo{f'-{number}' if number > 1 else ''}.png" for number in count(1))
    path = next(path for path in map(Path, names) if not path.exists())
    result.plot().savefig(path, dpi=150)
    note(f"Saved {path}")
    exit_unless_converged(result)
