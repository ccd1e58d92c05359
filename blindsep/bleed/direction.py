"""Decides whose a sound is, when two tracks share only that one.

Taking it out of the other track leaves that track's own sound, which rises and falls far more than any mixture. So the
right way round has the higher likelihood under independent sources whose variances change.
"""

import numpy as np

from blindsep.bleed.leak_filter import retimed
from blindsep.bleed.track import Track
from blindsep.dsp.arrays import TINY, Complex, Real, power
from blindsep.dsp.smoothing import moving_mean

BINS = slice(8, 288, 2)  # from 110 Hz to 4 kHz
STEPS = 4
FLOOR = 1e-4  # of a bin's mean power, so that digital silence has no say
LEAD_WORTH = 0.5  # in nats for each cell: what it counts to be first by more than any room explains


def is_original(source: Track, target: Track, delays_s: Real, is_near: bool) -> bool:
    """Whether the sound is the source's, and reaches the target after these delays in each frame."""
    ours, theirs = (track.spectra[[track.loudest], :, : BINS.stop] for track in (source, target))
    ours = retimed(ours, delays_s / source.hop_s, np.arange(len(delays_s)))
    lead = 0 if is_near else LEAD_WORTH * np.sign(np.median(delays_s))
    ours, theirs = ours[0, :, BINS], theirs[0, :, BINS]
    return bool(_evidence(ours, theirs) - _evidence(theirs, ours) + lead > 0)


def _evidence(source: Complex, target: Complex) -> float:
    """The gain in log-likelihood for each cell from one tap in each bin, by reweighted least squares."""
    floor, played, products = FLOOR * power(target).mean(0) + 1e-12, power(source), target * source.conj()
    variances = before = moving_mean(power(target), 3, 0) + floor
    for _ in range(STEPS):
        taps = (products / variances).sum(0) / ((played / variances).sum(0) + TINY)
        variances = moving_mean(power(target - taps * source), 3, 0) + floor
    return float(np.log(before / variances).mean())
