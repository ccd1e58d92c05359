"""Runs models on a stream: sound comes out at once, while a better model is learnt from the recent past."""

from abc import ABC, abstractmethod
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


class Running(ABC, Generic[AnyFit]):
    """What plays a stream, `block` samples at a time and `delay` samples behind."""

    block: int
    delay: int
    length: int | None = None
    """Of the input, once that has ended. Later steps are given silence."""

    @property
    @abstractmethod
    def fit(self) -> AnyFit:
        """What has been found so far."""

    @abstractmethod
    def step(self, samples: Real) -> Real:
        """From a block to as many samples of the output."""

    def follow(self, blocks: Iterable[Real]) -> Iterator[Real]:
        """Turns a stream of blocks of any size into one of the same length."""
        waiting = np.zeros((self.fit.model.inputs, 0), np.float32)
        start, length = -self.delay, 0  # of the next output, and of the input so far
        for block in chain(blocks, [None]):
            length += 0 if block is None else block.shape[1]
            self.length = length if block is None else None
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


class Follower(Running[AnyFit]):
    """Plays a fit's model, and fades to each new one that `learning` makes."""

    def __init__(self, fit: AnyFit, rate: int, learning: Learning[AnyFit] | None = None) -> None:
        self._fit, self._learning, self._playing = fit, learning, fit.model
        self.delay = learning.lookahead if learning else fit.model.lookahead
        self._stop = -self.delay  # of the model's output so far
        self.block = max(1, int(BLOCK_S * rate))
        self._memory = round(learning.memory_s * rate) if learning else 0
        self._due = self._interval = round(learning.interval_s * rate) if learning else 0
        self._history = _History(fit.model.inputs, rate, self._memory + fit.model.reach + self.delay + rate)
        self._learner = ThreadPoolExecutor(1)
        self._pending: Future[AnyFit] | None = None

    @property
    def fit(self) -> AnyFit:
        return self._fit

    def follow(self, blocks: Iterable[Real]) -> Iterator[Real]:
        with self._learner:
            yield from super().follow(blocks)

    def step(self, samples: Real) -> Real:
        history, first = self._history, self._stop
        self._stop += self.block
        history.append(samples if self.length is None else samples[:, : self.length - history.length])
        if self._learning and history.length >= self._due:
            self._fit = self._pending.result() if self._pending else self._fit
            self._pending = self._learner.submit(self._learning.refit, history.latest(self._memory), self._fit)
            self._due += self._interval
        model, start, stop = self._fit.model, max(0, first), min(self._stop, history.length)
        output = np.zeros((model.outputs, self.block), np.float32)
        if start < stop:
            if model is not self._playing:
                model, self._playing = Schedule((self._playing, model), (start,), stop - start), model
            output[:, start - first : stop - first] = model.render(history, start, stop)
        return output

    def _just_played(self) -> Real:
        """The input from which the last step's output came."""
        return self._history.read(self._stop - self.block, self._stop)
