"""One leak in a stream: a filter across past frames in each bin, and the power that the filter leaves.

    leak[t, f] = Σ_τ h[t, τ, f] source[t - τ, f]

h is the state of a Kalman filter (after Enzner and Vary 2006). The target's own sound is the observation noise, so h
all but stops in double talk. The leftover is a weighted sum of the source's powers, as in `suppression.leftover`, and
its weights take one step towards the Itakura-Saito optimum in each frame. Frames are about 13 ms apart.
"""

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Complex, Real, power
from blindsep.dsp.bands import Bands
from blindsep.suppression.leftover import PLAYED

TAPS = 10  # more gain nothing on people who sway
FIRST_DOUBT, DOUBT_DECAY = 0.5, 0.6  # h's variance at the start: as a part of the coupling, and from tap to tap
COMMON_DRIFT = 3e-3  # what a frame adds to it, as a part of h: a sway turns all taps together
OWN_DRIFT = 1e-4  # and each reflection a little on its own
MOST_DOUBT = 10.0  # times the first. In a bin that the source never sounds in, it would grow without end
LEAST_SIZE = 0.01  # of the first doubt, so that a tap of 0 drifts too
DECAYS = np.array([[0.5], [0.85]], np.float32)  # the reverberation of a dead room, and of a hall
FIRST_WEIGHTS = np.array([[0.1], [0.1], [0.03], [0.01]], np.float32)
"""As parts of the coupling: for the source's power, its two tails, and a loudspeaker's distortion."""
LOUDEST_DECAY = 0.9999  # a loudspeaker stays as it is, but one knock must not count for ever
STEP = 0.07  # on the log of a weight, which then settles within a few syllables
LEAST_WEIGHT = 0.01  # times the first. One that sank further would take too long to come back
MOST_WEIGHTS = np.array([[1], [1], [0.3], [1]], np.float32)
"""As parts of the coupling. More would be the target's own sound, taken for a leak where both always sound."""


class LeakFilter:
    """In each frame: `advance`, then `predict` as often as the source's estimate improves, then `learn`."""

    def __init__(self, delay: float, coupling: float, bins: int, bands: Bands) -> None:
        """`delay` is in frames, `coupling` a guess at the leak's power over the source's, and `bins` are filtered."""
        self._bands, self._bins = bands, bins
        self._skipped = max(0, int(delay) - 1)  # frames overlap, so a leak starts to show one before its delay
        doubts = FIRST_DOUBT * coupling * DOUBT_DECAY ** np.abs(np.arange(TAPS) + self._skipped - delay)
        self._doubts = doubts.astype(np.float32)
        self._taps = np.zeros((bins, TAPS), np.complex64)
        self._covariance = np.tile(np.diag(doubts).astype(np.complex64), (bins, 1, 1))
        self._weights = np.tile(coupling * FIRST_WEIGHTS, bands.count)
        self._bounds = coupling * LEAST_WEIGHT * FIRST_WEIGHTS, coupling * MOST_WEIGHTS
        self._bin_weights = bands.at_bins(self._weights)
        self._bases = np.zeros_like(self._bin_weights)
        self._loudest = SILENT_POWER
        self._played = bands.averages @ PLAYED[: bands.count] / PLAYED[: bands.count].sum()

    def advance(self, history: Complex) -> None:
        """`history` is the source's own (frame, bin) sound, the latest first. That one may change before `predict`."""
        self._source = history[self._skipped : self._skipped + TAPS]
        self._from_past = np.einsum("ft,tf->f", self._taps[:, 1:], self._source[1:, : self._bins])
        before = power(self._source[1]) + SILENT_POWER
        self._bases[1:3] += (1 - DECAYS) * (before - self._bases[1:3])
        played = float((self._bases[1] + before + power(self._source[0]) * bool(self._skipped)) @ self._played)
        self._loudest = max(played, LOUDEST_DECAY * self._loudest)
        self._bases[3] = played * (played / self._loudest)  # it grows faster than the sound
        self._before: Real = before

    def predict(self) -> tuple[Complex, Real]:
        """The leak in the filtered bins, and the power that is left of it in all."""
        leak = self._from_past + self._taps[:, 0] * self._source[0, : self._bins]
        self._bases[0] = power(self._source[0]) + self._before
        return leak, np.einsum("kf,kf->f", self._bin_weights, self._bases)

    def is_above(self, tone: Real) -> bool:
        """Whether the source has lately risen above its own tone, so that there is something to learn from."""
        return bool((self._bases[:2, : self._bins] / tone[: self._bins]).mean() > 1)

    def learn(self, errors: Complex, variances: Real, surprises: Real, expected: Real) -> None:
        """The first two are the target's cancelled spectrum and its variance. The others are for each band.

        `expected` is the power that was predicted there, and `surprises` is by what part of it the truth was greater.
        """
        parts = self._weights * self._bands.means(self._bases) / expected
        self._weights *= np.exp(STEP * surprises * parts)
        self._weights = self._weights.clip(*self._bounds)
        self._bin_weights = self._bands.at_bins(self._weights)

        source, covariance = self._source[:, : self._bins].T, self._covariance
        gains = (covariance @ source.conj()[..., None])[..., 0]
        scales = (np.einsum("ft,ft->f", gains, source).real.clip(0) + variances[: self._bins]) ** -0.5
        gains *= scales[:, None]
        self._taps += gains * (errors[: self._bins] * scales)[:, None]
        diagonal = np.einsum("ftt->ft", covariance)
        may_drift = diagonal.real.sum(1, keepdims=True) < MOST_DOUBT * self._doubts.sum()
        drift = self._taps * may_drift * COMMON_DRIFT**0.5
        covariance += np.stack([drift, -gains], 2) @ np.stack([drift, gains], 1).conj()
        diagonal += OWN_DRIFT * may_drift * (power(self._taps) + LEAST_SIZE * self._doubts)
