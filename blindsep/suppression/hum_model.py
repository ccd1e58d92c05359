"""The canceller of mains hum as a model. It finds the hum anew in each segment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.signal import Samples, Signal
from blindsep.models.segmented import Cleaned, InPlace
from blindsep.suppression.hum import find_hum


class CancelledHum(NamedTuple):
    """In one channel of one segment."""

    hertz: float
    energy: float
    of_all: float
    """The energy of all that was heard there."""


@dataclass(frozen=True, eq=False)
class Dehum(InPlace):
    def clean(self, signal: Signal, heard: Real, start: int) -> Cleaned:
        narrow, samples, findings = Narrowed(Samples(heard, self.rate)), heard.copy(), []
        for row, low in zip(samples, narrow.whole(), strict=True):
            if hum := find_hum(low, narrow.exact_rate):
                wave = hum.samples(len(row), self.rate)
                findings.append(CancelledHum(hum.hertz, float(wave @ wave), float(row @ row)))
                row -= wave
        return Cleaned(samples, np.zeros(len(heard)), tuple(findings))
