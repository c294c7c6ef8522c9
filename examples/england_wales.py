"""How do cold and heat raise mortality across regions whose climates differ?

The data are daily deaths and mean temperatures in regions of England and Wales (Gasparrini and
others, The Lancet 2015;386:369-375). The file needs the columns date, region, death and tmean.

Usage: python examples/england_wales.py england_wales.csv [FOLDER FOR THE FITS AND THE REPORT]
"""

import argparse
from pathlib import Path

import pandas as pd

import lagwise as lw

FORMULA = "death ~ dl(tmean, 21, shape='spline') + ns(date, per_year=8) + C(date.dt.day_of_week)"


def main(path, folder=None, **sampling):
    model = {"family": "negbin", "time": "date", "ar": 0, "seed": 1}  # independent, as in the paper
    regions = lw.fit_many(FORMULA, path, by="region", out=folder, **model, **sampling)
    pooled = regions.pool(**sampling)
    print(regions, pooled, sep="\n\n", end="\n\n")

    for title, at in (("cold", "1%"), ("heat", "99%")):
        print(f"Relative risk of {title} ({at}) against each region's temperature of least risk:")
        tables = {
            name: pooled.totals(at=at, ratio=True, alone=name == "alone")
            for name in ("alone", "improved")
        }
        print(pd.concat(tables).drop(columns="sd").round(2), end="\n\n")

    print("Per cent of deaths attributable to temperatures below and above that of least risk:")
    fractions = {name: pooled.site_attributable(name, fit) for name, fit in regions.items()}
    print((100 * pd.concat(fractions)).round(2))

    if folder is not None:
        pooled.report(folder / "pooled.html")
    return regions, pooled


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    main(**vars(parser.parse_args()))
