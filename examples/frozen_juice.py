"""How much does frost in Florida raise the price of orange juice, and how sure can we be?

The data are monthly, 1950 to 2000 (Stock and Watson, Introduction to Econometrics, 2007; they are
FrozenJuice in the R package AER). The file needs the columns month, price, ppi and fdd.

Usage: python examples/frozen_juice.py frozen_juice.csv [FOLDER FOR THE FIGURES]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import lagwise as lw

FORMULA = "change ~ dl(fdd, 18)"
MODELS = {
    "constant noise": {},
    "uneven noise": {"scale": "~ fdd + ns(month, df=4)"},
    "uneven, heavy tails": {"scale": "~ fdd + ns(month, df=4)", "family": "student"},
}


def main(path, folder=None, **sampling):
    table = lw.read_table(path)
    table["change"] = 100 * np.log(table["price"] / table["ppi"]).diff()
    fits = {
        name: lw.fit(FORMULA, table, time="month", seed=1, **options, **sampling)
        for name, options in MODELS.items()
    }
    for name, fit in fits.items():
        print(f"The checks of the model with {name}:")
        print(*fit.diagnostics().problems or ["No problem."], sep="\n", end="\n\n")
    print(lw.compare(fits).round(1).to_string(), end="\n\n")

    for title, lag in (("in the same month", 0), ("after 18 months", 18)):
        print(f"Per cent change in the real price for one freezing degree day, {title}:")
        effects = {name: fit.cumulative().loc[lag] for name, fit in fits.items()}
        print(pd.DataFrame(effects).T.round(3), end="\n\n")
    print(
        "The models weigh the months differently. With constant noise a few hard frosts decide\n"
        "the curve, and the robust step allows for how their effects differ. Uneven noise gives\n"
        "them less weight, and heavy tails less again. So the last model describes a typical\n"
        "frost, and not the average over all frosts, which the rare price spikes dominate."
    )

    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, fit in fits.items():
            fit.plot().savefig(folder / f"{name.replace(',', '').replace(' ', '_')}.png", dpi=120)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    main(**vars(parser.parse_args()))
