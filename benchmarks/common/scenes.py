"""Recordings with known truth."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import oaconvolve

from benchmarks.common.material import RATE, audio_files, load


@dataclass(frozen=True)
class Scene:
    mix: np.ndarray
    truth: np.ndarray
    rate: int = RATE


def recorded_live(folder):
    """From mix.* and each source's image*.*. The truth is at the first microphone."""
    files = audio_files(folder)
    mix = next(load(file) for file in files if file.stem == "mix")
    return Scene(mix, np.array([load(file)[0] for file in files if file.stem.startswith("image")]))


def with_noise(audio, snr_db, rng):
    return audio + rng.standard_normal(audio.shape) * audio.std() * 10 ** (-snr_db / 20)


def by_matrix(sources, mics, rng, rate=RATE):
    """Bell and Sejnowski's test: entries uniform in [-1, 1], drawn again if nearly singular."""
    while np.linalg.cond(matrix := rng.uniform(-1, 1, (mics, len(sources)))) > 10 * len(sources):
        pass
    mix = matrix @ sources
    return Scene(0.9 * mix / np.abs(mix).max(), sources, rate)


def images_of(sources, responses):
    """(source, microphone, sample), each source equally loud, their sum peaking at 0.7."""
    images = np.array([oaconvolve(s[None], h, axes=1)[:, : len(s)] for s, h in zip(sources, responses, strict=True)])
    images /= images.std(axis=(1, 2), keepdims=True)
    return 0.7 * images / np.abs(images.sum(0)).max()


def in_room(sources, responses, rng, snr_db=50, rate=RATE):
    """The truth is each source as the first microphone hears it."""
    images = images_of(sources, responses)
    return Scene(with_noise(images.sum(0), snr_db, rng), images[:, 0], rate)


def table_responses(people, rng, shift_m=0.0, rate=RATE):
    """People round a table, each 25 cm from a microphone. `shift_m` moves the first one sideways."""
    import pyroomacoustics as pra

    size = rng.uniform([4, 3.5, 2.5], [6, 5, 3])
    absorption, order = pra.inverse_sabine(rng.uniform(0.25, 0.4), size)
    room = pra.ShoeBox(size, fs=rate, materials=pra.Material(absorption), max_order=order)
    angles = rng.uniform(0, np.pi) + 2 * np.pi * np.arange(people) / people
    outward = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    centre = np.array([size[0] / 2 + 0.3, size[1] / 2 - 0.2, 1.2])
    seats = centre + 0.75 * outward
    seats[0] += shift_m * np.cross(outward[0], [0, 0, 1])
    for seat in seats:
        room.add_source(seat)
    room.add_microphone_array((centre + 0.5 * outward).T)
    room.compute_rir()
    length = min(len(response) for mic in room.rir for response in mic)
    return [np.array([mic[person][:length] for mic in room.rir]) for person in range(people)]


def round_a_table(sources, rng):
    """A podcast. The truth is each talker at their own microphone."""
    images = images_of(sources, table_responses(len(sources), rng))
    return Scene(with_noise(images.sum(0), 55, rng), np.einsum("iit->it", images))


def taking_turns(sources, rng, turn_s=3, rate=RATE):
    """Each talker in turn, with the others talking over a quarter of the time."""
    count, length = sources.shape
    turns = -(-length // (turn_s * rate))
    talking = (rng.random((count, turns)) < 0.25) | (np.arange(turns) % count == np.arange(count)[:, None])
    fade = np.hanning(rate // 20)[None]
    return sources * oaconvolve(np.repeat(talking, turn_s * rate, 1)[:, :length], fade / fade.sum(), "same", axes=1)


def echoed(dry, echoes, repeating=False, cutoff_hz=np.inf, rate=RATE):
    """Adds echoes, given as {delay in ms: gain}, and keeps the length."""
    size = fft.next_fast_len(dry.shape[-1] + 8 * rate)
    hertz = fft.rfftfreq(size, 1 / rate)
    path = sum(gain * np.exp(-2j * np.pi * hertz * ms / 1000) for ms, gain in echoes.items()) / (
        1 + 1j * hertz / cutoff_hz
    )
    return fft.irfft(fft.rfft(dry, size) * (1 / (1 - path) if repeating else 1 + path), size)[..., : dry.shape[-1]]
