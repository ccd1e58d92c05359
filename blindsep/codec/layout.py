"""How the format cuts time and frequency at a given sample rate. Everything here is part of the format."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from blindsep.dsp.arrays import Integers

SCALES = 7
"""A block of scale s holds `unit << s` samples."""
CHUNK_UNITS = 2048
SEAM_SCALE = 2
"""Chunks overlap by this much."""
BAND_HZ = (0, 200, 400, 620, 870, 1150, 1500, 1900, 2400, 3000, 3700, 4500, 5500, 6700, 8000, 9700, 11800, 14200,
           17000, 20500, 30000)  # fmt: skip
NARROWEST_BAND = 4
SHARES = 16


@dataclass(frozen=True)
class Layout:
    """Tables for each bin hold the bins of a block of `size` at `size` to `2 * size`."""

    rate: int

    @cached_property
    def unit(self) -> int:
        """The shortest block: 2 to 4 ms."""
        return 1 << max(4, (self.rate // 250).bit_length() - 1)

    @property
    def chunk(self) -> int:
        return CHUNK_UNITS * self.unit

    @property
    def seam(self) -> int:
        return self.unit << SEAM_SCALE

    @cached_property
    def bands(self) -> int:
        return max(1, sum(9 * hertz < 4 * self.rate for hertz in BAND_HZ))

    @cached_property
    def edges(self) -> Integers:
        """(scale, band + 1) in bins. A band too narrow for its scale is empty, and the next one takes its bins."""
        edges = np.zeros((SCALES, self.bands + 1), np.int64)
        for scale, row in enumerate(edges):
            size = self.unit << scale
            for band in range(1, self.bands):
                wanted = (4 * size * BAND_HZ[band] + self.rate) // (2 * self.rate)
                row[band] = wanted if row[band - 1] + NARROWEST_BAND <= wanted else row[band - 1]
            row[-1] = size
        return edges

    @cached_property
    def between(self) -> Integers:
        """(bin, 3): the bands whose middles lie below and above each bin, and the upper one's share in sixteenths."""
        table = np.zeros((self.unit << SCALES, 3), np.uint8)
        for scale, edges in enumerate(self.edges):
            size, filled = self.unit << scale, np.flatnonzero(np.diff(edges))
            middles = edges[filled] + edges[filled + 1]
            places = np.clip(2 * np.arange(size) + 1, middles[0], middles[-1])
            lower = np.searchsorted(middles, places, "right") - 1
            upper = np.minimum(lower + 1, len(filled) - 1)
            share = SHARES * (places - middles[lower]) // np.maximum(middles[upper] - middles[lower], 1)
            table[size : 2 * size] = np.stack([filled[lower], filled[upper], share], axis=1)
        return table

    @cached_property
    def pitches(self) -> Integers:
        """For each bin, its frequency as a site of a leaf."""
        table = np.zeros(self.unit << SCALES, np.uint8)
        for size in (self.unit << scale for scale in range(SCALES)):
            hertz = (2 * np.arange(size) + 1) * self.rate // (4 * size)
            table[size : 2 * size] = np.searchsorted(
                [site**3 * 2 // 3 + 30 * site for site in range(1, 32)], hertz, "right"
            )
        return table


layout_at = cache(Layout)
