"""Effective sample sizes and R-hat."""

import numpy as np
import pandas as pd

from lagwise.arrays import Floats


def convergence_table(names: list[str], draws: Floats) -> pd.DataFrame:
    """`draws` is (parameter, chain, draw). A constant parameter gets missing values."""
    from arviz_stats.base import array_stats

    table = pd.DataFrame(
        np.nan, pd.Index(names, name="parameter"), ["ess_bulk", "ess_tail", "rhat"]
    )
    if (varies := np.ptp(draws, axis=(1, 2)) > 0).any():
        table.loc[varies, "ess_bulk"] = array_stats.ess(draws[varies], method="bulk")
        table.loc[varies, "ess_tail"] = array_stats.ess(draws[varies], method="tail", prob=0.05)
        table.loc[varies, "rhat"] = array_stats.rhat(draws[varies])
    return table
