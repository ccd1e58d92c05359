"""Changes of sample rate."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.scratch import Spool
from blindsep.dsp.signal import BLOCK_VALUES, Signal
from blindsep.errors import InputError
from blindsep.limits import MAX_RESAMPLING


def resampled_blocks(signal: Signal, rate: int, speed: float = 1.0) -> Iterator[Real]:
    """The whole signal at another rate. `speed` is how many samples its recorder took for each that it should have."""
    if signal.rate * speed == rate:
        yield from signal.blocks()
        return
    import soxr

    stream = soxr.ResampleStream(signal.rate * speed, rate, signal.channels, quality="VHQ")
    size = max(BLOCK_VALUES * min(signal.rate, rate) // (signal.channels * rate), 4 * signal.reach, 1)
    for block in signal.blocks(size):
        yield stream.resample_chunk(np.ascontiguousarray(block.T, np.float32)).T
    yield stream.resample_chunk(np.zeros((0, signal.channels), np.float32), last=True).T


def resampled(signal: Signal, rate: int, speed: float = 1.0) -> Signal:
    """The same as a signal."""
    if signal.rate * speed == rate:
        return signal
    if rate > MAX_RESAMPLING * signal.rate:
        raise InputError(f"{signal.rate} Hz cannot go with {rate} Hz: rates may differ {MAX_RESAMPLING}-fold.")
    return _Resampled(signal, rate, speed)


class _Resampled(Signal):
    """The converter has a state, so it runs once from start to end, when the signal is first read."""

    def __init__(self, signal: Signal, rate: int, speed: float) -> None:
        self.signal, self.rate, self.speed, self.channels = signal, rate, speed, signal.channels
        self.length = round(signal.length * rate / (signal.rate * speed))
        self._lock = threading.Lock()
        self._spool: Spool | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Resampled, (self.signal, self.rate, self.speed)

    def _within(self, start: int, stop: int) -> Real:
        with self._lock:
            if not self._spool:
                self._spool = Spool(
                    resampled_blocks(self.signal, self.rate, self.speed), self.rate, self.channels, self.length
                )
        return self._spool.read(start, stop)
