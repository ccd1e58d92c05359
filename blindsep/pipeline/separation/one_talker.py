"""Makes one talker in noise clearer by combining the microphones."""

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, quantile
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.smoothing import moving_max
from blindsep.dsp.stft import Stft
from blindsep.meeting.signatures import speech_weights
from blindsep.meeting.wiener import beamformer
from blindsep.models.taps import Taps
from blindsep.pipeline.separation.result import Filter, Separation
from blindsep.pipeline.separation.room_frames import spectra_of, unit_of

LEAST_GAIN = 0.3  # where the noise drowns the voice
STEADY = 0.7  # if the pauses hold this much of the power, what sounds in them may be the source itself


def fit_beamformer(excerpt: Excerpt, reference: int | None) -> Separation:
    """A fixed filter to the voice as the reference hears it, which by default is the least noisy microphone."""
    stft, gains = Stft(2 * unit_of(excerpt), unit_of(excerpt) // 2), excerpt.gains
    spectra = spectra_of(excerpt, stft)
    weights = speech_weights(spectra)[1]
    speaking = weights.mean(0)
    quiet = (1 - weights) * (moving_max(speaking, 3) <= quantile(moving_max(speaking, 3), 0.25))
    voice, noise = (
        (spectra * (each / (each.sum(1, keepdims=True) + 1e-3))[:, None]) @ spectra.conj().mT
        for each in (np.ones_like(weights), quiet)
    )
    wholes, noises = (np.einsum("fmm->fm", each).real + SILENT_POWER for each in (voice, noise))
    channel = int(np.log(wholes / noises).mean(0).argmax()) if reference is None else reference
    is_steady = noises[:, channel].sum() > STEADY * wholes[:, channel].sum()
    weights = beamformer(voice, noise, channel, 1 if is_steady else LEAST_GAIN)
    left = np.einsum("fm,fmn,fn->", weights, noise, weights.conj()).real
    taps = np.roll(np.fft.irfft(weights.T), stft.size // 2, 1) * stft.window * (gains[channel] / gains)[:, None]
    gain_db = round(float(10 * np.log10(noises[:, channel].sum() / (left + SILENT_POWER))), 1)
    model = Taps(taps[None].astype(np.float32), stft.size // 2)
    return Separation(
        model,
        method="room",
        filter=Filter.BEAMFORMER,
        sources=1,
        microphones=(channel,),
        quality_db=(gain_db,),
        window_s=stft.size / excerpt.rate,
    )
