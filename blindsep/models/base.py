"""What every model is, and what a fit returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import Complex, Real
from blindsep.dsp.parallel import Progress
from blindsep.dsp.signal import Signal


@dataclass(frozen=True)
class Rendering:
    """A model's output, and what the model found out in making it."""

    signal: Signal
    gains_db: tuple[float, ...] | None = None
    """By how much each output's error is estimated to lie under its microphone's. A fixed filter does not know."""
    findings: tuple[object, ...] = ()


class Model(ABC):
    """A frozen dataclass of arrays, numbers and other models, whose `__post_init__` refuses fields that do not agree.

    It holds no state, so any stretch of its output can be computed alone, on any thread, with the same result.
    """

    @property
    @abstractmethod
    def inputs(self) -> int: ...

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @property
    def reach(self) -> int:
        """Samples that `render` reads beyond its stretch, before and after together."""
        return 0

    @property
    def lookahead(self) -> int:
        """The part of `reach` that lies after the stretch: the delay of a stream."""
        return self.reach

    @property
    def is_fixed(self) -> bool:
        """Whether it learns nothing from the sound that it is given."""
        return all(part.is_fixed for part in self.parts())

    @abstractmethod
    def render(self, signal: Signal, start: int, stop: int) -> Real:
        """The output from `start` to `stop`, as (output, sample), on the input's timeline."""

    def applied_to(self, signal: Signal) -> Signal:
        """The output as a signal, computed when it is read."""
        return _Rendered(self, signal)

    def run(self, signal: Signal, progress: Progress | None = None) -> Rendering:
        """`applied_to`, with the findings of a model that learns as it goes."""
        return Rendering(self.applied_to(signal))

    def parts(self) -> Iterator["Model"]:
        """The models that this one is directly made of."""
        for value in list(vars(self).values()):
            for part in value if isinstance(value, tuple) else (value,):
                if isinstance(part, Model):
                    yield part

    def release(self) -> None:
        """Drops what was kept only to render faster."""
        for part in self.parts():
            part.release()

    def for_stream(self) -> "Model":
        """The same with a short delay, for one stream."""
        return self

    def linear_stage(self) -> "Model":
        """The same without a suppressor after it."""
        return self

    def portable(self) -> "Model":
        """The model to keep for other recordings: without what holds only for this one's timeline."""
        return self


class _Rendered(Signal):
    def __init__(self, model: Model, signal: Signal) -> None:
        self.model, self.signal = model, signal
        self.rate, self.channels, self.length = signal.rate, model.outputs, signal.length
        self.reach = model.reach + signal.reach

    def _within(self, start: int, stop: int) -> Real:
        return self.model.render(self.signal, start, stop)


@dataclass(frozen=True)
class Fit:
    """A model, and how its fit went. Each pipeline returns a subclass that also holds what it found."""

    model: Model
    objective: tuple[float, ...] = ()
    """The log-likelihood after each step."""
    converged: bool | None = None
    """Whether the objective had stopped changing. None where nothing was iterated."""


def check_array(name: str, values: Real | Complex, dimensions: int, kinds: str = "f") -> None:
    """Refuses an array from a damaged file or a mistaken caller. `kinds` are numpy's letters for the types allowed."""
    if values.ndim != dimensions or not values.size or values.dtype.kind not in kinds or not np.isfinite(values).all():
        kind = "complex" if kinds == "c" else "real"
        raise ValueError(f"{name} must be a finite {kind} array of {dimensions} dimensions")
