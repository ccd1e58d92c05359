"""Changes of sample rate."""

from collections.abc import Iterator

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import BLOCK_VALUES, Signal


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
