"""Examples for the `sources` network: talkers round one recorder, through each of the linear separations."""

import numpy as np

from blindsep.dsp.assignment import best_assignment
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.signal import Samples
from blindsep.meeting.covariances import meeting_stft, spatial_covariance
from blindsep.meeting.separation import separate_turns
from blindsep.meeting.signatures import speech_weights
from blindsep.pipeline.separation.room import fit_fixed_filter, fit_wiener_filter
from blindsep.simulation.room import ring
from blindsep.suppression import suppressor_stft
from blindsep.suppression.sources import MASKED_LEAKAGE, suppress_sources
from training import sounds
from training.examples import FRAMES, examples_of
from training.sounds import RATE, gain, in_room, unit


def scene(voices, channels, rng):
    """The (talker, microphone, sample) images, and the noise."""
    room, count = sounds.any_room(rng, 0.65), len(voices)
    middle = np.append(room.size[:2] / 2 + rng.uniform(-0.2, 0.2, 2), 0.85)
    radius = rng.uniform(0.04, 0.12) if channels == 2 else rng.uniform(0.03, 0.11)
    microphones, arc = middle + ring(channels, radius), np.pi if channels == 2 else 2 * np.pi
    angles = arc * (np.arange(count) + rng.uniform(0.25, 0.75, count)) / count
    mouths = middle + ring(count, rng.uniform(0.7, 1.25, (count, 1)), angles) + [0, 0, 0.35]
    sway_m = rng.choice([0, 0.01, 0.02, 0.04])
    images = np.array(
        [in_room(voice, room, mouth, microphones, sway_m, rng) for voice, mouth in zip(voices, mouths, strict=True)]
    )
    images *= gain(rng.normal(0, 3, (count, 1, 1))) / images.std((1, 2), keepdims=True)
    length = voices.shape[1]
    fan = in_room(sounds.room_tone(1, length, rng)[0], room, room.size / 10, microphones, 0, rng)
    noise = (unit(fan) + sounds.room_tone(channels, length, rng) * rng.uniform(0.1, 0.6)) * gain(-rng.uniform(8, 50))
    scale = 1 / (images.sum(0) + noise).std()
    return (images * scale).astype(np.float32), (noise * scale).astype(np.float32)


def in_turns(material, rng):
    count = rng.integers(2, 5)
    voices = sounds.conversation(material, count, 11 * count * RATE, rng, music=0)
    images, noise = scene(voices, rng.choice([2, 2, 2, 3, 4, 4, 6]), rng)
    mix, stft = images.sum(0) + noise, meeting_stft(RATE)
    spectra, powers = stft.spectra(mix), (np.abs(stft.spectra(images[:, 0])) ** 2).sum(0)
    weights = speech_weights(spectra)[1]
    known = [spatial_covariance(spectra[..., alone], weights[:, alone]) for alone in powers > 0.95 * powers.sum(0)]
    return images[:, 0], noise[0], mix, separate_turns(mix, RATE, np.array(known), [0] * count).images, MASKED_LEAKAGE


def all_at_once(material, rng, crowded=True):
    count, channels = [(2, 2), (2, 2), (2, 4), (3, 3), (3, 2), (3, 2), (4, 2)][rng.integers(7 if crowded else 4)]
    kinds = [material.music if rng.random() < 0.12 else material.speech for _ in range(count)]
    images, noise = scene(np.array([sounds.clip_of(kind, 11 * RATE, rng) for kind in kinds]), channels, rng)
    mix = images.sum(0) + noise
    fit = (fit_wiener_filter if count > channels else fit_fixed_filter)(Excerpt.joining([mix], RATE), count, 0)
    outputs = fit.model.applied_to(Samples(mix, RATE)).whole()
    outputs = outputs[best_assignment(images[:, 0] @ outputs.T)[1]]
    found = np.mean(((outputs - images[:, 0]) ** 2).sum(1) / ((mix[0] - images[:, 0]) ** 2).sum(1))
    return images[:, 0], noise[0], mix, outputs, MASKED_LEAKAGE if count > channels else found * gain(rng.normal(0, 6))


def examples(material, network, rng):
    truth, noise, mix, outputs, leakage = (in_turns if rng.random() < 0.65 else all_at_once)(material, rng)
    voices, tone, found = suppressor_stft(RATE).by_frame(truth), suppressor_stft(RATE).by_frame(noise[None])[0], []

    def observe(source, residual, frames):
        if len(frames) > FRAMES + 1:
            found.extend(examples_of(residual, voices[source, frames], tone[frames] / 2, 1 + len(frames) // 150, rng))

    suppress_sources(outputs, mix, [0] * len(truth), RATE, [leakage] * len(truth), network=network, observe=observe)
    return found
