"""The room's tone in a stream, from the quietest moments so far (after Martin 2001)."""

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Real
from blindsep.dsp.bands import Bands
from blindsep.suppression.noise import BIAS

# In frames of 16 ms.
SMOOTHED_FRAMES = 5  # short enough to sink into the gap between two words
PARTS, PART_FRAMES = 8, 64  # 8 s: talk leaves a gap within this
AVERAGED_FRAMES = 40  # enough to know a bin within 1 dB
NEAR_QUIETEST = 4.0  # noise alone stays under this multiple of its minimum most of the time
SETTLING_FRAMES = 3  # a frame that is part silence is quieter than the tone


class RunningNoise:
    """Each bin is averaged while its band is near its lowest level. Digital silence has no say."""

    def __init__(self, channels: int, bands: Bands) -> None:
        self.spectrum = np.full((channels, len(bands.averages)), SILENT_POWER, np.float32)
        """(channel, bin): the power"""
        self._bands, self._frames, self._sounded = bands, 0, np.zeros((channels, 1), np.float32)
        self._smooth, self._counts = np.zeros((2, channels, bands.count), np.float32)
        self._minima = np.full((PARTS, channels, bands.count), np.inf, np.float32)

    def update(self, powers: Real) -> None:
        """From one frame's (channel, bin) powers."""
        bands, levels = self._bands, self._bands.means(powers)
        self._sounded = (self._sounded + 1) * powers.any(1, keepdims=True)
        self._smooth += (levels - self._smooth) / (self._sounded - SETTLING_FRAMES).clip(1, SMOOTHED_FRAMES)
        part = self._minima[self._frames // PART_FRAMES % PARTS]
        if self._frames % PART_FRAMES == 0:
            part[:] = np.inf
        self._frames += 1
        is_settled = self._sounded > SETTLING_FRAMES + 1
        np.minimum(part, self._smooth, out=part, where=is_settled)
        ceiling = NEAR_QUIETEST * self._minima.min(0)
        is_quiet = is_settled & (np.maximum(self._smooth, levels / 2) < ceiling)
        self._counts[bands.means(self.spectrum) > ceiling] = 0  # what was averaged so far was not the tone
        self._counts = np.minimum(self._counts + is_quiet, AVERAGED_FRAMES)
        steps = bands.at_bins(is_quiet / self._counts.clip(1))
        self.spectrum += steps * (BIAS * powers - self.spectrum)
        np.maximum(self.spectrum, SILENT_POWER, out=self.spectrum)
