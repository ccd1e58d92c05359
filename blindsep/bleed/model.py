"""The canceller as a model: for recordings of any length, and for model files."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from blindsep.bleed.canceller import cancel_bleed
from blindsep.bleed.leaks import LONGEST_S, Thresholds
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal
from blindsep.models.base import check_array
from blindsep.models.segmented import Cleaned, InPlace

TURN_S = 6  # a leak is learnt best where its source is alone, so each segment should hold a turn of everyone's


class FoundLeak(NamedTuple):
    """In one segment. A track is named by its first channel."""

    source: int
    target: int
    delay_s: float
    is_interrupted: bool
    """Whether the target was muted for a time."""


@dataclass(frozen=True, eq=False)
class Debleed(InPlace):
    tracks: tuple[tuple[int, ...], ...]
    """The channels of each track that is cleaned."""
    remix: Real
    """(channel, channel): how each other channel follows their change, as a copy or a mixdown does"""
    thresholds: Thresholds
    is_late: bool
    """Whether a leak may come later than sound crosses a room."""

    def __post_init__(self) -> None:
        check_array("remix", self.remix, 2)
        channels = [channel for track in self.tracks for channel in track]
        if not channels or not all(type(channel) is int for channel in channels):
            raise ValueError("tracks are made of channels")
        if not all(self.tracks) or len(set(channels) & set(range(self.inputs))) < len(channels):
            raise ValueError("each track needs channels of its own")
        if self.remix.shape != (self.inputs,) * 2:
            raise ValueError("the remix needs a row and a column for each channel")
        pairs = list(combinations(range(len(self.tracks)), 2))
        if not all((first, second) in pairs and np.isfinite(ratio) for first, second, ratio in self.thresholds):
            raise ValueError("a threshold must be a number between two tracks")
        super().__post_init__()

    @property
    def needed_s(self) -> float:
        return TURN_S * len(self.tracks)

    @property
    def margin_s(self) -> float:
        return super().margin_s + LONGEST_S * self.is_late

    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        found = cancel_bleed(
            heard, self.rate, self.tracks, limit_db=self.limit_db, denoise=self.denoise, thresholds=self.thresholds
        )
        if len(followers := np.flatnonzero(self.remix.any(1))):
            found.samples[followers] += self.remix[followers].astype(heard.dtype) @ (found.samples - heard)
        leaks = (
            FoundLeak(self.tracks[a][0], self.tracks[b][0], leak.delay_s, not leak.is_heard.all())
            for (a, b), leak in found.leaks.items()
        )
        return Cleaned(found.samples, found.errors + self.remix**2 @ found.errors, tuple(leaks))
