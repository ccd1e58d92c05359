"""The multichannel Wiener filter between one sound and another, by joint diagonalisation (Ito et al. 2018).

In the basis that makes both spatial covariances diagonal, the filter is a gain on each component, and the two sounds'
variances in each cell follow from multiplicative updates with no matrix to invert.
"""

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Complex, Real, power
from blindsep.meeting.covariances import loaded

UPDATES = 4  # more gain under 0.1 dB


def diagonalise(first: Complex, second: Complex) -> tuple[Complex, Complex, Real]:
    """The basis, its inverse, and the first's share of each of its components, which rises."""
    colouring = np.linalg.cholesky(loaded(first) + loaded(second))
    whitening = np.linalg.inv(colouring)
    shares, axes = np.linalg.eigh(whitening @ loaded(first) @ whitening.conj().mT)
    basis, back = axes.conj().mT @ whitening, colouring @ axes
    return basis.astype(np.complex64), back.astype(np.complex64), shares.clip(1e-5, 1 - 1e-5).astype(np.float32)


def wiener_image(spectra: Complex, own: Complex, rest: Complex, microphones: list[int]) -> Complex:
    """(bin, microphone, frame): the part of these spectra that has the covariance `own`, at some of the channels."""
    basis, back, shares = diagonalise(own, rest)
    components, spreads = basis @ spectra, np.stack([shares, 1 - shares], axis=1)
    powers = power(components)
    scale = powers.mean(1, keepdims=True) + SILENT_POWER
    powers = powers / scale + 1e-9
    variances = np.ones((len(spectra), 2, spectra.shape[2]), np.float32)
    for _ in range(UPDATES):
        inverse = 1 / (spreads.mT @ variances)
        variances *= (spreads @ (powers * inverse * inverse)) / (spreads @ inverse)
    components *= shares[..., None] * variances[:, :1] / (spreads.mT @ variances)
    image: Complex = back[:, microphones] @ components
    return image


def beamformer(voice: Complex, noise: Complex, microphone: int, least_gain: float = 1.0) -> Complex:
    """(bin, channel) weights from the mean x xᴴ while a talker speaks and while none does.

    Each component gets its Wiener gain, so with no noise to speak of the microphone stays as it is. That in which the
    voice stands out most keeps `least_gain` at the least: at 1 the voice is not coloured, as in MVDR.
    """
    # The voice has a say in the loading, or with next to no noise its rounding would outweigh that.
    scale = np.einsum("fii->f", noise + 0.1 * voice).real[:, None, None] + SILENT_POWER
    basis, back, shares = diagonalise(voice / scale, noise / scale)
    gains = (2 - 1 / shares).clip(1e-3)  # 1 less the noise over the whole
    gains *= np.maximum(1, least_gain / gains[:, -1:])
    weights: Complex = ((back[:, microphone] * gains)[:, None] @ basis)[:, 0]
    return weights
