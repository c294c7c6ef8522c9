"""How do cold and heat raise mortality across regions whose climates differ, and what would
2 °C of warming change?

The data are daily deaths and mean temperatures in regions of England and Wales (Gasparrini and
others, The Lancet 2015;386:369-375). The file needs the columns date, region, death and tmean.

Usage: python examples/england_wales.py england_wales.csv [FOLDER FOR THE FITS, PLOTS AND REPORT]
"""

import argparse
from pathlib import Path

import pandas as pd

import lagwise as lw

FORMULA = "death ~ dl(tmean, 21, shape='spline') + ns(date, per_year=8) + C(date.dt.day_of_week)"
EXTREMES = {"cold": "1%", "heat": "99%"}


def show(by_region, overall):
    table = pd.concat([by_region, pd.concat({"All": overall})])[["mean", "lower", "upper"]]
    print(
        (100 * table).rename_axis(columns=None).round(2),
        overall.attrs["remark"],
        sep="\n",
        end="\n\n",
    )


def main(path, folder=None, **sampling):
    model = {"family": "negbin", "time": "date", "ar": 0, "seed": 1}  # independent, as in the paper
    regions = lw.fit_many(FORMULA, path, by="region", out=folder, **model, **sampling)
    pooled = regions.pool(**sampling)
    print(regions, pooled, sep="\n\n", end="\n\n")

    for title, at in EXTREMES.items():
        print(
            f"Relative risk of {title} ({at}) against each region's minimum mortality temperature:"
        )
        tables = {
            name: pooled.totals(at=at, ratio=True, alone=name == "alone")
            for name in ("alone", "BLUP")
        }
        print(pd.concat(tables).drop(columns="sd").round(2), end="\n\n")

    print("Per cent of deaths attributable to temperatures below and above the minimum:")
    show(pooled.attributable(regions, by="region"), pooled.attributable(regions))

    print("The change in that if every day were 2 °C warmer, with no adaptation:")
    warmer = {"shift": 2, "change": True}
    show(pooled.attributable(regions, "region", **warmer), pooled.attributable(regions, **warmer))

    if folder is not None:
        for title, at in EXTREMES.items():
            pooled.plot_forest(at=at, ratio=True).savefig(folder / f"forest-{title}.png", dpi=150)
        pooled.report(folder / "pooled.html", sites=regions, shift=2)
    return regions, pooled


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    main(**vars(parser.parse_args()))
