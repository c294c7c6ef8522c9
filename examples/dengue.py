"""Do warm nights raise dengue in the following months, given each area's level and season?

The data are monthly, from 11 areas of Mato Grosso do Sul in Brazil, 2000 to 2019 (`dengue_MS` of
the R package GHRmodel). The second file lists the pairs of neighbouring areas.

Usage: python examples/dengue.py dengue_ms.csv dengue_ms_edges.csv [FOLDER FOR THE REPORT]
"""

import argparse
from pathlib import Path

import lagwise as lw

FORMULA = """dengue_cases ~ dl(tmin, 6) + spatial(micro_code, edges) + (1 | year)
    + s(month, cyclic=12, by=meso_code) + offset(log(population))"""


def main(path, neighbours, folder=None, **sampling):
    table, edges = lw.read_table(path), lw.read_table(neighbours)  # noqa: F841
    model = {"family": "negbin", "time": "date", "group": "micro_code", "seed": 1, **sampling}
    fits = {
        "independent months": lw.fit(FORMULA, table, ar=0, **model),
        "default": lw.fit(FORMULA, table, **model),
    }
    print(fits["default"], end="\n\n")
    print("The total log relative risk of one degree:")
    for name, fit in fits.items():
        print("  {}: {mean:.3f} (sd {sd:.3f})".format(name, **fit.total().iloc[0]))
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        fits["default"].report(folder / "report.html")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("neighbours", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    main(**vars(parser.parse_args()))
