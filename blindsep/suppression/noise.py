"""The room's tone: the steady noise under a recording, by the statistics of its quietest moments (Martin 2001)."""

from dataclasses import dataclass, replace

import numpy as np

from blindsep.dsp.arrays import TINY, Real, logistic, quantile
from blindsep.dsp.bands import Bands
from blindsep.dsp.repetition import Repetition
from blindsep.dsp.smoothing import moving_max, moving_mean

QUIETEST = 0.04  # the share of the time that a band is taken to hold only noise, at the least
NEAR_QUIETEST = 2.5  # noise alone stays under this multiple of that level most of the time
BIAS = 1.1  # for leaving out the moments at which it does not
SWELL_FRAMES = 329  # 8 s: talk leaves a gap within this, so a floor that stays up for longer is a gain that was turned
MOST_SWELL = 5.0
PAUSES = 0.01, 0.04  # the share of the time that all bands are at their floor together: in music, and in talk
UNSTEADY, UNSTEADY_SPREAD = -0.16, 0.03  # the measure in `vetted`: above -0.12 for fans, and under -0.25 for notes
PLAIN_TALK, HOP_S = 0.4, 0.024  # a repetition that no music has, and the suppressor's hop
LEAST_TRUST = 0.003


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


def vetted(noise: Noise, powers: Real, levels: Real, bands: Bands) -> Noise:
    """Lowered where it may be only the softest notes of music.

    Real noise shows in pauses, when all bands sink to it together, and under plain talk. Failing those, its cells are
    Gaussian with one spectrum, so that their mean log power lies Euler's constant under that of the spectrum. Notes lie
    further under.
    """
    above = moving_mean(moving_mean(levels, 3, 0), 3, 0) / noise.in_bands(bands)
    quiet = (above < NEAR_QUIETEST) & (above > 1 / NEAR_QUIETEST**2)
    paused = np.mean(quiet.mean(1) > 0.9)
    if paused >= PAUSES[1] or Repetition.in_powers(powers, HOP_S).strength < PLAIN_TALK:
        return noise
    logs = bands.means(np.log(powers[::2] / (noise.swell[::2] * noise.spectrum) + 1e-4)) + np.euler_gamma + np.log(BIAS)
    steadiness = moving_mean((logs * quiet[::2]).sum(0), 9) / (moving_mean(quiet[::2].sum(0, dtype=float), 9) + 1)
    trust = np.maximum(logistic((steadiness - UNSTEADY) / UNSTEADY_SPREAD), np.interp(paused, PAUSES, [LEAST_TRUST, 1]))
    return replace(noise, spectrum=noise.spectrum * bands.at_bins(trust.astype(np.float32)))
