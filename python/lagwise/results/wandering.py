"""What the background may do after the fitted times, as a path in each draw."""

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.mcmc.variables import pooled
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.predictor import term_variable


class Wandering:
    """Each part's departure from what its coefficients say has the spread of its `unseen`."""

    def __init__(
        self, fit: RegressionPosterior, times: Floats, random: np.random.Generator
    ) -> None:
        """`times` are those of the rows, which `step` takes by number."""
        term = fit.background
        assert term is not None
        scales = term.scales(fit.adjusted)
        unseen = {place: term.parts[place].unseen(times, term.times) for place in scales}
        places = [place for place, sizes in unseen.items() if sizes.any()]
        self._times, self._random = times, random
        self._variances = np.reshape([unseen[k] ** 2 for k in places], (len(places), len(times))).T
        self._scales = np.reshape([scales[k] for k in places], (len(places), fit.draw_count))
        self._memories = np.array([term.parts[k].memory for k in places])
        self._functions = term.functions(times)
        self._draws = np.ascontiguousarray(pooled(term_variable(fit.adjusted, term.name)).T)
        self.restart()

    def restart(self) -> None:
        """For another series."""
        self._row: int | None = None
        self._departures = np.zeros_like(self._scales)

    def step(self, row: int) -> Floats:
        """The background in each draw, at a later row of the series."""
        added = self._variances[row]
        if self._row is not None:
            kept = np.exp((self._times[self._row] - self._times[row]) / self._memories)
            added = (added - kept**2 * self._variances[self._row]).clip(0)
            self._departures *= kept[:, None]
        noise = self._random.standard_normal(self._scales.shape)
        self._departures += np.sqrt(added)[:, None] * self._scales * noise
        self._row = row
        return np.asarray(
            (self._functions[row : row + 1] @ self._draws)[0] + self._departures.sum(0)
        )

    def learn(self, observed: float, simulated: Floats) -> Floats:
        """Moves the departures as an ensemble Kalman filter does. Returns each draw's change."""
        centred = simulated - simulated.mean()
        gains = self._departures @ centred / (centred @ centred or 1)
        # The update is linear, so a wild outcome must not be followed beyond all the draws.
        changes = np.outer(gains, np.clip(observed, simulated.min(), simulated.max()) - simulated)
        self._departures += changes
        return np.asarray(changes.sum(axis=0))
