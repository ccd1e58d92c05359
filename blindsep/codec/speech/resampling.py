"""A signal at another rate, of which any stretch can be read at a cost that follows its length."""

import math

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal

REACH = 256
"""Samples of the lower rate. soxr's filter has died away well within them."""


class Resampled(Signal):
    def __init__(self, signal: Signal, rate: int) -> None:
        self._signal, self.rate, self.channels = signal, rate, signal.channels
        self.length = -(-signal.length * rate // signal.rate)

    def _within(self, start: int, stop: int) -> Real:
        import soxr

        # Reading from a moment at which both rates have a sample keeps every stretch on one grid.
        ticks = math.gcd(self.rate, self._signal.rate)
        ours, theirs = self.rate // ticks, self._signal.rate // ticks
        margin = -(-REACH // min(ours, theirs))
        first, last = start // ours - margin, -(-stop // ours) + margin
        samples = np.ascontiguousarray(self._signal.read(first * theirs, last * theirs).T, np.float32)
        converted: Real = soxr.resample(samples, self._signal.rate, self.rate).T
        return converted[:, start - first * ours : stop - first * ours]


def at_rate(signal: Signal, rate: int) -> Signal:
    return signal if signal.rate == rate else Resampled(signal, rate)
