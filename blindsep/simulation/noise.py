"""White sensor noise that is the same wherever it is read from."""

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal

PAGE = 2**14  # samples that one seed gives, so that a read draws little more than it needs


class Noisy(Signal):
    """A signal with Gaussian noise added, `snr_db` below its mean power."""

    def __init__(self, signal: Signal, snr_db: float, seed: int) -> None:
        self.signal, self.seed = signal, seed
        self.rate, self.channels, self.length, self.reach = signal.rate, signal.channels, signal.length, signal.reach
        energy = sum(signal.map_blocks(lambda block: float(np.square(block).sum(dtype=float))))
        self.level = (energy / (signal.channels * signal.length) / 10 ** (snr_db / 10)) ** 0.5

    def _within(self, start: int, stop: int) -> Real:
        pages = [
            np.random.default_rng([self.seed, page]).standard_normal((self.channels, PAGE), np.float32)
            for page in range(start // PAGE, (stop - 1) // PAGE + 1)
        ]
        noise = np.concatenate(pages, axis=1)[:, start % PAGE :][:, : stop - start]
        noisy: Real = self.signal.read(start, stop) + self.level * noise
        return noisy
