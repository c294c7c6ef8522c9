"""Does heat raise deaths more in some of London's 983 small areas, or in the deprived ones?

The data are the daily deaths and temperatures of two summers, from Gasparrini (2022), "A tutorial
on the case time series design for small-area analysis". An area has under one death a week, so none
could be fitted alone. The folder has london_msoa.csv.gz, london_msoa_areas.csv with the index of
deprivation, and london_msoa_edges.csv with the pairs of neighbours.

Usage: python examples/london_areas.py FOLDER [FOLDER FOR THE REPORTS]
"""

import argparse
import time
from pathlib import Path

import lagwise as lw

FORMULA = 'death ~ dl(tmean, 3, shape="spline", {}) + ns(doy, df=3):C(year) + C(dow)'
VARIATIONS = {"areas": "vary=spatial(msoa, edges)", "deprivation": "modifier=imd"}
MODEL = {"family": "poisson", "time": "date", "group": "msoa", "strata": ["year", "month"]}
HEAT = {"at": 24, "reference": 16, "ratio": True}


def main(data, folder=None, **options):
    days = lw.read_table(data / "london_msoa.csv.gz")
    days = days.merge(lw.read_table(data / "london_msoa_areas.csv")[["msoa", "imd"]])
    dates = days["date"].dt
    days = days.assign(
        year=dates.year, month=dates.month, doy=dates.day_of_year, dow=dates.day_of_week
    )
    edges = lw.read_table(data / "london_msoa_edges.csv")  # noqa: F841

    fits = {}
    for name, option in VARIATIONS.items():
        began = time.perf_counter()
        fits[name] = lw.fit(FORMULA.format(option), days, **{**MODEL, "seed": 1, **options})
        print(f"Fitted with {option} in {time.perf_counter() - began:.0f} s.")

    print("\nThe relative risk at 24 against 16 degrees, common to the areas:")
    print(fits["areas"].total(**HEAT), end="\n\n")
    print("In the areas where it is lowest and highest:")
    print(fits["areas"].totals(**HEAT).sort_values("mean").iloc[[0, -1]], end="\n\n")
    print("At the 10th, 50th and 90th percentiles of deprivation:")
    print(fits["deprivation"].totals(given=["10%", "50%", "90%"], **HEAT), end="\n\n")
    change = fits["deprivation"].difference("90%", "10%", **HEAT).attrs["probability"]
    print(f"The probability that it is higher at the 90th than at the 10th: {change:.2f}")
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, fit in fits.items():
            fit.report(folder / f"{name}.html", at=HEAT["at"], reference=HEAT["reference"])
    return fits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    main(**vars(parser.parse_args()))
