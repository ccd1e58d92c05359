"""Trains the tree of the speech mode.

    python blindsep/codec/models/make_speech.py speech/*.flac speech-1.npz

The recordings are clean speech at 16 kHz or more. README.md beside this file has the credit.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr

from blindsep.ace.residual import fit_residual_tree
from blindsep.codec.container import WIDE_RATE
from blindsep.codec.speech.model import LATTICE, SHAPE, SPEECH_KIND, SpeechModel
from blindsep.codec.speech.packet import PACKET_FRAMES, Balance
from blindsep.codec.speech.vocoder import vocoder_at
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Samples
from blindsep.io.modelfile import write_archive

SPEEDS = np.geomspace(0.8, 1.25, 24)
"""Each recording is played at each, which moves its pitch and formants as another voice would."""
PRICES = np.geomspace(1e-4, 3e-3, 7)
"""They span the mode's bit rates."""
PITCH_PRICE = 0.005


def disguised(speech: Real, rng: np.random.Generator) -> Real:
    """Through another microphone, and at times in a room or in noise."""
    size = len(speech)
    octaves = np.log2(1 + np.fft.rfftfreq(size, 1 / WIDE_RATE) / 100)

    def coloured(sound: Real, decibels: float) -> Real:
        gains = np.interp(octaves, np.linspace(0, octaves[-1], 8), rng.normal(0, decibels, 8).cumsum())
        filtered: Real = np.fft.irfft(np.fft.rfft(sound) * 10 ** (gains / 20), size)
        return filtered

    if rng.random() < 0.25:
        tail = rng.standard_normal(size) * 1e-3 ** (np.arange(size) / WIDE_RATE / rng.uniform(0.1, 0.6))
        wet = np.fft.irfft(np.fft.rfft(speech) * np.fft.rfft(tail / np.linalg.norm(tail)), size)
        speech = speech + wet * rng.uniform(0.05, 0.5)
    if rng.random() < 0.25:
        noise = coloured(rng.standard_normal(size), 5)
        speech = speech + noise / noise.std() * speech.std() * 10 ** (rng.uniform(-40, -12) / 20)
    return coloured(speech, 3)


def sequences(paths: Sequence[str | Path], speeds: Real = SPEEDS) -> Iterator[Real]:
    """What the tree would see in packets of these recordings, and of many others that are made from them."""
    rng, vocoder = np.random.default_rng(0), vocoder_at(WIDE_RATE)
    size = PACKET_FRAMES * vocoder.frame
    for path in paths:
        speech, rate = soundfile.read(path, always_2d=True)
        for speed in speeds:
            played = soxr.resample(speech.mean(1), rate * speed, WIDE_RATE)
            for start in range(rng.integers(size // 2), len(played) - size, size):
                signal = Samples(disguised(played[start : start + size], rng)[None], WIDE_RATE)
                levels = vocoder.analyse(signal, range(PACKET_FRAMES), PITCH_PRICE).levels
                yield Balance.of(levels).relative(levels).astype(np.float32)


if __name__ == "__main__":
    *recordings, output = sys.argv[1:]
    tree = fit_residual_tree([*sequences(recordings)], SHAPE, LATTICE, prices=PRICES.tolist())
    model = SpeechModel.of(tree)
    with Path(output).open("wb") as file:
        write_archive(file, SPEECH_KIND, {"summary": "the speech mode's tree"}, model.tables)
    print(model.hash.hex())
