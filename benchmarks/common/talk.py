"""People who take turns, interrupt each other and sway, in simulated rooms."""

from dataclasses import dataclass

import numpy as np

from benchmarks.common.material import RATE
from benchmarks.common.scenes import with_noise
from blindsep.dsp.signal import Samples
from blindsep.simulation.layout import Layout
from blindsep.simulation.sway import swaying

SWAY_M = 0.02
TURN_S = 2, 6
GAP_S = -1.2, 0.5  # from the end of one turn to the start of the next
RT60_S = 0.25, 0.45
SNR_DB = 45


@dataclass(frozen=True)
class Talk:
    dry: np.ndarray
    """(person, sample)"""
    turns: list
    """Each person's (start, stop) in seconds."""
    images: np.ndarray
    """(person, microphone, sample)"""
    mix: np.ndarray


def talk(material, index, people, mics, seconds, close_m=None):
    """Round a small array or, with `close_m`, each at a microphone."""
    rng = material.draw("talk", index, people, mics, close_m)
    dry, turns = _conversation(material.speech(people, seconds, rng), rng)
    layout = Layout.in_a_room(mics, people, rng.uniform(*RT60_S), RATE, rng, close_m)
    images = np.array(
        [
            swaying(Samples(voice[None], RATE), layout.responses[:, k], layout.offsets[k], SWAY_M, rng).whole()
            for k, voice in enumerate(dry)
        ]
    )
    images = 0.7 * images.astype(float) / np.abs(images.sum(0)).max()
    return Talk(dry, turns, images, with_noise(images.sum(0), SNR_DB, rng))


def _conversation(voices, rng):
    """Each reads on from where they stopped, and stops at a quiet moment. Everyone has a turn in each round."""
    dry, turns, read = np.zeros_like(voices), [[] for _ in voices], [0] * len(voices)
    frame, start, last = RATE // 10, RATE // 2, None
    while True:
        order = rng.permutation(len(voices))
        for person in order[::-1] if order[0] == last else order:
            least, most = TURN_S[0] * RATE, min(TURN_S[1] * RATE, dry.shape[1] - start) // frame * frame
            if most <= least:
                return dry, turns
            rest = voices[person, read[person] :]
            length = least + frame * rest[least:most].reshape(-1, frame).var(1).argmin() + frame // 2
            dry[person, start : start + length] += rest[:length] * np.minimum(1, 100 * np.bartlett(length))
            turns[person].append((start / RATE, (start + length) / RATE))
            read[person] += length
            start, last = start + length + round(rng.uniform(*GAP_S) * RATE), person
