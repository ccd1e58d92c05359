"""Settles the order of the sources, which separation leaves open, by the microphones at which they are loudest."""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import TINY, Integers, Real
from blindsep.dsp.assignment import best_assignment


@dataclass(frozen=True, eq=False)
class Assignment:
    """Which source goes to which output, and at which microphone it is heard there."""

    own_channels: Integers
    """For each source a channel of its own, all different, at which it is loud."""
    outputs: Integers
    """The output of each source."""
    microphones: Integers
    """The channel at which each output is heard."""
    residual_share: float
    """How much each output gets of the sound at its microphone that belongs to no source."""

    @property
    def heard_at(self) -> Integers:
        """The channel at which each source is heard."""
        return self.microphones[self.outputs]


def assign_microphones(levels: Real, *, reference: int | None = None, tracks: bool = False) -> Assignment:
    """Gives each source an output, in the order of `order_sources`. There must be no more sources than channels.

    Args:
        levels: (source, channel), each source's power at each microphone.
        reference: the channel at which all sources are heard. By default, each is heard where it is loudest.
        tracks: makes one output for each channel instead, which holds the source that owns that channel, if any.
    """
    sources, channels = levels.shape
    _, own_channels = best_assignment(np.log(levels + TINY))
    if tracks:
        return Assignment(own_channels, own_channels, np.arange(channels), 1)
    order, microphones = order_sources(levels, reference)
    return Assignment(own_channels, np.argsort(order), microphones, 1 / sources)


def order_sources(levels: Real, reference: int | None) -> tuple[Integers, Integers]:
    """The sources in the order of their loudest microphones, and the microphone at which each is then heard.

    Of two that are loudest at one microphone, the one that leans toward the earlier channels comes first.
    """
    loudest = levels.argmax(1)
    leaning = levels @ np.arange(levels.shape[1]) / (levels.sum(1) + TINY)
    order = np.lexsort((leaning, loudest))
    return order, loudest[order] if reference is None else np.full(len(levels), reference)
