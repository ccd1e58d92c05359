"""Arranges short samples into pieces of stereo music, as training material for the built-in model.

    python make_music.py /usr/share/sonic-pi/samples OUTPUT_FOLDER

The samples are those of Debian's sonic-pi-samples. README.md beside this file has the credit and the whole recipe.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr

from blindsep.dsp.arrays import Real

PIECES, AMBIENCES, SECONDS = 14, 3, 24
PITCHED = ("ambi_piano", "ambi_choir", "ambi_glass", "guit_", "perc_bell", "bass_", "elec_chime", "elec_bell")
SCALE = (0, 2, 4, 5, 7, 9, 11)


def _stereo(path: Path, rate: float) -> Real:
    audio, own_rate = soundfile.read(path, frames=6 * 44100, always_2d=True)
    return np.asarray(soxr.resample(audio, own_rate, rate).T * np.ones((2, 1)))


def _sung(rng: np.random.Generator, rate: int, pitch: float, seconds: float) -> Real:
    """A bowed or sung note: harmonics with vibrato."""
    time = np.arange(round(seconds * rate)) / rate
    vibrato = rng.choice([0.0005, 0.004, 0.01]) * np.sin(2 * np.pi * rng.uniform(4, 7) * time)
    phase, fall = 2 * np.pi * pitch * np.cumsum(1 + vibrato) / rate, rng.uniform(1, 2.2)
    note = sum(
        rng.random() * order**-fall * np.sin(order * phase) for order in range(1, min(30, int(rate / 2.1 / pitch)))
    )
    shaped: Real = np.tile(note * np.minimum(1, time / 0.05) * np.minimum(1, time[::-1] / 0.2), (2, 1))
    return shaped


def _track(rng: np.random.Generator, files: list[Path], rate: int, beat: float, kind: str) -> Real:
    track, time = np.zeros((2, (SECONDS + 20) * rate)), 0.0
    prefixes = {"notes": PITCHED, "loop": ("loop_",), "drums": ("drum_", "bd_", "sn_", "tabla_")}.get(kind, PITCHED)
    family = [path for path in files if path.name.startswith(prefixes)]
    chosen = [family[index] for index in rng.integers(len(family), size=3 if kind == "drums" else 1)]
    while time < SECONDS:
        ratio = 2 ** (rng.choice(SCALE) / 12 - rng.integers(2)) if kind in ("notes", "sung") else 1
        beats = rng.choice([1, 1, 2, 4])
        if kind == "sung":
            sound = _sung(rng, rate, 330 * ratio, beat * beats + 0.2)
        else:
            sound = _stereo(chosen[rng.integers(len(chosen))], rate / ratio)
        track[:, round(time * rate) :][:, : sound.shape[1]] += sound * rng.uniform(0.3, 1)
        time += sound.shape[1] / rate if kind == "loop" else beat * beats
    angle = rng.uniform(0.3, 1.27)
    placed: Real = track[:, : SECONDS * rate] / track.std() * np.array([[np.cos(angle)], [np.sin(angle)]])
    return placed


def piece(rng: np.random.Generator, files: list[Path], rate: int) -> Real:
    beat = rng.uniform(0.15, 0.5)
    kinds = rng.choice(["notes", "sung", "loop", "drums"], rng.integers(1, 5), p=[0.45, 0.2, 0.2, 0.15])
    dry = np.sum([_track(rng, files, rate, beat, kind) * rng.uniform(0.3, 1) for kind in kinds], axis=0)
    tail = rng.standard_normal((2, 2 * rate)) * 1e-3 ** (np.arange(2 * rate) / rate / rng.uniform(0.3, 2))
    size = dry.shape[1] + tail.shape[1]
    wet = np.fft.irfft(np.fft.rfft(dry, size) * np.fft.rfft(tail, size), size)[:, : dry.shape[1]]
    mixed: Real = dry + wet * dry.std() / wet.std() * rng.choice([0.02, 0.15, 0.5])
    return mixed / float(1.1 * np.abs(mixed).max())


def ambience(rng: np.random.Generator, files: list[Path], rate: int) -> Real:
    """Steady coloured noise with a few sounds in it, as in a field recording."""
    frequencies = np.fft.rfftfreq(SECONDS * rate, 1 / rate)
    colour = np.interp(np.log1p(frequencies / 100), np.linspace(0, 5.5, 10), rng.normal(-2, 3, 10).cumsum())
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal((2, SECONDS * rate))) * 10 ** (colour / 20))
    mixed: Real = noise / noise.std() + 0.3 * _track(rng, files, rate, 1.5, "notes")
    return mixed / float(1.1 * np.abs(mixed).max())


if __name__ == "__main__":
    samples, folder = map(Path, sys.argv[1:])
    folder.mkdir(exist_ok=True)
    for number in range(PIECES + AMBIENCES):
        rate = (44100, 48000, 16000)[number % 2 if number < PIECES else number - PIECES]
        make = piece if number < PIECES else ambience
        music = make(np.random.default_rng(number), sorted(samples.glob("*.flac")), rate)
        soundfile.write(folder / f"piece{number:02}.flac", music.T if number % 3 else music.mean(0), rate)
