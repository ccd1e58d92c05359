"""Notes a signal's level while it is being written, which spares a second pass over it."""

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal

STEP_S = 0.05
PROBE_RATE = 4000  # every few samples tell the power, and the differences between them leave out rumble


class Metered(Signal):
    def __init__(self, signal: Signal) -> None:
        self.signal = signal
        self.rate, self.channels, self.length, self.reach = signal.rate, signal.channels, signal.length, signal.reach
        self._stride = max(1, self.rate // PROBE_RATE)
        self.step = self._stride * max(2, round(STEP_S * self.rate / self._stride))
        self._levels = np.full((self.channels, self.length // self.step), np.nan, np.float32)

    @property
    def block_size(self) -> int:
        return -(-super().block_size // self.step) * self.step

    def _within(self, start: int, stop: int) -> Real:
        samples, first, last = self.signal.read(start, stop), -(-start // self.step), stop // self.step
        if first < last:
            probes = samples[:, first * self.step - start : last * self.step - start : self._stride]
            changes = np.diff(probes.reshape(self.channels, last - first, -1))
            self._levels[:, first:last] = np.vecdot(changes, changes) / changes.shape[2]
        return samples

    def levels(self) -> Real:
        """(channel, step): the power in each whole step. It reads the signal if nothing else has."""
        if np.isnan(self._levels).any():
            for _ in self.blocks():
                pass
        return self._levels
