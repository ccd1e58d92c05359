"""Models that go on learning: they take a recording a segment at a time, and fit themselves to each."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindsep.dsp.arrays import TINY, Real, decibels
from blindsep.dsp.parallel import Progress, slices, spread_lazily, threads
from blindsep.dsp.scratch import Spool
from blindsep.dsp.signal import Signal
from blindsep.dsp.smoothing import moving_max
from blindsep.limits import MAX_RATE
from blindsep.models.base import Model, Rendering

SEGMENT_S = 60  # long enough for everyone to be heard. A laptop that is moved costs one segment, and no more
SHORTEST_SEGMENT_S = 20
WORKING_BYTES = 420e6  # for all segments in work at once, which leaves room for the rest in 600 MB
FADE_S = 0.25
GUARD_S = 0.03
LARGEST_CHANGE = 4.0  # of the input's energy. Two sounds seldom cancel each other by more than this


@dataclass(frozen=True, eq=False)
class Cleaned:
    """One stretch of a model's output."""

    samples: Real
    errors: Real
    """The expected energy of what is still wrong in each output."""
    findings: tuple[object, ...] = ()


@dataclass(frozen=True, eq=False)
class Segmented(Model):
    """The segments depend on the recording's length alone, so the output does not depend on how it is read."""

    rate: int
    microphones: tuple[int, ...]
    """The input at which each output is heard."""
    limit_db: float | None
    """How far the suppressor may turn a cell down. None for as far as the room's tone."""
    denoise: bool

    def __post_init__(self) -> None:
        if not self.microphones or not all(type(k) is int and 0 <= k < self.inputs for k in self.microphones):
            raise ValueError("each output needs one of the inputs as its microphone")
        if type(self.rate) is not int or not 0 < self.rate <= MAX_RATE or not (self.limit_db or 0) >= 0:
            raise ValueError("the rate and the limit must be positive")

    @abstractmethod
    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        """Learns from `heard`, which is the signal from `start` on, and gives the output there."""

    @property
    def segment_s(self) -> float:
        """The longest that a segment may be."""
        return SEGMENT_S

    @property
    def needed_s(self) -> float:
        """A length that is worth taking the segments one at a time for, and not two."""
        return 0

    @property
    def margin_s(self) -> float:
        """How much of its neighbours a segment needs on each side."""
        return 2 * FADE_S

    @property
    def outputs(self) -> int:
        return len(self.microphones)

    @property
    def is_fixed(self) -> bool:
        return False

    @property
    def reach(self) -> int:
        return round(2 * (SEGMENT_S + self.margin_s) * self.rate)

    def render(self, signal: Signal, start: int, stop: int) -> Real:
        return self.applied_to(signal).read(start, stop)

    def applied_to(self, signal: Signal) -> Signal:
        """Unlike a fixed filter's, the output is computed at once."""
        return self.run(signal).signal

    def run(self, signal: Signal, progress: Progress | None = None) -> Rendering:
        wanted_s = max(self._affordable_s / 2, min(self._affordable_s, self.needed_s))
        longest_s = np.clip(wanted_s, SHORTEST_SEGMENT_S, self.segment_s)
        count = -(-signal.length // round(longest_s * signal.rate))
        count += count % 2 * (count > 4)  # an odd one out would leave a core idle
        segments = slices(signal.length, -(-signal.length // count)) if count else []
        changes, errors, findings = np.zeros(self.outputs), np.zeros(self.outputs), list[object]()
        fade = round(FADE_S * signal.rate)

        def blocks() -> Iterator[Real]:
            overhang = None
            for segment, (cleaned, change) in zip(segments, self._each(signal, segments, fade), strict=True):
                changes[:] += change
                errors[:] += cleaned.errors
                findings.extend(cleaned.findings)
                block, next_overhang = np.split(cleaned.samples, [segment.stop - segment.start], axis=1)
                if overhang is not None:
                    block[:, :fade] = overhang + (block[:, :fade] - overhang) * np.linspace(
                        0, 1, fade, dtype=block.dtype
                    )
                overhang = next_overhang.copy()
                yield block
                if progress:
                    progress(segment.stop, signal.length)

        output = Spool(blocks(), signal.rate, self.outputs, signal.length)
        # What was taken away was error, and so is what is left.
        gains_db = tuple(
            round(decibels(1 + change / (error + TINY)), 1) for change, error in zip(changes, errors, strict=True)
        )
        return Rendering(output, gains_db, tuple(findings))

    def bounded(self, signal: Signal, start: int, stop: int) -> tuple[Cleaned, Real]:
        """`clean` with no change that is far louder than the input, and the energy of each output's change."""
        heard = signal.read(start, stop)
        cleaned = self.clean(signal, heard, start)
        samples = cleaned.samples.astype(heard.dtype, copy=False)
        each = [_bound(row, heard[k], signal.rate) for row, k in zip(samples, self.microphones, strict=True)]
        changes, restored = np.array(each).T
        return replace(cleaned, samples=samples, errors=cleaned.errors + restored), changes

    def for_stream(self) -> Model:
        from blindsep.models.trailing import Trailing

        return Trailing(self)

    @property
    def _affordable_s(self) -> float:
        """The measured bytes for each second: the low band takes the most, and the work about one channel's worth."""
        return WORKING_BYTES / (20 * (max(self.inputs, self.outputs) + 1) * (self.rate + 32_000))

    def _each(self, signal: Signal, segments: Sequence[slice], fade: int) -> Iterator[tuple[Cleaned, Real]]:
        """Each segment with a fade's length more, and the energy of its change. Large ones share the cores instead."""
        margin = round(self.margin_s * signal.rate)

        def work(segment: slice) -> tuple[Cleaned, Real]:
            start = max(0, segment.start - margin)
            cleaned, change = self.bounded(signal, start, min(signal.length, segment.stop + margin))
            kept = cleaned.samples[:, segment.start - start : segment.stop + fade - start]
            return replace(cleaned, samples=kept), change

        affordable = int(self._affordable_s * len(segments) * signal.rate) // max(1, signal.length)
        at_once = min(affordable, len(segments), threads())
        return spread_lazily(work, segments, at_once) if at_once > 1 else map(work, segments)


@dataclass(frozen=True, eq=False)
class InPlace(Segmented):
    """One that has an output for each of its inputs."""

    def __post_init__(self) -> None:
        if self.microphones != tuple(range(self.inputs)):
            raise ValueError("there must be an output for each channel")
        super().__post_init__()

    @property
    def inputs(self) -> int:
        return self.outputs


def _energies(samples: Real, size: int) -> Real:
    """Of each block, the last of which may be short."""
    blocks, rest = np.split(samples, [(len(samples) - 1) // size * size])
    return np.append(np.vecdot(blocks.reshape(-1, size), blocks.reshape(-1, size)), rest @ rest)


def _bound(output: Real, heard: Real, rate: int) -> tuple[float, float]:
    """Takes back, in place, any change that is far louder than the input. So silence stays silent.

    Returns the energy of the change that remains, DC aside; and that of the unwanted sound which this has put back.
    """
    size, change = max(1, round(GUARD_S * rate)), output - heard
    starts = np.arange(0, len(heard), size)
    changed, allowed = _energies(change, size), LARGEST_CHANGE * _energies(heard, size)
    restored = 0.0
    if (excessive := changed > allowed).any():
        kept = -moving_max(-np.sqrt(np.where(excessive, allowed / (changed + TINY), 1)), 3)
        middles = starts + size / 2
        for block in np.flatnonzero(moving_max(kept < 1, 3)).tolist():
            at = slice(block * size, (block + 1) * size)
            shares = np.interp(np.arange(len(change[at])) + at.start, middles, kept)
            back = (1 - shares) * change[at]
            restored += min(float(back @ back), float(heard[at] @ heard[at]))
            change[at] *= shares
            output[at] = heard[at] + change[at]
    return max(0, float(change @ change) - float(change.sum()) ** 2 / len(change)), restored
