"""The default model's arithmetic, for PyTensor and JAX alike: `xp` is their NumPy-like module."""

import numpy as np


def variances_and_weights(xp, solve_lower, knots, level, zeta, drift, slow, u, z):
    """The weights have a row for the autoregression of each order from 1 to 3."""
    q = 1 / (1 + xp.exp(-u))
    r = xp.stack([q[0], -q[0] * q[1], q[0] * q[1] * q[2]])
    first, zero, left = r[0] * (1 - r[1]), 0 * r[0], 1 - r**2
    lower = [r[0], zero, zero, first, r[1], zero]
    weights = xp.stack([*lower, first - r[2] * r[1], r[1] - r[2] * first, r[2]]).reshape((3, 3))
    same, next_to, week = (np.eye(knots - 1, k=-gap) for gap in (0, 1, 7))
    walk = solve_lower(same - week - q[0] * (next_to - week), z)
    places = np.arange(1, knots)
    falls = drift * (0.1 * places + 3 * np.log1p(places)) + zeta * walk
    shares = xp.exp(xp.concatenate([np.zeros(1), -falls]))  # it drifts down, so cannot overflow
    last = xp.stack([left[2], left[2] * left[1], left[2] * left[1] * left[0]])
    bends = level**2 * xp.sqrt(last[2]) * shares / shares.sum()
    return xp.concatenate([bends[:-3], bends[-3:] / last, xp.stack([slow**2])]), weights


def collapsed_log_likelihood(xp, add_at, cholesky, solve_lower, data, variances, weights, sigma):
    """With the coefficients integrated out. Their prior precision is banded, so only its bands are
    computed; `add_at(vector, places, values)` adds them to the flattened cross-products."""
    knots, gram = data["K"], data["S"]
    # A smaller variance would round the cross-products away.
    penalties = 1 / (variances / sigma**2 + 1e-10 / np.diag(gram))
    taps = xp.concatenate([np.ones(1), -weights[2], np.zeros(3)])
    offsets = np.arange(4)
    padded = xp.concatenate([np.zeros(3), penalties[: knots - 3], np.zeros(3)])
    shifted = padded[3 + np.arange(knots)[:, None] - offsets]
    bands = shifted @ (taps[:4, None] * taps[offsets[:, None] + offsets])
    last = differences(3, weights)[:3, :3]  # the last three knots follow lower orders
    corner = (last.T * penalties[knots - 3 : knots]) @ last
    entries = xp.concatenate([bands.ravel(), penalties[knots:], corner.ravel()])
    rows, columns = np.nonzero(np.abs(np.arange(knots) - np.arange(knots)[:, None]) <= 3)
    sources = np.r_[
        4 * np.minimum(rows, columns) + np.abs(rows - columns), 4 * knots + np.arange(10)
    ]
    ends = np.arange(knots - 3, knots)
    in_corner = ((knots + 1) * ends[:, None] + ends).ravel()
    places = np.r_[(knots + 1) * rows + columns, gram.size - 1, in_corner]
    lower = cholesky(add_at(gram.ravel(), places, entries[sources]).reshape(gram.shape))
    explained = (solve_lower(lower, data["s"]) ** 2).sum()
    return (
        0.5 * ((explained - data["yy"]) / sigma**2 + xp.log(penalties).sum())
        - xp.log(xp.diagonal(lower)).sum()
        - (data["n"] - data["q"]) * xp.log(sigma)
    )


def differences(knots, weights):
    """The unit upper triangular matrix that turns coefficients into their innovations."""
    orders = np.clip(knots - 1 - np.arange(knots + 1), 0, 3)
    by_knot = (orders[:, None] == np.arange(1, 4)).astype(float) @ weights
    return np.eye(knots + 1) - sum(by_knot[:, [j]] * np.eye(knots + 1, k=j + 1) for j in range(3))
