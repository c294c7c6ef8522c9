"""The Stan programs of this folder, through CmdStan."""

import hashlib
import os
import re
import shutil
from pathlib import Path

import cmdstanpy

VERSION = "CmdStan {}.{}".format(*cmdstanpy.cmdstan_version())

# Like lagwise, Stan gets this processor's widest vectors. STAN_FLAGS names the copy of CmdStan's
# main object that is built to match.
BUILD = {"STAN_NO_RANGE_CHECKS": True, "CXXFLAGS_OPTIM": "-march=native", "STAN_FLAGS": "_native"}
# Conda's flags come after CmdStan's -O3, and would lower it to -O2.
os.environ["CPPFLAGS"] = os.environ.get("CPPFLAGS", "") + " -O3"


def build(model, cache):
    here = Path(__file__).parent
    sources = [here / f"{model}.stan", *sorted(here.glob("prior_*.stan"))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    folder = cache / "stan" / digest[:12]
    if not folder.exists():
        folder.mkdir(parents=True)
        for source in sources:
            shutil.copy(source, folder)
    return cmdstanpy.CmdStanModel(
        stan_file=folder / f"{model}.stan", cpp_options=BUILD, stanc_options={"O1": True}
    )


def seconds(output):
    """By Stan's own clock, which leaves out starting the program and reading its files."""
    return float(re.search(r"(\S+) seconds \(Total\)", Path(output).read_text())[1])


def sample(model, data, *, keep, start, seeds, warmup, draws, cache, acceptance=0.8):
    program = build(model, cache)
    for seed in seeds:
        fit = program.sample(
            data,
            chains=4,
            parallel_chains=1,
            iter_warmup=warmup,
            iter_sampling=draws,
            seed=seed,
            inits=start or None,
            adapt_delta=acceptance,
            show_progress=False,
        )
        kept = {name: fit.stan_variable(name) for name in keep}
        kept = {name: flat.reshape(4, draws, *flat.shape[1:]) for name, flat in kept.items()}
        yield sum(map(seconds, fit.csv_files)), kept, int(fit.divergences.sum())
