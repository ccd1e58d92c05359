import numpy as np

from blindsep import bss

STFT = bss.Stft(4096, 1024)


def noise(*shape):
    return np.random.default_rng(0).standard_normal((*shape, 2)).view(complex)[..., 0]


def images_from(found, spectra, mix):
    """The sources as the first microphone hears them."""
    return STFT.synthesise(bss.projection_back(found.demixing, 0, found.mixing) @ spectra, 0, mix.shape[1])
