"""Decides whose a sound is, when two tracks share only that one.

Taking it out of the other track leaves that track's own sound, which rises and falls far more than any mixture. So the
right way round has the higher likelihood under independent sources whose variances change.
"""

import numpy as np

from blindsep.bleed.leak_filter import retimed
from blindsep.bleed.track import Track
from blindsep.dsp.arrays import TINY, Complex, Real, power
from blindsep.dsp.parallel import slices
from blindsep.dsp.smoothing import moving_mean

BINS = slice(8, 288, 2)  # from 110 Hz to 4 kHz
STEPS, FADER_FRAMES = 4, 40
ONE_SOUND = 1.5  # where each explains this much of the other, one sound is alone, and shows no direction
LEAST_EVIDENCE, ONE_WAY = 0.1, 50  # in crosstalk each way is the likelier at times, and for a bed only one
FLOOR = 1e-4  # of a bin's mean power, so that digital silence has no say
LEAD_WORTH = 0.5  # in nats for each cell: what it counts to be first by more than any room explains


def is_original(source: Track, target: Track, delays_s: Real, is_near: bool) -> bool:
    """Whether the sound is the source's, and reaches the target after these delays in each frame."""
    ours, theirs = (track.spectra[[track.loudest], :, : BINS.stop] for track in (source, target))
    ours = retimed(ours, delays_s / source.hop_s, np.arange(len(delays_s)))
    lead = 0 if is_near else LEAD_WORTH * np.sign(np.median(delays_s))
    ours, theirs = ours[0, :, BINS].copy(), theirs[0, :, BINS].copy()
    return bool(_evidence(ours, theirs) - _evidence(theirs, ours) + lead > 0)


def is_mixed_into(source: Track, target: Track) -> bool:
    """Whether the source is in the target at once, by a fader that may move, and the target is not in the source."""
    ours, theirs = (track.spectra[track.loudest, :, BINS].copy() for track in (source, target))
    there, back = _by_a_fader(ours, theirs), _by_a_fader(theirs, ours)
    lead = (there - back) * (np.minimum(there, back) < ONE_SOUND)
    lead[lead.argmin()] = 0  # the second in which a fade ends looks the wrong way round
    return bool(lead.clip(0).mean() > max(LEAST_EVIDENCE, ONE_WAY * (-lead).clip(0).mean()))


def _by_a_fader(source: Complex, target: Complex) -> Real:
    """`_evidence` for one real gain in each second."""
    floor, seconds = FLOOR * power(target).mean(0) + 1e-12, slices(len(source), FADER_FRAMES)
    return np.array([_evidence(source[at], target[at], floor, is_flat=True) for at in seconds])


def _evidence(source: Complex, target: Complex, floor: Real | None = None, is_flat: bool = False) -> float:
    """The gain in log-likelihood for each cell from one tap in each bin, or for all, by reweighted least squares."""
    floor = FLOOR * power(target).mean(0) + 1e-12 if floor is None else floor
    played, products, axis = power(source), target * source.conj(), None if is_flat else 0
    products = products.real if is_flat else products
    variances = before = moving_mean(power(target), 3, 0) + floor
    for _ in range(STEPS):
        taps = (products / variances).sum(axis) / ((played / variances).sum(axis) + TINY)
        variances = moving_mean(power(target - taps * source), 3, 0) + floor
    return float(np.log(before / variances).mean())
