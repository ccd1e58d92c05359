"""The room's tone: the steady noise under a recording, by the statistics of its quietest moments (Martin 2001)."""

from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import TINY, Real, quantile
from blindsep.dsp.bands import Bands
from blindsep.dsp.smoothing import moving_max, moving_mean

QUIETEST = 0.04  # the share of the time that a band is taken to hold only noise, at the least
NEAR_QUIETEST = 2.5  # noise alone stays under this multiple of that level most of the time
BIAS = 1.1  # for leaving out the moments at which it does not
SWELL_FRAMES = 329  # 8 s: talk leaves a gap within this, so a floor that stays up for longer is a gain that was turned
MOST_SWELL = 5.0


@dataclass(frozen=True, eq=False)
class Noise:
    spectrum: Real
    """The power in each bin."""
    swell: Real
    """(frame, 1): a factor on it, which follows a gain knob"""

    def in_bands(self, bands: Bands) -> Real:
        """(frame, band)"""
        levels: Real = self.swell * bands.means(self.spectrum)
        return levels


def estimate_noise(powers: Real, levels: Real, bands: Bands) -> Noise:
    """From (frame, bin) powers and their means in bands. Digital silence has no say."""
    totals = levels.sum(1)
    live = ~moving_max(totals <= 1e-12 * totals.mean(), 9)
    if not live.any():
        return Noise(np.full(powers.shape[1], TINY, np.float32), np.ones((len(powers), 1), np.float32))
    smooth = moving_mean(moving_mean(levels, 3, 0), 3, 0)
    quiet = (live[:, None] & (smooth <= NEAR_QUIETEST * quantile(smooth[live], QUIETEST))).astype(np.float32)
    spectrum = BIAS * ((quiet.T @ powers) * (bands.triangles / quiet.sum(0)[:, None])).sum(0) + TINY
    # The gaps between a voice's formants show the floor even while it sounds.
    above = np.where(live, np.sort(np.log(smooth / bands.means(spectrum) + TINY))[:, bands.count // 3], np.inf)
    floor = moving_max(-moving_max(-above, SWELL_FRAMES), SWELL_FRAMES)
    floor = (floor - quantile(floor, 0.2, live)).clip(0, np.log(MOST_SWELL))
    return Noise(spectrum, np.exp(moving_mean(floor, 27), dtype=np.float32)[:, None])
