"""Runs a segmented model on a stream, which cannot wait for a whole segment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal
from blindsep.models.base import Model
from blindsep.models.segmented import Segmented

STEP_S = 1.0  # adds to the delay, and each step pays for the whole memory
MEMORY_S, AHEAD_S, FADE_S = 12, 0.3, 0.05


@dataclass(frozen=True, eq=False)
class Trailing(Model):
    """Each step is the end of a run over the seconds before it. One of these serves one stream."""

    model: Segmented

    @property
    def inputs(self) -> int:
        return self.model.inputs

    @property
    def outputs(self) -> int:
        return self.model.outputs

    @property
    def lookahead(self) -> int:
        return self._samples(STEP_S + AHEAD_S) + max((part.lookahead for part in self.model.parts()), default=0)

    @property
    def reach(self) -> int:
        behind = max((part.reach - part.lookahead for part in self.model.parts()), default=0)
        return self.lookahead + self._samples(MEMORY_S + 2 * STEP_S) + behind

    def render(self, signal: Signal, start: int, stop: int) -> Real:
        step = self._samples(STEP_S)
        steps = [self._step(signal, index)[:, :step] for index in range(start // step, (stop - 1) // step + 1)]
        return np.hstack(steps)[:, start % step :][:, : stop - start]

    def _step(self, signal: Signal, index: int) -> Real:
        """It runs on past its end, and the next fades in over that."""
        if index not in self._latest:
            start, fade = index * self._samples(STEP_S), self._samples(FADE_S)
            first = max(0, start - self._samples(MEMORY_S))
            cleaned, _ = self.model.bounded(signal, first, start + self._samples(STEP_S + AHEAD_S))
            samples = cleaned.samples[:, start - first :].copy()
            if (before := self._latest.pop(index - 1, None)) is not None:
                before = before[:, self._samples(STEP_S) :][:, :fade]
                samples[:, :fade] = before + (samples[:, :fade] - before) * np.linspace(0, 1, fade)
            self._latest[index] = samples
        return self._latest[index]

    def _samples(self, seconds: float) -> int:
        return max(1, round(seconds * self.model.rate))

    @cached_property
    def _latest(self) -> dict[int, Real]:
        return {}
