"""Does a poor supply of tap water raise cholera admissions, and which count family fits them?

The data are daily, from Uvira in the Democratic Republic of the Congo, 2009 to 2014 (Jeandron et
al., PLoS Medicine 2015;12(10):e1001893). The file needs the columns date, cholera and volume.

Usage: python examples/cholera.py uvira_cholera.csv [FOLDER FOR THE FIGURES]
"""

import argparse
from pathlib import Path

import lagwise as lw

FORMULA = "cholera ~ dl(volume, 12) + ns(date, per_year=4)"
FAMILIES = ["poisson", "negbin", "zip", "zinb"]
PER = -1000  # cubic metres of water a day


def report(fits):
    """Prints the comparison, and names the simplest fit that is about as good as the best."""
    comparison = lw.compare(fits)
    print(comparison.round(1).to_string())
    is_close = comparison["elpd_diff"] <= 2 * comparison["se_diff"]
    supported = [name for name in fits if is_close[name]]
    print(f"Within two standard errors of the best: {' and '.join(supported)}.\n")
    return supported[0]


def main(path, folder=None, **sampling):
    table = lw.read_table(path)

    def fit(family, ar):
        model = {"family": family, "time": "date", "ar": ar, "background": False}
        return lw.fit(FORMULA, table, **model, seed=1, **sampling)

    print("The four families, with independent days:")
    independent = {family: fit(family, 0) for family in FAMILIES}
    family = report(independent)
    print(f"The simplest family that the data support is {family}. Its checks say:")
    print(*independent[family].diagnostics().problems or ["No problem."], sep="\n", end="\n\n")

    print("With a rate that follows the recent counts:")
    serial = {f"{each} ar=1": fit(each, 1) for each in ("negbin", "zinb")}
    fits = {family: independent[family], **serial}
    chosen = report(fits)
    print(f"The checks of {chosen}:")
    print(*fits[chosen].diagnostics().problems or ["No problem."], sep="\n", end="\n\n")

    print(f"Relative risk over 12 days of {-PER:,} cubic metres less water, with 95% intervals:")
    for name, each in (independent | serial).items():
        total = each.cumulative(per=PER, ratio=True).iloc[-1]
        mark = "  <- the one to report" * (name == chosen)
        print(
            f"  {name:13}{total['mean']:.2f} ({total['lower']:.2f} to {total['upper']:.2f}){mark}"
        )

    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        fits[chosen].plot(per=PER, ratio=True).savefig(folder / "curve.png", dpi=120)
        fits[chosen].plot_counts().savefig(folder / "counts.png", dpi=120)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    main(**vars(parser.parse_args()))
