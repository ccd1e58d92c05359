"""Talkers who take turns round one recorder, as a model."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from blindsep.dsp.arrays import Complex, Real, unit_scale
from blindsep.dsp.signal import Signal
from blindsep.limits import MAX_ROOM_CHANNELS, MAX_SOURCES
from blindsep.meeting.covariances import TOP_HZ, loaded, meeting_stft
from blindsep.meeting.separation import separate_turns
from blindsep.models.base import check_array
from blindsep.models.segmented import Cleaned
from blindsep.suppression.model import SourceModel

SEEN = 0.2
"""The part of the error that the suppressor knows of. The rest is noise, and the ends of turns that were missed."""


@dataclass(frozen=True, eq=False)
class Meeting(SourceModel):
    covariances: Complex
    """(talker, bin, channel, channel): where each sits, as `separate_turns` takes them"""
    gains: Real
    """The level of each channel, which the covariances leave out."""

    is_gated: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_array("covariances", self.covariances, 4, "c")
        check_array("gains", self.gains, 1)
        super().__post_init__()
        talkers, bins, *square = self.covariances.shape
        needed = meeting_stft(self.rate).bins_under(TOP_HZ, self.rate)
        if talkers != self.outputs or square != [self.inputs] * 2 or bins != needed:
            raise ValueError("there must be one square covariance for each talker and bin")
        if self.inputs > MAX_ROOM_CHANNELS or talkers > MAX_SOURCES or self.gains.min() <= 0:
            raise ValueError("past the limits")
        np.linalg.cholesky(loaded(self.covariances))  # a ValueError unless they are covariances

    @property
    def inputs(self) -> int:
        return len(self.gains)

    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        cleaned = super().clean(signal, heard, start)
        return replace(cleaned, errors=cleaned.errors / SEEN)

    def images(self, signal: Signal, heard: Real, start: int) -> Real:
        levels = (self.gains / unit_scale(heard[:, ::61])).astype(np.float32)[:, None]
        balanced = np.divide(heard, levels, dtype=np.float32)
        images: Real = separate_turns(balanced, self.rate, self.covariances, self.microphones).images
        images *= levels[list(self.microphones)]
        return images
