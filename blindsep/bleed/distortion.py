"""A small loudspeaker's distortion, as a further source for the leak's filter: a Wiener-Hammerstein model.

The loudspeaker loses the bass, then bends what is left by x |x|, and the room follows. Where it loses the bass decides
the shape of the wave that is bent, so several corners are tried.
"""

import numpy as np

from blindsep.dsp.arrays import TINY, Complex, Real, power
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

# The corner in Hz and the order of a Butterworth high-pass: from a monitor on the desk to a phone.
LOUDSPEAKERS = (60, 2), (150, 2), (150, 4), (300, 2), (250, 4), (400, 4), (700, 4)
TRIED_FRAMES = 250
LEVEL = 0.3  # beside the source, so that one prior suits the taps of both


def likeliest_distortion(source: Complex, unexplained: Complex, weights: Real, spacing_hz: float) -> Complex:
    """Of (frame, bin) spectra: the one that best matches what the linear filter has left."""
    middle = int(moving_mean(power(unexplained[:, ::4]).sum(1) * power(source[:, ::4]).sum(1), 243).argmax())
    loud = slice(max(0, middle - TRIED_FRAMES // 2), middle + TRIED_FRAMES // 2)
    weighted = unexplained[loud] * weights[loud]

    def match(loudspeaker: tuple[int, int]) -> float:
        bent = _distorted(source[loud], spacing_hz, *loudspeaker)
        return float((power((weighted * bent.conj()).sum(0)) / ((weights[loud] * power(bent)).sum(0) + TINY)).sum())

    return _distorted(source, spacing_hz, *max(LOUDSPEAKERS, key=match))


def _distorted(spectra: Complex, spacing_hz: float, corner_hz: float, order: int) -> Complex:
    bins = spectra.shape[1]
    s = 1j * spacing_hz / corner_hz * np.arange(bins)[:, None]
    poles = np.exp(1j * np.pi * (2 * np.arange(order) + order + 1) / (2 * order))
    hop = 4 * -(-bins // 3)  # twice the rate, against aliasing
    stft = Stft(3 * hop, hop)
    samples = stft.overlap_add((spectra * (s / (s - poles)).prod(1).astype(np.complex64)).T, stft.dual_window)
    bent = stft.transform(samples * np.abs(samples), bins).T
    scaled: Complex = bent * float(LEVEL * np.sqrt(power(spectra).mean() / (power(bent).mean() + TINY)))
    return scaled
