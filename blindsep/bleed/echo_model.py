"""The canceller of untidy echoes as a model. It looks for the echo anew in each segment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blindsep.bleed.echo import cancel_echo, find_untidy_echo
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal
from blindsep.limits import MAX_DELAY_MS
from blindsep.models.segmented import Cleaned, InPlace


class CancelledEcho(NamedTuple):
    """In one segment."""

    channel: int
    start_s: float
    stop_s: float
    delay_s: float
    level_db: float


@dataclass(frozen=True, eq=False)
class Deecho(InPlace):
    longest_s: float

    def __post_init__(self) -> None:
        if not 0 < self.longest_s <= MAX_DELAY_MS / 1000:
            raise ValueError("the longest delay is out of range")
        super().__post_init__()

    @property
    def margin_s(self) -> float:
        return super().margin_s + self.longest_s

    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        samples, errors, findings = heard.copy(), np.zeros(len(heard)), []
        span_s = start / self.rate, (start + heard.shape[1]) / self.rate
        for channel, row in enumerate(heard):
            if (delays_s := find_untidy_echo(row, self.rate, self.longest_s)) is not None:
                done = cancel_echo(row, self.rate, delays_s, limit_db=self.limit_db)
                samples[channel], errors[channel] = done.samples, done.error
                findings.append(CancelledEcho(channel, *span_s, float(np.median(delays_s)), done.level_db))
        return Cleaned(samples, errors, tuple(findings))
