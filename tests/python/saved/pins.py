"""The last draws of seeded fits. They show that a change moved no result,
not that a result is right. A change that means to alter draws runs this file to pin them again."""

import hashlib
import json
import sys

import kinds
import numpy as np
import scipy

from lagwise.base.native import core


def arithmetic():
    """A chain turns a difference in the last digit into another path, so pins hold only where
    the core, NumPy and its linear algebra round alike."""
    matrix = kinds.table()[["x", "z", "w", "y"]].to_numpy()
    results = [matrix, np.exp(matrix), matrix.T @ matrix, *np.linalg.svd(matrix[:40])]
    digest = hashlib.sha256(b"".join(each.tobytes() for each in results)).hexdigest()[:16]
    return f"{core.built_for} {np.__version__} {scipy.__version__} {digest}"


def last_draws(kind):
    fit = kinds.fit(kind)
    return {
        name: np.ravel(values.isel(draw=-1))[-4:].tolist()
        for group in (fit.posterior, fit.smoothness)
        for name, values in group.items()
    }


if __name__ == "__main__":
    found = {"arithmetic": arithmetic(), **{kind: last_draws(kind) for kind in kinds.KINDS}}
    lines = (f"{json.dumps(kind)}: {json.dumps(each)}" for kind, each in found.items())
    with open(sys.argv[1] if sys.argv[1:] else kinds.FOLDER / "pins.json", "w") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
