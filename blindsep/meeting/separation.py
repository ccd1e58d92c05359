"""Separates each moment among the few who speak in it, as guided source separation does (Boeddeker et al. 2018).

A talker who is alone gets the microphone as it is. Only where two or three overlap is there anything to filter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Complex, Mask, Real, power, quantile
from blindsep.dsp.signal import Samples
from blindsep.dsp.smoothing import moving_max, moving_mean
from blindsep.meeting.covariances import activity, meeting_stft, spatial_covariance
from blindsep.meeting.signatures import speech_weights
from blindsep.meeting.wiener import wiener_image

ALONE = 0.8  # of a frame's cells
PRIOR_FRAMES = 20  # what the whole recording counts for beside this stretch, in which the heads are elsewhere
SPEAKING, DOUBT = 0.03, 0.14  # the least share of a talker who speaks. With few channels, silent ones get more
WIDENING = 13  # frames: a faint start and the room's tail are the talker's too
MOST_AT_ONCE = 3
GUIDE = 0.7  # the treble follows the band from this part of the top bin up


@dataclass(frozen=True, eq=False)
class GuidedSeparation:
    images: Real
    """(talker, sample). At one microphone they add up to it."""
    shares: Real
    """(talker, frame): of the cells that stand above the noise"""
    sounding: Mask
    """The frames that have such cells."""


def separate_turns(samples: Real, rate: int, covariances: Complex, microphones: Sequence[int]) -> GuidedSeparation:
    """Args:
    samples: (channel, sample), near unit level and up to about a minute long.
    rate: in Hz.
    covariances: (talker, bin, channel, channel), from `spatial_covariance` in the frames of `meeting_stft`.
    microphones: the channel at which each talker is heard.
    """
    stft, heard_at = meeting_stft(rate), sorted(set(microphones))
    frames = stft.frames_over(0, samples.shape[1])
    spectra = stft.analyse_runs(Samples(samples, rate), [frames], covariances.shape[1])
    weights = speech_weights(spectra)[1]
    cells = weights.mean(0)
    sounding = cells > 0.1 * quantile(cells, 0.9)
    noise = spatial_covariance(spectra[..., ~sounding], 1 - weights[:, ~sounding])
    shares = activity(spectra, weights, np.concatenate([covariances, noise[None]]))[:-1]
    alone = sounding & (shares > ALONE * shares.sum(0))
    covariances = np.array(
        [
            spatial_covariance(spectra[..., own], weights[:, own], known, PRIOR_FRAMES)
            for own, known in zip(alone, covariances, strict=True)
        ]
    )
    shares = activity(spectra, weights, np.concatenate([covariances, noise[None]]))[:-1]
    active = _active(shares * sounding, len(samples))
    images = np.empty((len(covariances), samples.shape[1]), np.float32)
    low = active[:, None] * spectra[:, microphones].swapaxes(0, 1)
    sets = np.packbits(np.pad(active, [(0, 32 - len(active)), (0, 0)]).T).view(np.uint32)
    for code in np.unique(sets[active.sum(0) > 1]):
        at = np.flatnonzero(sets == code)
        talkers, mixed = np.flatnonzero(active[:, at[0]]).tolist(), spectra[..., at]
        found = [
            wiener_image(mixed, covariances[k], covariances[talkers].sum(0) - covariances[k], heard_at)
            for k in talkers[: 1 if len(talkers) == 2 else None]
        ]
        missing = mixed[:, heard_at] - sum(found)
        found = [*found, missing] if len(talkers) == 2 else [image + missing / len(talkers) for image in found]
        for talker, image in zip(talkers, found, strict=True):
            low[talker][:, at] = image[:, heard_at.index(microphones[talker])]
    for microphone in heard_at:
        whole = stft.by_frame(samples[[microphone]])
        for talker in np.flatnonzero(np.equal(microphones, microphone)).tolist():
            images[talker] = stft.from_frames(_with_treble(low[talker].T, whole[0])[None], samples.shape[1])[0]
    return GuidedSeparation(images, shares, sounding)


def _active(shares: Real, channels: int) -> Mask:
    """One to three talkers in every frame. A pause goes to whoever spoke last, whose reverberation it holds."""
    strengths = moving_max(moving_mean(shares, 3), WIDENING)
    active: Mask = (strengths > SPEAKING + DOUBT / channels) & (
        strengths >= np.sort(strengths, 0)[-min(MOST_AT_ONCE, len(shares))]
    )
    latest = np.maximum.accumulate(np.where(active.any(0), np.arange(active.shape[1]), active.any(0).argmax()))
    active[strengths.argmax(0)[latest], np.arange(len(latest))] = True
    return active


def _with_treble(low: Complex, whole: Complex) -> Complex:
    """Above the filter's band, the microphone is shared out as it is just below."""
    bins = low.shape[1]
    if bins == whole.shape[1]:
        return low
    guide = slice(int(GUIDE * bins), bins)
    kept = np.vecdot(whole[:, guide], low[:, guide]).real / (power(whole[:, guide]).sum(1) + SILENT_POWER)
    shared: Complex = whole * kept[:, None]
    shared[:, :bins] = low
    return shared
