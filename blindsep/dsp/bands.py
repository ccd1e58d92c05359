"""Overlapping bands of about equal width to the ear, for quantities that change slowly with frequency."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.stft import Stft

GROUP = 4
"""The number of bands is a multiple of this."""
# Forty on the mel scale up to 8 kHz, and four for all above, where a voice has only hiss.
CENTRES_HZ = np.append(700 * ((1 + 8000 / 700) ** (np.arange(40) / 39.5) - 1) + 20, [9000, 11000, 13500, 17000])
VOICE = slice(3, 34)
"""The bands from 170 Hz to 5 kHz."""


@dataclass(frozen=True, eq=False)
class Bands:
    """Frequency is the last axis. Values that end below the top bin count as zero above."""

    triangles: Real
    """(band, bin), adding up to 1 in each bin"""
    averages: Real
    """(bin, band), adding up to 1 in each band"""

    @property
    def count(self) -> int:
        return len(self.triangles)

    def under(self, bins: int) -> "Bands":
        """Those of the lowest bins alone."""
        if bins >= len(self.averages):
            return self
        count = min(self.count, -(-int(np.flatnonzero(self.triangles[:, bins - 1])[0]) // GROUP) * GROUP)
        return _pooling(self.triangles[:count, :bins])

    def means(self, values: Real) -> Real:
        pooled: Real = values @ self.averages[: values.shape[-1]]
        return pooled

    def sums(self, values: Real) -> Real:
        pooled: Real = values @ self.triangles[:, : values.shape[-1]].T
        return pooled

    def at_bins(self, values: Real, bins: int | None = None) -> Real:
        """Interpolated to the lowest `bins`, by default to all."""
        spread: Real = values @ self.triangles[:, :bins]
        return spread


@cache
def bands_of(stft: Stft, rate: int) -> Bands:
    hertz = np.arange(stft.bins) * rate / stft.size
    centres = CENTRES_HZ[: -(-int(np.searchsorted(CENTRES_HZ, hertz[-1])) // GROUP) * GROUP]
    return _pooling(np.array([np.interp(hertz, centres, peak) for peak in np.eye(len(centres))], np.float32))


def _pooling(triangles: Real) -> Bands:
    triangles = triangles.copy()
    triangles[-1] += 1 - triangles.sum(0)
    weights = triangles.copy()
    weights[weights.sum(1) < 1e-3, -1] = 1  # a band that only fills the last group repeats the top bin
    return Bands(triangles, np.ascontiguousarray(weights.T / weights.sum(1)))
