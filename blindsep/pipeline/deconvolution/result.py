"""What a deconvolution found."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from blindsep.dsp.signal import Signal
from blindsep.models.base import Fit
from blindsep.models.matrix import Matrix


class Unchanged(Enum):
    """Why a recording was left as it is."""

    TOO_SHORT = auto()
    RATE_TOO_LOW = auto()
    SILENT = auto()
    NO_ECHO = auto()
    NO_ECHO_OR_ROOM = auto()
    ECHO_TOO_LOUD_TO_STREAM = auto()


@dataclass(frozen=True)
class FoundEcho:
    channel: int
    delay_s: float
    gain_db: float
    repeats: bool
    spans_s: tuple[tuple[float, float], ...]
    """When it is removed."""
    lowered_db: float | None = None
    """An estimate, for an echo that is followed and not inverted. Its gain is then that of what was cancelled."""


@dataclass(frozen=True, kw_only=True)
class Deconvolution(Fit):
    echoes: tuple[FoundEcho, ...] = ()
    dereverberated: bool = False
    late_db: float | None = None
    """The room's energy from about 35 to 100 ms beside the direct sound's, if that was measured."""
    removed_db: float | None = None
    """What prediction took, beside what it left."""
    is_music: bool = False
    """Whether only held notes or a beat kept reverberation from being removed."""
    quality_db: tuple[float, ...] = ()
    """For each channel, by about how much reverberation and noise fell."""
    quieter_db: float | None = None
    """By how much the pauses fell, if noise was to be removed."""
    hum_hz: float | None = None
    hum_db: float | None = None
    """The level of the hum that was cancelled, beside the whole sound's."""
    causal_taps: int | None = None
    """The length of Bell and Sejnowski's filter, if that is the model."""
    unchanged: Unchanged | None = None
    learnt_from_s: float | None = None
    """In a stream, how much of it the fit has heard."""

    def output(self, signal: Signal) -> Signal:
        return signal if self.unchanged else self.model.applied_to(signal)


def untouched(channels: int, reason: Unchanged) -> Deconvolution:
    return Deconvolution(Matrix(np.eye(channels)), unchanged=reason)
