"""A signal is audio of any length that can be read a stretch at a time. Files, arrays and results are all signals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import Outcome, spread_lazily

BLOCK_VALUES = 2**19  # 2 MB: long beside the cost of a call, and small enough for each thread to hold a few


class Signal(ABC):
    """Samples are float32, or float64 where the origin holds more than 24 bits. Threads may read side by side."""

    rate: int
    channels: int
    length: int
    reach = 0
    """Samples beyond a stretch that reading it costs. Blocks are made long beside this."""

    @abstractmethod
    def _within(self, start: int, stop: int) -> Real:
        """The samples of a stretch that lies inside the signal and is not empty."""

    def read(self, start: int, stop: int) -> Real:
        """(channel, stop - start), silent before the start and after the end. It may be a view: do not write to it."""
        first, last = max(start, 0), min(stop, self.length)
        if first >= last:
            return np.zeros((self.channels, stop - start), np.float32)
        samples = self._within(first, last)
        if samples.shape[1] == stop - start:
            return samples
        padded = np.zeros((self.channels, stop - start), samples.dtype)
        padded[:, first - start :][:, : samples.shape[1]] = samples
        return padded

    def blocks(self, size: int | None = None) -> Iterator[Real]:
        """The whole signal in order, computed on all cores."""
        return self.map_blocks(lambda block: block, size)

    def map_blocks(self, work: Callable[[Real], Outcome], size: int | None = None) -> Iterator[Outcome]:
        """`work` on each block in order, on the thread that computed the block."""
        step = size or self.block_size
        starts = range(0, self.length, step)
        return spread_lazily(lambda start: work(self.read(start, min(start + step, self.length))), starts)

    def whole(self) -> Real:
        """Everything at once: for excerpts and for callers who ask for an array."""
        return np.concatenate([self.read(0, 0), *self.blocks()], axis=1)

    @property
    def block_size(self) -> int:
        return max(BLOCK_VALUES // self.channels, 4 * self.reach)

    @property
    def seconds(self) -> float:
        return self.length / self.rate


class Samples(Signal):
    """A (channel, sample) array."""

    def __init__(self, samples: Real, rate: int) -> None:
        self.samples, self.rate = samples, rate
        self.channels, self.length = samples.shape

    def _within(self, start: int, stop: int) -> Real:
        return self.samples[:, start:stop]

    def whole(self) -> Real:
        return self.samples


class Span(Signal):
    """A stretch of another signal, which may run past its ends."""

    def __init__(self, signal: Signal, start: int, stop: int) -> None:
        self.signal, self.start = signal, start
        self.rate, self.channels, self.length, self.reach = signal.rate, signal.channels, stop - start, signal.reach

    def _within(self, start: int, stop: int) -> Real:
        return self.signal.read(self.start + start, self.start + stop)


class Channels(Signal):
    """Some channels of another signal."""

    def __init__(self, signal: Signal, chosen: Sequence[int]) -> None:
        self.signal, self.chosen = signal, list(chosen)
        self.rate, self.channels, self.length, self.reach = signal.rate, len(chosen), signal.length, signal.reach

    def _within(self, start: int, stop: int) -> Real:
        return self.signal.read(start, stop)[self.chosen]


class Stack(Signal):
    """The channels of several signals of one rate, as long as the longest."""

    def __init__(self, signals: Sequence[Signal]) -> None:
        self.signals, self.rate = signals, signals[0].rate
        self.channels = sum(signal.channels for signal in signals)
        self.length = max(signal.length for signal in signals)
        self.reach = max(signal.reach for signal in signals)

    def _within(self, start: int, stop: int) -> Real:
        parts = [signal.read(start, stop) for signal in self.signals]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Spliced(Signal):
    """Pieces of another signal, each given as (start, stop, new start), with silence between them."""

    def __init__(self, signal: Signal, pieces: Sequence[tuple[int, int, int]], length: int) -> None:
        self.signal, self.pieces = signal, pieces
        self.rate, self.channels, self.length, self.reach = signal.rate, signal.channels, length, signal.reach

    def _within(self, start: int, stop: int) -> Real:
        samples = np.zeros((self.channels, stop - start), np.float32)
        for own_start, own_stop, place in self.pieces:
            first, last = max(start, place), min(stop, place + own_stop - own_start)
            if first < last:
                piece = self.signal.read(first - place + own_start, last - place + own_start)
                if last - first == stop - start:
                    return piece
                samples = samples.astype(np.result_type(samples, piece), copy=False)
                samples[:, first - start : last - start] = piece
        return samples
