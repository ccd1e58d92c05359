"""A signal at a lower rate, for searches that need only the low band."""

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import slices
from blindsep.dsp.signal import BLOCK_VALUES, Signal

RATE = 16_000  # holds nearly all the power of speech
MARGIN = 256  # the resampler's filter is shorter than this


class Narrowed(Signal):
    """Sample n is sample `factor * n` of the original. `rate` is rounded, so convert times by `exact_rate`."""

    def __init__(self, signal: Signal, about_hz: int = RATE) -> None:
        self.signal, self.factor = signal, max(1, round(signal.rate / about_hz))
        self.rate, self.channels = signal.rate // self.factor, signal.channels
        self.exact_rate = signal.rate / self.factor
        self.length = -(-signal.length // self.factor)

    def _within(self, start: int, stop: int) -> Real:
        if self.factor == 1:
            return self.signal.read(start, stop)
        parts = slices(stop - start, max(16 * MARGIN, 4 * BLOCK_VALUES // (self.factor * self.channels)))
        return np.concatenate([self._piece(start + part.start, start + part.stop) for part in parts], axis=1)

    def _piece(self, start: int, stop: int) -> Real:
        import soxr

        wide = self.signal.read((start - MARGIN) * self.factor, (stop + MARGIN) * self.factor)
        narrow: Real = soxr.resample(wide.astype(np.float32, copy=False).T, self.factor, 1, "MQ").T
        return narrow[:, MARGIN:-MARGIN]
