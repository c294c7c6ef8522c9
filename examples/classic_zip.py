"""The classic Metropolis analysis of zero-inflated Poisson counts, from data to histograms.

Usage: python examples/classic_zip.py [FOLDER FOR THE FIGURES]
"""

import sys
from pathlib import Path

import numpy as np

import lagwise as lw


def make_counts(size=1000, zeros=49, total=4820):
    """Simulate until the positive counts have exactly the given number and total."""
    random = np.random.default_rng(1)
    while True:
        counts = random.poisson(5.035, 2 * size)
        positive = counts[counts > 0][: size - zeros]
        if positive.sum() == total:
            return random.permutation(np.r_[np.zeros(zeros, dtype=int), positive])


def main(folder):
    counts = make_counts()
    fit = lw.fit_zip(
        counts,
        sampler="metropolis",
        initial={"theta": [0.1, 0.8, 0.9], "lambda": [10, 20, 100]},
        proposal_variance=0.3,
        warmup=2_000,
        draws=18_000,  # so each of the three chains runs for 20,000 iterations
        keep_warmup=True,
        seed=1,
    )
    diagnostics = fit.diagnostics()
    print(fit, end="\n\n")
    columns = ["mean", "mcse_mean", "acceptance_rate", "ess_spectral", "geweke_z"]
    print(diagnostics.by_chain[columns].round(4), end="\n\n")
    print(diagnostics.table[["gelman_rubin", "gelman_rubin_upper", "rhat"]].round(4), end="\n\n")
    print("Autocorrelations:", diagnostics.autocorrelation()[[1, 5, 10, 50]].round(2), sep="\n")
    print("\nThe exact sampler, for comparison:")
    print(lw.fit_zip(counts, draws=100_000, seed=1).summary().iloc[:, :4].round(4))

    folder.mkdir(parents=True, exist_ok=True)
    figures = {
        "trace_with_burn_in": fit.plot_trace(),
        "trace": fit.plot_trace(warmup=False),
        "autocorrelation": fit.plot_autocorrelation(),
        "ranks": fit.thin(20).plot_ranks(),
        "histograms": fit.plot_posterior(),
        "counts": fit.plot_counts(),
    }
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=120)
    print(f"\nThe figures are in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "classic_zip"))
