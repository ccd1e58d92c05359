"""Finds the channels whose faults would pass for a source: a clipped copy of another, and a broken microphone."""

from enum import Enum, auto

import numpy as np

from blindsep.dsp.arrays import TINY, Real
from blindsep.dsp.excerpt import Excerpt

NEAR_THE_RAIL = 0.98
CLIPPING = 2e-4  # of all samples. Unclipped sound comes this near to its peak a few times in a million
SAME_UNCLIPPED = 1e-3  # the part of a clipped copy that its original may leave unexplained between the rails
FRAME_S = 0.032
TOGETHER, APART = 0.9, 0.6
"""How the levels of an array's microphones correlate: at 0.96 or more, and a crackling one's at 0.3."""


class Fault(Enum):
    CLIPPED_COPY = auto()
    BROKEN = auto()


def find_faults(excerpt: Excerpt) -> dict[int, Fault]:
    """By channel. The channels must be distinct."""
    if excerpt.channels < 2:
        return {}
    return dict.fromkeys(_broken(excerpt), Fault.BROKEN) | dict.fromkeys(
        _clipped_copies(excerpt.samples), Fault.CLIPPED_COPY
    )


def _clipped_copies(samples: Real) -> list[int]:
    free = (samples < NEAR_THE_RAIL * samples.max(1, keepdims=True)) & (
        samples > NEAR_THE_RAIL * samples.min(1, keepdims=True)
    )
    clipping = 1 - np.count_nonzero(free, axis=1) / samples.shape[1]
    copies = []
    for channel in np.flatnonzero((clipping > CLIPPING) & (clipping < 0.9)).tolist():
        with np.errstate(invalid="ignore", divide="ignore"):
            likeness = np.corrcoef(samples[:, free[channel]])[channel]
        copies += [channel] * bool(((likeness**2 > 1 - SAME_UNCLIPPED) & (clipping < clipping[channel] / 2)).any())
    return copies


def _broken(excerpt: Excerpt) -> list[int]:
    """Where most microphones rise and fall together, as on an array, those that go their own way."""
    size = max(2, round(FRAME_S * excerpt.rate))
    if excerpt.channels < 4 or excerpt.samples.shape[1] < 60 * size:
        return []
    frames = excerpt.samples[:, : excerpt.samples.shape[1] // size * size].reshape(excerpt.channels, -1, size)
    levels = np.linalg.norm(np.diff(frames), axis=2)
    levels -= levels.mean(1, keepdims=True)
    levels /= np.linalg.norm(levels, axis=1, keepdims=True) + TINY
    likeness = levels @ levels.T
    array = (likeness > TOGETHER).sum(1) > excerpt.channels / 2
    return np.flatnonzero(likeness[array].max(0) < APART).tolist() if array.any() else []
