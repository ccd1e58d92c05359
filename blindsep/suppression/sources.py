"""The suppressor after a separation into sources, where each one's leftover is a part of the rest of its microphone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blindsep.dsp.arrays import TINY, Real, power
from blindsep.dsp.bands import bands_of
from blindsep.dsp.smoothing import moving_max, moving_mean
from blindsep.suppression.network import REACH, Network, built_in_network
from blindsep.suppression.noise import estimate_noise, vetted
from blindsep.suppression.suppressor import FINE_BINS, Observer, Residual, suppress, suppressor_stft

MASKED_LEAKAGE = 0.1
"""The leakage to give for a filter that changes with every frame. The network has learnt to take it so."""
SLIGHT_LEAKAGE, HEADROOM = 1e-3, 1.5  # after so good a filter, a small cut in the voice costs more than is gained
NEGLIGIBLE = 1e-4  # a frame in which one side is this far under the other is left alone


def suppress_sources(
    images: Real,
    heard: Real,
    microphones: Sequence[int],
    rate: int,
    leakage: Sequence[float],
    *,
    add_up: bool = False,
    gated: bool = False,
    limit_db: float | None = None,
    denoise: bool = False,
    network: Network | None = None,
    observe: Observer | None = None,
) -> tuple[Real, Real]:
    """The cleaned (source, sample) images, and the expected energy of what is still wrong in each.

    Args:
        images: (source, sample), near unit level.
        heard: (channel, sample): the recording.
        microphones: the channel at which each source is heard.
        rate: in Hz.
        leakage: for each image, about what part of the other sources' power it still holds.
        add_up: for images at one microphone. What one loses goes to the others, and they share the room's tone.
        gated: for images that are silent between their turns, and so need the tone put back.
        limit_db: the most that a cell may be turned down.
        denoise: leaves the tone out of all of them.
        network: by default the built-in one.
        observe: is shown each source's number, residual and frames, as training needs.
    """
    stft, network = suppressor_stft(rate), network or built_in_network("sources")
    bands, cleaned, errors = bands_of(stft, rate), images.copy(), np.zeros(len(images))
    for microphone in sorted(set(microphones)):
        mixture = stft.by_frame(heard[[microphone]])
        powers = power(mixture[0]) + TINY
        noise = estimate_noise(powers, levels := bands.means(powers), bands)
        noise = vetted(noise, powers, levels, bands) if denoise else noise
        sources = [source for source, own in enumerate(microphones) if own == microphone]
        each = [stft.by_frame(images[[source]]) for source in sources]
        for source, spectra in zip(sources, each, strict=True):
            low = spectra[0, :, :FINE_BINS]
            own, rest = power(low).sum(1), power(mixture[0, :, :FINE_BINS] - low).sum(1)
            contested = moving_max(np.minimum(own, rest) > NEGLIGIBLE * np.maximum(own, rest) + TINY, REACH + 1)
            frames = np.flatnonzero(contested | (denoise & (own > 0)))
            if len(frames):
                image, rivals = spectra[:, frames], mixture[:, frames]
                rivals -= image
                floor = replace(noise, swell=noise.swell[frames])
                residual = Residual.beside(image, rivals, leakage[source], floor, bands)
                if observe:
                    observe(source, residual, frames)
                headroom = HEADROOM if leakage[source] < SLIGHT_LEAKAGE else 1
                errors[source] = suppress(residual, network, limit_db=limit_db, denoise=denoise, headroom=headroom)
                spectra[:, frames] = residual.spectra
        if add_up and not denoise:
            claims = [power(spectra) + TINY for spectra in each]
            missing = (mixture - sum(each)) / sum(claims)
            each = [spectra + claim * missing for spectra, claim in zip(each, claims, strict=True)]
        if gated and not denoise:
            tone = np.sqrt(np.minimum(1, noise.swell * noise.spectrum / moving_mean(powers, 3, 0)))
            mixture *= tone / (len(sources) if add_up else 1)
            for spectra in each:
                spectra *= 1 - tone
                spectra += mixture
        for source, spectra in zip(sources, each, strict=True):
            if gated or add_up or errors[source]:
                cleaned[source] = stft.from_frames(spectra, images.shape[1])[0]
    return cleaned, errors
