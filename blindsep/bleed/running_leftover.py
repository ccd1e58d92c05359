"""The power that a stream's leak filters leave: in each band, a weighted sum of each source's powers.

The model is that of `suppression.leftover`. Its weights take one step towards the Itakura-Saito optimum in each frame.
"""

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Real
from blindsep.suppression.leftover import PLAYED

DECAYS = np.array([[0.45], [0.83]], np.float32)  # in a frame of 16 ms: the reverberation of a dead room, and of a hall
FIRST_WEIGHTS = np.array([[0.1], [0.1], [0.03], [0.01]], np.float32)
"""As parts of the coupling: for the source's power, its two tails, and a loudspeaker's distortion."""
LOUDEST_DECAY = 0.9999  # a loudspeaker stays as it is, but one knock must not count for ever
STEP = 0.08  # on the log of a weight, which then settles within a few syllables
LEAST_WEIGHT = 0.01  # times the first. One that sank further would take too long to come back
MOST_WEIGHTS = np.array([[1], [1], [0.3], [1]], np.float32)
"""As parts of the coupling. More would be the target's own sound, taken for a leak where both always sound."""
OUTLIER = 10.0  # a band that is this many times its prediction holds the track's own sound


class RunningLeftover:
    """In each frame: `predict` as often as the sources' estimates improve, then `learn`. Levels are (track, band)."""

    def __init__(self, tracks: int, bands: int, frames: int) -> None:
        """A leak may be up to `frames` late."""
        self._bases = np.zeros((tracks, frames, len(FIRST_WEIGHTS), bands), np.float32)  # the latest frame first
        self._weights = np.zeros((tracks, tracks, len(FIRST_WEIGHTS), bands), np.float32)  # (source, target, ...)
        self._couplings, self._lags = np.zeros((tracks, tracks, 1, 1), np.float32), np.zeros((tracks, tracks), int)
        self._before: Real = np.zeros((tracks, bands), np.float32)
        self._loudest = np.full(tracks, SILENT_POWER, np.float32)
        self._played = PLAYED[:bands] / PLAYED[:bands].sum()

    def start(self, pair: tuple[int, int], lag: int, coupling: float) -> None:
        """A (source, target) leak that is `lag` frames late. A coupling of 0 ends it."""
        self._lags[pair], self._couplings[pair], self._weights[pair] = lag, coupling, coupling * FIRST_WEIGHTS

    def predict(self, own: Real) -> Real:
        """From the level of each track's own sound in this frame."""
        self._bases[:, 0, 0] = own + self._before
        self._heard = self._bases[np.arange(len(own))[:, None], self._lags] * self._weights
        leftover: Real = self._heard.sum((0, 2))
        return leftover

    def learn(self, own: Real, levels: Real, expected: Real, absence: Real) -> None:
        """`levels` were left where the leftover and the tone were `expected`. `absence` is that of the own voice."""
        ratios = levels / np.maximum(expected, levels / OUTLIER**3)
        surprises = absence * (ratios.clip(max=OUTLIER) - 1) / (1 + (ratios / OUTLIER) ** 2)
        self._weights *= np.exp(STEP * surprises[:, None] * (self._heard / expected[:, None]))
        self._weights.clip(
            self._couplings * LEAST_WEIGHT * FIRST_WEIGHTS, self._couplings * MOST_WEIGHTS, self._weights
        )

        self._bases[:, 0, 0], self._before = own + self._before, own + SILENT_POWER
        self._bases[:, 1:] = self._bases[:, :-1]
        bases = self._bases[:, 0]
        bases[:, 1:3] += (1 - DECAYS) * (self._before[:, None] - bases[:, 1:3])
        played = (bases[:, 1] + own) @ self._played
        self._loudest = np.maximum(played, LOUDEST_DECAY * self._loudest)
        bases[:, 3] = (played * (played / self._loudest))[:, None]  # it grows faster than the sound
