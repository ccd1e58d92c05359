"""Carries a separation up into the band that only some of the microphones hold."""

from dataclasses import dataclass

from blindsep.dsp.arrays import TINY, Real, power
from blindsep.dsp.signal import Channels, Signal
from blindsep.dsp.stft import Stft
from blindsep.models.base import Model

GUIDE = 0.85
"""The band from this fraction of the edge up to the edge shows who is speaking."""


@dataclass(frozen=True, eq=False)
class Treble(Model):
    """Above the edge nothing can cancel the bleed. Each output there is its microphone, turned down frame by frame
    as far as the separation turns it down just below."""

    model: Model
    stft: Stft
    edge: int
    """The first bin that not every input holds."""
    microphones: tuple[int, ...]
    """The input at which each output is heard."""

    def __post_init__(self) -> None:
        if len(self.microphones) != self.outputs or not all(k in range(self.inputs) for k in self.microphones):
            raise ValueError("each output needs one of the inputs as its microphone")
        if self.edge not in range(1, self.stft.bins) or not all(type(k) is int for k in (self.edge, *self.microphones)):
            raise ValueError("the edge must be a bin")

    @property
    def inputs(self) -> int:
        return self.model.inputs

    @property
    def outputs(self) -> int:
        return self.model.outputs

    @property
    def reach(self) -> int:
        return self.model.reach + 2 * self.stft.size

    @property
    def lookahead(self) -> int:
        return self.model.lookahead + self.stft.size

    def render(self, signal: Signal, start: int, stop: int) -> Real:
        frames, guide = self.stft.frames_over(start, stop), slice(int(GUIDE * self.edge), self.edge)
        separated = self.stft.analyse(self.model.applied_to(signal), frames)
        heard = self.stft.analyse(Channels(signal, self.microphones), frames)
        kept = (separated[guide] * heard[guide].conj()).real.sum(0) / (power(heard[guide]).sum(0) + TINY)
        separated[self.edge :] = heard[self.edge :] * kept.clip(0, 1)
        return self.stft.synthesise(separated, start, stop)

    def portable(self) -> Model:
        return Treble(self.model.portable(), self.stft, self.edge, self.microphones)
