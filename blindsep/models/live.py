"""Runs models on a stream: sound comes out at once, while a better model is learnt from the recent past."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Samples, Signal
from blindsep.models.base import Fit
from blindsep.models.compound import Schedule

BLOCK_S = 0.02  # adds to the delay, and each block pays for the whole filter

AnyFit = TypeVar("AnyFit", bound=Fit)


@dataclass(frozen=True)
class Learning(Generic[AnyFit]):
    """How a stream learns. Times are the stream's and not the clock's, so the same input gives the same output."""

    refit: Callable[[Signal, AnyFit], AnyFit]
    """From the recent input and the fit in use, the fit to use next."""
    memory_s: float
    """How much recent input `refit` sees."""
    interval_s: float
    """A fit starts this often, on a thread of its own, and takes over when the next one starts."""
    lookahead: int
    """The most samples that a fitted model may look ahead."""


@dataclass(frozen=True)
class Running(Generic[AnyFit]):
    """A filter that learns from each block as it plays it, and so needs no refit."""

    step: Callable[[Real], Real]
    """From `block` samples to as many, which are `delay` samples older."""
    block: int
    delay: int
    found: Callable[[], AnyFit]

    @property
    def fit(self) -> AnyFit:
        return self.found()

    def follow(self, blocks: Iterable[Real]) -> Iterator[Real]:
        """Turns a stream of blocks of any size into one of the same length."""
        waiting = np.zeros((self.fit.model.inputs, 0), np.float32)
        start, length = -self.delay, 0  # of the next output, and of the input so far
        for block in chain(blocks, [None]):
            length += 0 if block is None else block.shape[1]
            ending = np.zeros((len(waiting), self.delay + self.block - 1), waiting.dtype)
            waiting = np.hstack([waiting, ending if block is None else block])
            while waiting.shape[1] >= self.block:
                output = self.step(waiting[:, : self.block])[:, max(0, -start) : max(0, length - start)]
                waiting, start = waiting[:, self.block :], start + self.block
                if output.size:
                    yield output


class _History(Signal):
    """The latest samples of a stream, on the stream's timeline. Older ones read as silence."""

    def __init__(self, channels: int, rate: int, kept: int) -> None:
        self.channels, self.rate, self.length = channels, rate, 0
        self._kept, self._origin = kept, 0
        self._store = np.zeros((channels, 2 * kept), np.float32)

    def append(self, block: Real) -> None:
        used = self.length - self._origin
        if used + block.shape[1] > self._store.shape[1]:
            self._store[:, : self._kept] = self._store[:, used - self._kept : used]
            self._origin, used = self.length - self._kept, self._kept
        self._store[:, used : used + block.shape[1]] = block
        self.length += block.shape[1]

    def _within(self, start: int, stop: int) -> Real:
        held = Samples(self._store[:, : self.length - self._origin], self.rate)
        return held.read(start - self._origin, stop - self._origin)

    def latest(self, count: int) -> Signal:
        return Samples(self.read(max(0, self.length - count), self.length).copy(), self.rate)


class Follower(Generic[AnyFit]):
    """Turns a stream of blocks, each at most `block` long, into one of the same length."""

    def __init__(self, fit: AnyFit, rate: int, learning: Learning[AnyFit] | None = None) -> None:
        self.fit, self._rate, self._learning = fit, rate, learning
        self.delay = learning.lookahead if learning else fit.model.lookahead
        self.block = max(1, int(BLOCK_S * rate))
        self._memory = round(learning.memory_s * rate) if learning else 0
        self._history = _History(fit.model.inputs, rate, self._memory + fit.model.reach + self.delay + rate)
        self._playing, self._done = fit.model, 0

    def follow(self, blocks: Iterable[Real]) -> Iterator[Real]:
        interval = round(self._learning.interval_s * self._rate) if self._learning else 0
        due = interval
        pending: Future[AnyFit] | None = None
        with ThreadPoolExecutor(1) as learner:
            for block in blocks:
                self._history.append(block)
                if self._learning and self._history.length >= due:
                    self.fit = pending.result() if pending else self.fit
                    pending = learner.submit(self._learning.refit, self._history.latest(self._memory), self.fit)
                    due += interval
                yield from self._render_until(self._history.length - self.delay)
            yield from self._render_until(self._history.length)

    def _render_until(self, stop: int) -> Iterator[Real]:
        if stop <= self._done:
            return
        model = self.fit.model
        if model is not self._playing:
            model = Schedule((self._playing, model), (self._done,), stop - self._done)
        yield model.render(self._history, self._done, stop)
        self._playing, self._done = self.fit.model, stop
