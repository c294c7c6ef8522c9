"""Temperature and deaths, with no knots to choose.

Usage: python examples/temperature.py london.csv [figure.png]

The file needs the columns date, death, tmean and dow.
"""

import sys

import lagwise as lw

days = lw.read_table(sys.argv[1])
fit = lw.fit(
    'death ~ dl(tmean, 21, shape="spline") + ns(date, per_year=8) + C(dow)',
    days,
    family="negbin",
    time="date",
    seed=1,
)
print(fit)
print("\nRelative risks over all lags:", fit.response(at=["1%", "99%"], ratio=True), sep="\n")
print("\nAttributable fractions:", fit.attributable(), sep="\n")
if len(sys.argv) > 2:
    fit.plot(ratio=True).savefig(sys.argv[2], dpi=90)
