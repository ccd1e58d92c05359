"""What the scenes are made of: voices, instruments, noises, and the devices that they pass through."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile
import soxr
from scipy import fft, ndimage, signal

from blindsep.dsp.signal import Samples
from blindsep.models.taps import Taps
from blindsep.simulation.room import Room
from blindsep.simulation.sway import Wander, swaying

RATE = 16000


@dataclass(frozen=True)
class Material:
    speech: list
    music: list


@cache
def loaded(path):
    samples, rate = soundfile.read(path, always_2d=True, dtype="float32")
    return soxr.resample(samples.mean(1), rate, RATE)


def gain(decibels):
    return 10 ** (decibels / 20)


def unit(samples):
    return samples / (samples.std() + 1e-12)


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def wandering(length, rng):
    return Wander(1, rng).at(np.arange(length) / RATE)[0]


def filtered(samples, shape):
    """`shape` gives the gain at each frequency in Hz."""
    size = fft.next_fast_len(samples.shape[-1], True)
    response = shape(fft.rfftfreq(size, 1 / RATE)).astype(np.float32)
    return fft.irfft(fft.rfft(samples.astype(np.float32), size) * response, size)[..., : samples.shape[-1]]


def coloured(samples, rng, decibels):
    knots = rng.normal(0, decibels, 7)
    return filtered(samples, lambda hertz: gain(np.interp(np.sqrt(2 * hertz / RATE), np.linspace(0, 1, 7), knots)))


def clip_of(files, length, rng):
    """At another speed and colour, so that a few voices stand for many."""
    samples, speed, pieces = loaded(files[rng.integers(len(files))]), np.exp(rng.normal(-0.02, 0.11)), []
    while sum(map(len, pieces)) < length:
        start = rng.integers(max(1, len(samples) - 8 * RATE))
        pieces.append(soxr.resample(samples[start : start + length + 99], speed * np.exp(rng.normal(0, 0.015)), 1))
    return unit(coloured(np.concatenate(pieces)[:length], rng, 3))


def conversation(material, count, length, rng, music=0.15):
    """Voices that take turns and cut in. With the chance `music` it is a band instead, where many sound at once."""
    eagerness, gates, now, queue = rng.choice([0.5, 1, 1, 3]), np.zeros((count, length + 20 * RATE)), rng.random(), []

    def say(talker, start_s, seconds):
        span = gates[talker, max(0, int(start_s * RATE)) :][: int(seconds * RATE)]
        span[:] = np.maximum(span, signal.windows.tukey(len(span), 0.05 / seconds))

    while now < length / RATE:
        queue = queue or list(rng.permutation(count))
        talker, seconds = queue.pop(), rng.uniform(1.5, 7)
        say(talker, now, seconds)
        for _ in range(rng.poisson(0.7 * eagerness) * (count > 1)):
            say((talker + rng.integers(1, count)) % count, now + rng.uniform(0, seconds), rng.uniform(0.3, 1.5))
        now += max(0.5, seconds + rng.uniform(-0.7 * eagerness, 1))
    is_band = rng.random() < music
    gates[is_band & (rng.random(count) < 0.6)] = 1
    kinds = [material.music if is_band and rng.random() < 0.7 else material.speech for _ in range(count)]
    return np.array([clip_of(files, length, rng) for files in kinds]) * gates[:, :length].astype(np.float32)


def room_tone(count, length, rng):
    corner, slope = rng.uniform(50, 500), rng.uniform(0.1, 1.2)
    tone = filtered(rng.standard_normal((count, length)), lambda hertz: (1 + hertz / corner) ** -slope)
    tone = unit(coloured(tone, rng, 4))
    if rng.random() < 0.2:
        turns = 2 * np.pi * rng.choice([50, 60, rng.uniform(80, 400)]) * np.arange(length) / RATE
        tone = tone + sum(np.sin(order * turns + rng.uniform(0, 7)) * rng.random() / order for order in range(1, 12))
    if rng.random() < 0.25:
        tone = tone * np.exp(rng.uniform(0.05, 0.4) * wandering(length, rng))
    return unit(tone)


def knocks(length, rng):
    """Clicks, rustles, breaths and wind, which belong to the track that they are on."""
    sound = np.zeros(length)
    for _ in range(rng.integers(1, 12)):
        size = int(RATE * log_uniform(rng, 0.02, 1.6))
        burst = unit(coloured(rng.standard_normal(size), rng, 12)) * np.hanning(size)
        sound[rng.integers(length - size) :][:size] += burst * np.exp(
            rng.normal(-1.5, 1) - np.linspace(0, rng.uniform(0, 8), size)
        )
    if rng.random() < 0.4:
        rumble = soxr.resample(rng.standard_normal(length // 40 + 9), 1, 40)[:length]
        sound += rumble * wandering(length, rng).clip(0) ** 2 * rng.uniform(0.1, 1)
    return sound


def compressor(samples, rng):
    """Its gain."""
    levels = 10 * np.log10((samples[: len(samples) // 80 * 80].reshape(-1, 80) ** 2).mean(1) + 1e-12)
    cuts = (levels - np.quantile(levels, 0.97) + rng.uniform(5, 16)).clip(0) * (1 - 1 / rng.uniform(2, 5))
    release = np.exp(-0.005 / rng.uniform(0.08, 0.5))
    for step in range(1, len(cuts)):
        cuts[step] = max(cuts[step], cuts[step - 1] * release)
    return gain(-np.interp(np.arange(len(samples)) / 80, np.arange(len(cuts)), ndimage.uniform_filter1d(cuts, 3)))


def noise_gate(samples, rng):
    """Its gain."""
    levels = ndimage.uniform_filter1d(samples**2, 320)
    is_open = ndimage.maximum_filter1d(levels > rng.uniform(0.02, 0.15) * levels.mean(), 2400)
    return ndimage.uniform_filter1d(is_open.astype(float), 160).round(6)


def loudspeaker(samples, rng):
    band = [log_uniform(rng, 100, 1000), rng.uniform(4000, 7800)]
    thin = unit(signal.sosfilt(signal.butter(rng.integers(2, 5), band, "bandpass", fs=RATE, output="sos"), samples))
    if rng.random() < 0.3:
        thin = unit(thin * compressor(thin, rng))
    driven = log_uniform(rng, 0.04, 0.6) * thin
    bent = [np.tanh(driven), driven.clip(-1, 1), np.tanh(driven + 0.25 * driven**2 * np.exp(-np.abs(driven)))]
    return coloured(bent[rng.choice(3, p=[0.5, 0.2, 0.3])], rng, 5)


def any_room(rng, longest_s=0.8):
    return Room(rng.uniform([3, 3, 2.4], [8, 7, 3.5]), log_uniform(rng, 0.17, longest_s), rng.uniform(0.4, 1))


def heard(sound, response, offsets, sway_m, rng):
    source = Samples(sound[None].astype(np.float32), RATE)
    moving = swaying(source, response, offsets, sway_m, rng) if sway_m else Taps(response[:, None]).applied_to(source)
    return moving.whole()


def in_room(sound, room, mouth, microphones, sway_m, rng):
    return heard(sound, room.response(mouth, microphones, RATE, rng), microphones - mouth, sway_m, rng)


def with_treble(parts, rng):
    """At twice the rate, with a weaker mirror image of each sound as its treble."""
    level, rolloff = gain(-rng.uniform(3, 20)), signal.butter(4, 12500, fs=2 * RATE, output="sos")
    wide = [soxr.resample(np.ascontiguousarray(part.T), 1, 2).T for part in parts]
    return [part + level * signal.sosfilt(rolloff, part * (-1) ** np.arange(part.shape[1])) for part in wide]
