"""Chooses the bounded part of a recording that a method learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindsep.dsp.arrays import TINY, Integers, Real
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Signal

# The survey reads at most 1200 times 4 probes of 0.1 s, so its cost is bounded however long the recording is.
MOST_SURVEYED, PROBES, PROBE_S = 1200, 4, 0.1
CONSTANT = 1e-12  # a channel whose level is under this part of its mean holds only the rounding of that mean
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples scatter evenly
CACHED_SAMPLES = 2**13
LEAST_GAIN = 1e-6  # keeps a dead channel's gain safe to divide by


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Stretches of a recording, joined and standardised."""

    samples: Real
    """(channel, sample) in float32, each channel centred and at unit level"""
    means: Real
    levels: Real
    """The standard deviation that each channel had."""
    rate: int

    @classmethod
    def of(cls, signal: Signal, seconds: float, stretch_s: float) -> "Excerpt":
        """From the stretches that `choose_stretches` picks."""
        return cls.joining(read_stretches(signal, seconds, stretch_s), signal.rate)

    @classmethod
    def joining(cls, stretches: Sequence[Real], rate: int) -> "Excerpt":
        channels, length = len(stretches[0]), sum(stretch.shape[1] for stretch in stretches)
        samples, means, levels = np.zeros((channels, length), np.float32), np.zeros(channels), np.zeros(channels)
        for channel in range(channels):  # one at a time, since double precision takes twice the memory
            wave = np.concatenate([stretch[channel] for stretch in stretches], dtype=float)
            means[channel] = wave.mean()
            wave -= means[channel]
            if (level := np.sqrt(wave @ wave / length)) > CONSTANT * abs(means[channel]):
                levels[channel] = level
                np.divide(wave, level, out=samples[channel])
        return cls(samples, means, levels, rate)

    @property
    def channels(self) -> int:
        return len(self.samples)

    @property
    def seconds(self) -> float:
        return float(self.samples.shape[1] / self.rate)

    @property
    def gains(self) -> Real:
        """Each channel's level, as a part of the loudest's."""
        gains: Real = np.maximum(self.levels / (self.levels.max() or 1), LEAST_GAIN)
        return gains

    def balanced(self) -> Real:
        """The samples with the channels' true balance, the loudest at unit level."""
        return self.samples * self.gains[:, None].astype(np.float32)

    def covariance(self) -> Real:
        """Of the channels at their true levels, summed in double precision."""
        length = self.samples.shape[1]
        pieces = (self.samples[:, part].astype(float) for part in slices(length, CACHED_SAMPLES))
        covariance: Real = sum(piece @ piece.T for piece in pieces) / length * np.outer(self.levels, self.levels)
        return covariance

    def only(self, channels: Sequence[int] | Integers) -> "Excerpt":
        """Some of the channels, which are given in rising order."""
        if len(channels) == self.channels:
            return self
        return replace(self, samples=self.samples[channels], means=self.means[channels], levels=self.levels[channels])


def choose_stretches(signal: Signal, seconds: float, stretch_s: float) -> list[tuple[int, int]]:
    """Ordered (start, stop) pairs, `seconds` in all, in which every channel has its turn at standing out.

    A guest who speaks for one minute of an hour is found that way, and silence is passed over.
    """
    if signal.seconds <= seconds:
        return [(0, signal.length)]
    size = max(1, round(min(stretch_s, seconds) * signal.rate))
    count = min(-(-signal.length // size), MOST_SURVEYED)
    starts = np.arange(count) * max(size, signal.length // count)
    levels = np.array(spread(lambda start: _levels(signal, start, size), starts.tolist()))
    stretches: list[tuple[int, int]] = []
    for start in np.sort(starts[_take_turns(levels, max(1, round(seconds / stretch_s)))]).tolist():
        first = stretches.pop()[0] if stretches and stretches[-1][1] == start else start
        stretches.append((first, min(start + size, signal.length)))
    return stretches


def read_stretches(signal: Signal, seconds: float, stretch_s: float) -> list[Real]:
    """The samples of `choose_stretches`: each a continuous (channel, sample) array."""
    return [signal.read(start, stop) for start, stop in choose_stretches(signal, seconds, stretch_s)]


def _levels(signal: Signal, start: int, size: int) -> Real:
    """Each channel's power in a few short probes of one stretch, as (probe, channel)."""
    step = max(1, size // PROBES)
    probe = min(step, max(1, round(PROBE_S * signal.rate)))
    firsts = (min(start + index * step, signal.length - probe) for index in range(PROBES))
    return np.array([signal.read(first, first + probe).var(1, dtype=float) for first in firsts])


def _take_turns(levels: Real, wanted: int) -> list[int]:
    """Channels pick in turn the stretch that best shows them, each time from another part of the recording."""
    count, _, channels = levels.shape
    levels = levels / (levels.max((0, 1)) + TINY)
    merit = (levels**0.25 * levels / (levels.sum(2, keepdims=True) + TINY)).mean(1)
    # Or the picks would all be of one kind. Importing numpy's random numbers would cost a short job 3% of its time.
    merit *= 0.6 + 0.4 * (np.arange(count)[:, None] * GOLDEN_RATIO % 1)
    taken: list[int] = []
    turns = -(-wanted // channels)
    for pick in range(min(wanted, count)):
        turn, channel = divmod(pick, channels)
        in_this_part = np.arange(count) * turns // count == turn
        scores = merit[:, channel] * (1 + in_this_part)
        scores[taken] = -1
        taken.append(int(scores.argmax()))
    return taken
