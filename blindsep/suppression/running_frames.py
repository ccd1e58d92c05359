"""A stream's frames, one at a time, and the way back from a change in them to samples.

The analysis window rises for two hops and falls in one, and only its last two hops are used in synthesis. So the
delay is two hops, while the bins are as narrow as three make them.
"""

import numpy as np

from blindsep.dsp.arrays import TINY, Complex, Real
from blindsep.dsp.stft import Stft
from blindsep.models.segmented import LARGEST_CHANGE

HOP_S = 0.016  # half of the delay. A sound card's 10 ms and the work's own time still leave it under 50 ms


class RunningFrames:
    """In turn, `spectra` takes `hop` samples of each channel, and `changed` gives as many that are `hop` older."""

    def __init__(self, channels: int, rate: int) -> None:
        self.stft = Stft.lasting(3 * HOP_S, rate, 3)
        self.hop = hop = self.stft.hop
        arch = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
        self.window: Real = np.r_[Stft(4 * hop, hop).window[: 2 * hop], arch[hop:]]
        self._dual = arch / np.tile((arch * self.window[hop:]).reshape(2, hop).sum(0), 2)
        self._heard, self._overhang = np.zeros((channels, 3 * hop)), np.zeros((channels, hop), np.float32)

    def spectra(self, samples: Real) -> Complex:
        """(channel, bin)"""
        self._heard = np.hstack([self._heard[:, self.hop :], samples], dtype=np.float32)
        return np.fft.rfft(self._heard * self.window, norm="ortho")

    def changed(self, change: Complex) -> Real:
        """Only the change is transformed back, so a channel with none keeps every bit."""
        hop = self.hop
        heard, both = self._heard[:, hop:-hop], np.fft.irfft(change, norm="ortho")[:, hop:] * self._dual
        change, self._overhang = self._overhang + both[:, :hop], both[:, hop:]
        # No change is far louder than the input, so silence stays silent.
        allowed, changed = LARGEST_CHANGE * np.vecdot(heard, heard), np.vecdot(change, change)
        output: Real = heard + change * np.sqrt(np.minimum(allowed, changed) / (changed + TINY))[:, None]
        return output
