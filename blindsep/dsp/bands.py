"""Overlapping bands of about equal width to the ear, for quantities that change slowly with frequency."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.stft import Stft

GROUP = 4
"""The number of bands is a multiple of this."""
# Forty on the mel scale up to 8 kHz, and four for all above, where a voice has only hiss.
CENTRES_HZ = np.append(700 * ((1 + 8000 / 700) ** (np.arange(40) / 39.5) - 1) + 20, [9000, 11000, 13500, 17000])
VOICE = slice(3, 34)
"""The bands from 170 Hz to 5 kHz."""
TOP = slice(-8, None)  # these span most of the bins, so a product of their own halves the work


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
        return self._pooled(values, self.averages)

    def sums(self, values: Real) -> Real:
        return self._pooled(values, self.triangles.T)

    def at_bins(self, values: Real, bins: int | None = None) -> Real:
        """Interpolated to the lowest `bins`, by default to all."""
        low, high = self.triangles[:, :bins][:, : self._edge], self.triangles[:, self._edge : bins]
        spread = np.empty((*values.shape[:-1], low.shape[1] + high.shape[1]), np.result_type(values, low))
        np.matmul(values, low, out=spread[..., : self._edge])
        np.matmul(values[..., TOP], high[TOP], out=spread[..., self._edge :])
        return spread

    def _pooled(self, values: Real, weights: Real) -> Real:
        edge, bins = min(self._edge, values.shape[-1]), values.shape[-1]
        pooled: Real = values[..., :edge] @ weights[:edge]
        pooled[..., TOP] += values[..., edge:] @ weights[edge:bins, TOP]
        return pooled

    @cached_property
    def _edge(self) -> int:
        """The bin from which on only the top bands count."""
        return int(np.flatnonzero(self.triangles[: TOP.start].any(0)).max(initial=0)) + 1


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
