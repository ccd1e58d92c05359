"""Models made of models: one after another, one for each channel, and one for each part of the timeline."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import Progress
from blindsep.dsp.signal import Channels, Samples, Signal, Span
from blindsep.models.base import Model, Rendering


@dataclass(frozen=True, eq=False)
class Chain(Model):
    """Each model filters the output of the one before."""

    models: tuple[Model, ...]

    def __post_init__(self) -> None:
        if not self.models or any(first.outputs != second.inputs for first, second in pairwise(self.models)):
            raise ValueError("each model of a chain must take the outputs of the one before")

    @property
    def inputs(self) -> int:
        return self.models[0].inputs

    @property
    def outputs(self) -> int:
        return self.models[-1].outputs

    @property
    def reach(self) -> int:
        return sum(model.reach for model in self.models)

    @property
    def lookahead(self) -> int:
        return sum(model.lookahead for model in self.models)

    def render(self, signal: Signal, start: int, stop: int) -> Real:
        return self.applied_to(signal).read(start, stop)

    def applied_to(self, signal: Signal) -> Signal:
        return self.run(signal).signal

    def run(self, signal: Signal, progress: Progress | None = None) -> Rendering:
        for model in self.models[:-1]:
            signal = model.applied_to(signal)
        return self.models[-1].run(signal, progress)

    def for_stream(self) -> Model:
        return Chain(tuple(model.for_stream() for model in self.models))

    def linear_stage(self) -> Model:
        return Chain(tuple(model.linear_stage() for model in self.models))

    def portable(self) -> Model:
        return Chain(tuple(model.portable() for model in self.models))


@dataclass(frozen=True, eq=False)
class SideBySide(Model):
    """Each model filters its own channels, in order."""

    models: tuple[Model, ...]

    def __post_init__(self) -> None:
        if not self.models:
            raise ValueError("there must be a model")

    @property
    def inputs(self) -> int:
        return sum(model.inputs for model in self.models)

    @property
    def outputs(self) -> int:
        return sum(model.outputs for model in self.models)

    @property
    def reach(self) -> int:
        return max(model.reach for model in self.models)

    @property
    def lookahead(self) -> int:
        return max(model.lookahead for model in self.models)

    def render(self, signal: Signal, start: int, stop: int) -> Real:
        edges = pairwise(accumulate((model.inputs for model in self.models), initial=0))
        # Read once: whatever lies upstream computes all of its channels each time.
        first = start - self.reach
        held = Span(Samples(signal.read(first, stop + self.lookahead), signal.rate), -first, signal.length - first)
        shares = (Channels(held, range(*edge)) for edge in edges)
        return np.concatenate([m.render(share, start, stop) for m, share in zip(self.models, shares, strict=True)])

    def portable(self) -> Model:
        return SideBySide(tuple(model.portable() for model in self.models))


@dataclass(frozen=True, eq=False)
class Schedule(Model):
    """Models take over from each other along the timeline, each with a cross-fade."""

    models: tuple[Model, ...]
    changes: tuple[int, ...]
    """The sample at which each model but the first starts to fade in."""
    fade: int
    main: int = 0
    """The model that stands for all on other recordings."""

    def __post_init__(self) -> None:
        if len({(model.inputs, model.outputs) for model in self.models}) != 1 or not 0 <= self.main < len(self.models):
            raise ValueError("the models of a schedule must have the same channels")
        gaps = [later - earlier for earlier, later in pairwise(self.changes)]
        if len(self.changes) != len(self.models) - 1 or not 0 < self.fade <= min(gaps, default=self.fade):
            raise ValueError("a schedule needs one change between two models, at least a fade apart")

    @property
    def inputs(self) -> int:
        return self.models[0].inputs

    @property
    def outputs(self) -> int:
        return self.models[0].outputs

    @property
    def reach(self) -> int:
        return max(model.reach for model in self.models)

    @property
    def lookahead(self) -> int:
        return max(model.lookahead for model in self.models)

    def render(self, signal: Signal, start: int, stop: int) -> Real:
        output = np.zeros((self.outputs, stop - start))
        edges = (start - self.fade, *self.changes, stop)
        for model, (enters, leaves) in zip(self.models, pairwise(edges), strict=True):
            first, last = max(start, enters), min(stop, leaves + self.fade)
            if first < last:
                times = np.arange(first, last)
                share = self._faded_in(times - enters) - self._faded_in(times - leaves)
                output[:, first - start : last - start] += model.render(signal, first, last) * share
        # Or memory would grow with every change. Another thread may still be a block behind.
        passed = bisect(self.changes, 2 * start - stop - self.fade)
        for model in set(self.models[:passed]) - set(self.models[passed:]):
            model.release()
        return output

    def _faded_in(self, elapsed: Real) -> Real:
        ramp: Real = np.clip(elapsed / self.fade, 0, 1)
        return ramp

    def portable(self) -> Model:
        return self.models[self.main].portable()


def chained(models: Sequence[Model]) -> Model:
    """A `Chain`, or the model itself if there is only one."""
    return Chain(tuple(models)) if len(models) > 1 else models[0]


def side_by_side(models: Sequence[Model]) -> Model:
    """A `SideBySide`, or the model itself if there is only one."""
    return SideBySide(tuple(models)) if len(models) > 1 else models[0]
