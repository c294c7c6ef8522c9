"""Measures lagwise, alone and beside other programs, and prints Markdown tables.

The peers are installed under benchmarks/.cache on first use, from PyPI and, with micromamba, from
conda-forge. The exit status is 1 if a check of correctness fails. It needs Linux.
"""

import argparse
import os
import sys
import time
from pathlib import Path

# Before NumPy loads. The peers inherit these.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import accuracy
import agreement
import burdens
import calibration
import check_rates
import cities
import cohorts
import count_intervals
import cox
import features
import filling
import forecasts
import histories
import honesty
import maps
import moves
import pooling
import real_deaths
import scaling
import site_scaling
import speed
import surfaces
import varying
import whole_analyses
import wild_values
from peers import SAMPLERS, Peers
from tables import hardware

PARTS = {
    "whole-analyses": whole_analyses.whole_analyses,
    "gaussian": speed.gaussian,
    "counts": speed.counts,
    "zip": speed.plain_zip,
    "chicago": speed.chicago,
    "london": surfaces.london,
    "districts": maps.speed,
    "district-coverage": maps.coverage,
    "sparse-intercepts": maps.sparse_intercepts,
    "features": features.features,
    "moves": moves.moves,
    "scaling": scaling.scaling,
    "sites": site_scaling.site_scaling,
    "leaks": scaling.leaks,
    "accuracy": accuracy.accuracy,
    "fresh": accuracy.fresh,
    "lasting": accuracy.lasting,
    "histories": histories.histories,
    "harder": accuracy.harder,
    "totals": accuracy.totals,
    "long-lags": accuracy.long_lags,
    "awkward": honesty.awkward,
    "awkward-varied": honesty.awkward_varied,
    "clean": honesty.clean,
    "placebos": real_deaths.placebos,
    "unadjusted": real_deaths.unadjusted,
    "heat-wave": real_deaths.heat_wave,
    "joined": cohorts.joined,
    "windows": cohorts.windows,
    "forecasts": forecasts.forecasts,
    "count-coverage": count_intervals.count_coverage,
    "family-choice": count_intervals.family_choice,
    "serial-counts": count_intervals.serial_counts,
    "cox-coverage": cox.coverage,
    "surfaces": surfaces.accuracy,
    "modifier": varying.modifier,
    "by-level": varying.by_level,
    "varying-speed": varying.speed,
    "adaptation": varying.adaptation,
    "pooling": pooling.pooling,
    "cities": cities.coverage,
    "cities-speed": cities.speed,
    "north-west": cities.north_west,
    "projections": burdens.projections,
    "burden-speed": burdens.speed,
    "filling": filling.filling,
    "checks": check_rates.check_rates,
    "wild-values": wild_values.wild_values,
    "agreement": agreement.agreement,
    "calibration": calibration.calibration,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks/run", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    add("--only", default="", metavar="REGEX", help="run only the cases whose names match")
    add("--samplers", nargs="*", choices=SAMPLERS, default=SAMPLERS, help="the peers to time")
    add("--seeds", type=int, default=3, help="runs of each timed case (3)")
    add("--draws", type=int, default=1000, help="kept from each chain of a timed run (1000)")
    add("--series", type=int, help="simulations of each case, in place of the part's own number")
    add("--sites", type=int, default=500, help="how many to fit and pool (500)")
    add("--time-limit", type=float, default=1800, help="seconds for one call of a peer (1800)")
    add("--python", type=Path, help="a Python that already has peers/requirements.txt")
    add("--conda", type=Path, help="a conda environment that already has peers/environment.yml")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no part is named {min(unknown)!r}")
    options.peers = Peers(options.python, options.conda, options.time_limit)
    return options


def main() -> int:
    options = parse_arguments()
    print(hardware(), flush=True)
    failed = False
    for name in options.parts or PARTS:
        began = time.monotonic()
        table = PARTS[name](options)
        print(f"\n{table}\n\nPart `{name}` took {time.monotonic() - began:.0f} s.", flush=True)
        failed |= table.failed
    if options.peers.versions:
        print(f"\nPeers: {', '.join(sorted(options.peers.versions))}.")
    return failed


if __name__ == "__main__":
    sys.exit(main())
