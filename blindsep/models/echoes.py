"""The inverse of a few echoes on one channel, kept as their delays and gains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blindsep.dsp.arrays import Complex, Integers, Real, fast_length, power
from blindsep.dsp.signal import Signal
from blindsep.limits import MAX_DELAY_MS, MAX_RATE
from blindsep.models.base import Model, check_array
from blindsep.models.taps import Taps

# Limits on what a model file may ask for, which bound the time and memory that its inverse takes.
MOST_ECHOES = 16
LONGEST_SHAPE = 2**15
LONGEST_DELAY = 2 * MAX_RATE * MAX_DELAY_MS // 1000
LONGEST_INVERSE = 2**22

SINC_REACH = 128  # taps on each side of a fractional delay: enough to be flat almost to the top of the band
DEEPEST_NOTCH = 4e-4  # an echo as loud as the sound cancels some frequencies, and no filter brings those back
NEGLIGIBLE = 1e-9  # the share of the inverse's energy that may be cut from each end


class Echo(NamedTuple):
    delay: float
    """In samples, to the middle of the shape."""
    shape: Real
    """An odd number of taps. A plain echo has one, its gain."""
    repeats: bool = False
    """Whether the echo is fed back, and so has echoes of its own."""

    @property
    def peak(self) -> float:
        """The delay of its largest tap."""
        return self.delay + int(np.abs(self.shape).argmax()) - len(self.shape) // 2

    def kernel(self) -> tuple[Integers, Real]:
        """The echo as taps at whole lags: (lags, taps)."""
        whole = round(self.delay)
        offsets = np.arange(-SINC_REACH, SINC_REACH + 1) + whole - self.delay
        taps = np.convolve(self.shape, np.sinc(offsets) * np.cos(offsets * np.pi / (2 * SINC_REACH + 2)) ** 2)
        return whole + np.arange(len(taps)) - len(taps) // 2, taps


def _comb(echoes: Sequence[Echo], repeats: bool, size: int) -> Complex:
    """The spectrum of B (single echoes) or A (repeating ones) in `heard = (B / A) dry`."""
    impulse = np.eye(1, size, dtype=np.float32)[0]
    for lags, taps in (echo.kernel() for echo in echoes if echo.repeats == repeats):
        np.add.at(impulse, lags % size, -taps if repeats else taps)
    return np.fft.rfft(impulse * np.float32(size**0.5), norm="ortho")


def reciprocal(spectrum: Complex) -> Complex:
    """1 / spectrum: exact, unless a notch is too deep to be filled."""
    squared = power(spectrum)
    squared += max(0.0, DEEPEST_NOTCH - float(squared.min()))
    inverse: Complex = spectrum.conj() * (1 / squared)
    return inverse


@dataclass(frozen=True, eq=False)
class EchoFilter(Model):
    """The fields of each `Echo`, side by side."""

    delays: Real
    shapes: tuple[Real, ...]
    repeats: tuple[int, ...]

    @classmethod
    def undoing(cls, echoes: Sequence[Echo]) -> "EchoFilter":
        delays, shapes, repeats = zip(*echoes, strict=True)
        return cls(np.array(delays, float), shapes, tuple(map(int, repeats)))

    def __post_init__(self) -> None:
        check_array("delays", self.delays, 1)
        if not len(self.delays) == len(self.shapes) == len(self.repeats) <= MOST_ECHOES:
            raise ValueError(f"there must be a delay, a shape and a kind for each of at most {MOST_ECHOES} echoes")
        for delay, shape in zip(self.delays, self.shapes, strict=True):
            check_array("an echo's shape", shape, 1)
            if not 0 < delay <= LONGEST_DELAY or len(shape) > LONGEST_SHAPE or np.abs(shape).max() > 1e3:
                raise ValueError("an echo's delay, length or gain is out of range")

    @property
    def inputs(self) -> int:
        return 1

    @property
    def outputs(self) -> int:
        return 1

    @property
    def reach(self) -> int:
        return self.inverse.reach

    @property
    def lookahead(self) -> int:
        return self.inverse.lookahead

    def render(self, signal: Signal, start: int, stop: int) -> Real:
        return self.inverse.render(signal, start, stop)

    @cached_property
    def inverse(self) -> Taps:
        """A / B as taps. It looks ahead where an echo is louder than the sound."""
        echoes = [
            Echo(*fields) for fields in zip(self.delays.tolist(), self.shapes, map(bool, self.repeats), strict=True)
        ]
        span = int(self.delays.max()) + max(map(len, self.shapes)) + 4 * SINC_REACH
        size = fast_length(max(4 * span, min(16 * span, LONGEST_INVERSE)))
        while True:
            spectrum = reciprocal(_comb(echoes, False, size))
            if any(self.repeats):
                spectrum *= _comb(echoes, True, size)
            taps = np.fft.fftshift(np.fft.irfft(spectrum, size))
            energy = np.cumsum(taps.astype(float) ** 2)
            first, last = np.searchsorted(energy, energy[-1] * np.array([NEGLIGIBLE, 1 - NEGLIGIBLE])).tolist()
            if (first > span and last < size - span) or 2 * size > LONGEST_INVERSE:
                first, last = min(first, size // 2), max(last, size // 2)
                return Taps(taps[None, None, first : last + 1].copy(), size // 2 - first)
            size *= 2
