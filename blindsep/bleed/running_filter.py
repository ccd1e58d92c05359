"""One leak in a stream: a filter across past frames in each bin.

    leak[t, f] = Σ_τ h[t, τ, f] source[t - τ, f]

h is the state of a Kalman filter (after Enzner and Vary 2006). The target's own sound is the observation noise, so h
all but stops in double talk. Frames are 16 ms apart.
"""

import numpy as np

from blindsep.dsp.arrays import Complex, Real, power

TAPS = 12  # more gain little on people who sway
FIRST_DOUBT, DOUBT_DECAY = 0.5, 0.65  # h's variance at the start: as a part of the coupling, and from tap to tap
COMMON_DRIFT = 7e-4  # what a frame adds to it, as a part of h: a sway turns all taps together
OWN_DRIFT = 3e-4  # and each reflection a little on its own
MOST_DOUBT = 10.0  # times the first. In a bin that the source never sounds in, it would grow without end
LEAST_SIZE = 0.01  # of the first doubt, so that a tap of 0 drifts too


class LeakFilter:
    """In each frame: `predict` as often as the source's estimate improves, then `doubt`, then `learn`."""

    def __init__(self, delay: float, coupling: float, bins: int) -> None:
        """`delay` is in frames, and `coupling` a guess at the leak's power over the source's."""
        self.skipped = max(0, int(delay) - 1)  # frames overlap, so a leak starts to show one before its delay
        doubts = FIRST_DOUBT * coupling * DOUBT_DECAY ** np.abs(np.arange(TAPS) + self.skipped - delay)
        self._doubts = doubts.astype(np.float32)
        self._taps = np.zeros((bins, TAPS), np.complex64)
        self._covariance = np.tile(np.diag(doubts).astype(np.complex64), (bins, 1, 1))

    def predict(self, history: Complex) -> Complex:
        """The leak, from the source's own (bin, frame) sound, the latest first."""
        self._source = history[:, self.skipped : self.skipped + TAPS].conj()
        leak: Complex = np.vecdot(self._source, self._taps)
        return leak

    def doubt(self) -> Real:
        """The variance of the last prediction's error."""
        self._gains = (self._covariance @ self._source[..., None])[..., 0]
        doubt: Real = np.vecdot(self._source, self._gains).real.clip(0)
        self._doubt = doubt
        return doubt

    def learn(self, errors: Complex, variances: Real) -> None:
        """From the target's cancelled spectrum, and the power of what else that holds."""
        scales = (self._doubt + variances) ** -0.5
        gains = self._gains * scales[:, None]
        self._taps += gains * (errors * scales)[:, None]
        diagonal = np.einsum("ftt->ft", self._covariance)
        may_drift = diagonal.real.sum(1, keepdims=True) < MOST_DOUBT * self._doubts.sum()
        drift = self._taps * may_drift * COMMON_DRIFT**0.5
        self._covariance += np.stack([drift, -gains], 2) @ np.stack([drift, gains], 1).conj()
        diagonal += OWN_DRIFT * may_drift * (power(self._taps) + LEAST_SIZE * self._doubts)
