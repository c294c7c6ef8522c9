"""The default model's arithmetic, for PyTensor and JAX alike: `xp` is their NumPy-like module."""

import numpy as np


def variances_and_weights(xp, knots, level, zeta, drift, slow, u, z):
    q = 1 / (1 + xp.exp(-u))
    r = xp.stack([q[0], -q[0] * q[1], q[0] * q[1] * q[2]])
    first = r[0] * (1 - r[1])
    weights = xp.stack([first - r[2] * r[1], r[1] - r[2] * first, r[2]])
    falls = 0.1 + 3 * np.log1p(1 / np.arange(1, knots))
    walk = xp.concatenate([np.zeros(1), -xp.cumsum(drift * falls + zeta * z)])
    shares = xp.exp(walk)  # it starts at zero and drifts down, so it does not overflow
    total = level**2 * xp.sqrt((1 - r[0] ** 2) * (1 - r[1] ** 2) * (1 - r[2] ** 2))
    return xp.concatenate([total * shares / shares.sum(), xp.stack([slow**2])]), weights


def collapsed_log_likelihood(xp, add_at, cholesky, solve_lower, data, variances, weights, sigma):
    """With the coefficients integrated out. Their prior precision is banded, so only its bands are
    computed; `add_at(vector, places, values)` adds them to the flattened cross-products."""
    knots, gram = data["K"], data["S"]
    # A smaller variance would round the cross-products away.
    penalties = 1 / (variances / sigma**2 + 1e-10 / np.diag(gram))
    taps = xp.concatenate([np.ones(1), -weights, np.zeros(3)])
    offsets = np.arange(4)
    padded = xp.concatenate([np.zeros(3), penalties])
    shifted = padded[3 + np.arange(knots)[:, None] - offsets]
    bands = shifted @ (taps[:4, None] * taps[offsets[:, None] + offsets])
    entries = xp.concatenate([bands.ravel(), penalties[knots:]])
    rows, columns = np.nonzero(np.abs(np.arange(knots) - np.arange(knots)[:, None]) <= 3)
    sources = np.append(4 * np.minimum(rows, columns) + np.abs(rows - columns), 4 * knots)
    places = np.append((knots + 1) * rows + columns, gram.size - 1)
    lower = cholesky(add_at(gram.ravel(), places, entries[sources]).reshape(gram.shape))
    explained = (solve_lower(lower, data["s"]) ** 2).sum()
    return (
        0.5 * ((explained - data["yy"]) / sigma**2 + xp.log(penalties).sum())
        - xp.log(xp.diagonal(lower)).sum()
        - (data["n"] - data["q"]) * xp.log(sigma)
    )


def differences(knots, weights):
    """The unit upper triangular matrix that turns coefficients into their innovations."""
    shifts = np.zeros((3, knots + 1, knots + 1))
    shifts[:, :knots, :knots] = [np.eye(knots, k=k) for k in (1, 2, 3)]
    return np.eye(knots + 1) - sum(weights[k] * shifts[k] for k in range(3))
