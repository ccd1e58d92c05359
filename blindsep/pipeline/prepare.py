"""Finds what must be set aside before a fit: DC offsets, dead channels, and copies of another channel."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.offset import notable_offsets, steady_means
from blindsep.dsp.signal import Channels, Signal
from blindsep.models.base import Model
from blindsep.models.compound import SideBySide, chained
from blindsep.models.matrix import Centring, Matrix
from blindsep.pipeline.faults import Fault, find_faults

DEAD = 1e-12  # of the loudest channel's power, which is 120 dB down
COPY = 1e-6  # the share of a channel that its original may leave unexplained, as rounding does
CODED_COPY = 1e-3  # the same for two of one level, as a lossy coder leaves the sides of a mono file


@dataclass(frozen=True, eq=False)
class Redundancy:
    distinct: list[int]
    dead: list[int]
    copies: dict[int, int]
    """The original of each copy."""
    rebuild: Real
    """(channel, distinct channel): makes every channel from the distinct ones."""
    faulty: Mapping[int, Fault] = field(default_factory=dict)

    def original_of(self, channel: int) -> int | None:
        """The place among the distinct channels of this one or its original. None if it is dead or faulty."""
        return (
            None
            if channel in self.dead or channel in self.faulty
            else self.distinct.index(self.copies.get(channel, channel))
        )


@dataclass(frozen=True, eq=False)
class Prepared:
    """A recording's distinct channels with no offset, and the ways back from a model of those to all channels."""

    signal: Signal
    excerpt: Excerpt
    redundancy: Redundancy
    centring: tuple[Model, ...]
    """What takes the offsets away, if anything."""

    def from_all_channels(self, model: Model, gain: float = 1.0) -> Model:
        """The model, taking the whole recording."""
        if not self._has_redundant:
            return chained([*self.centring, model])
        return chained([*self.centring, Matrix(gain * self._picking(self.redundancy.distinct)), model])

    def on_all_channels(self, model: Model) -> Model:
        """The same for a model with an output for each input. A copy gets its original's, and a dead channel passes."""
        if not self._has_redundant:
            return chained([*self.centring, model])
        distinct, dead = self.redundancy.distinct, [*self.redundancy.dead, *self.redundancy.faulty]
        model = SideBySide((model, Matrix(np.eye(len(dead))))) if dead else model
        back = np.hstack([self.redundancy.rebuild, self._picking(dead).T])
        return chained([*self.centring, Matrix(self._picking(distinct + dead)), model, Matrix(back)])

    @property
    def _has_redundant(self) -> bool:
        return len(self.redundancy.distinct) < len(self.redundancy.rebuild)

    def _picking(self, channels: list[int]) -> Real:
        return np.eye(len(self.redundancy.rebuild))[channels]


def prepare(signal: Signal, excerpt: Excerpt, sets_faulty_aside: bool = False, kept: int | None = None) -> Prepared:
    """Judges by an excerpt of the signal. If one offset is notable all go, since demixing combines the channels.

    Channel `kept` is never set aside as faulty.
    """
    redundancy = find_redundancy(excerpt.covariance())
    if sets_faulty_aside and (faults := find_faults(excerpt.only(redundancy.distinct))):
        faulty = {redundancy.distinct[place]: fault for place, fault in faults.items()}
        faulty = {k: fault for k, fault in faulty.items() if k != kept and k not in redundancy.copies.values()}
        sound = [place for place, channel in enumerate(redundancy.distinct) if channel not in faulty]
        distinct = [redundancy.distinct[place] for place in sound]
        redundancy = replace(redundancy, distinct=distinct, rebuild=redundancy.rebuild[:, sound], faulty=faulty)
    offsets = notable_offsets(steady_means(excerpt), excerpt.levels)
    centring = (Centring(excerpt.means),) if offsets[redundancy.distinct].any() else ()
    signal = centring[0].applied_to(signal) if centring else signal
    if len(redundancy.distinct) < signal.channels:
        signal = Channels(signal, redundancy.distinct)
    return Prepared(signal, excerpt.only(redundancy.distinct), redundancy, centring)


def find_redundancy(covariance: Real) -> Redundancy:
    """Sorts channels into distinct ones, dead ones and copies."""
    powers = np.diag(covariance)
    live = powers > DEAD * powers.max()
    distinct: list[int] = []
    copies = {}
    # The loudest of a set of copies stands for them, as it has the least rounding in it.
    for channel in sorted(np.flatnonzero(live).tolist(), key=lambda k: -round(np.log2(powers[k] / powers.max()))):
        alike = [k for k in distinct if _are_alike(powers[channel], powers[k], covariance[channel, k])]
        if alike:
            copies[channel] = alike[0]
        else:
            distinct.append(channel)
    distinct.sort()
    rebuild = np.eye(len(powers))[:, distinct]
    for copy, original in copies.items():
        rebuild[copy] = rebuild[original] * covariance[copy, original] / powers[original]
    return Redundancy(distinct, np.flatnonzero(~live).tolist(), copies, rebuild)


def _are_alike(power: float, other: float, product: float) -> bool:
    return bool(product**2 > (1 - COPY) * power * other or power + other - 2 * product < CODED_COPY * power)
