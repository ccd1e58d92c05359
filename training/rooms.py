"""Examples for the `room` network: one source in a room or in noise, through WPE and `suppress_room`."""

import numpy as np
import soxr

from blindsep.dereverb.late import suppress_room
from blindsep.dsp.arrays import unit_scale
from blindsep.dsp.signal import Samples
from blindsep.models.taps import Taps
from blindsep.pipeline.deconvolution.prediction import WpeFrames, WpeSettings
from blindsep.simulation.room import Room, directions, ring
from blindsep.suppression import suppressor_stft
from training import sounds
from training.examples import examples_of
from training.sounds import RATE, gain, log_uniform, unit

EARLY_S = 0.05


def in_a_room(voice, channels, rng):
    """What the microphones hear, and its early part."""
    room = Room(rng.uniform([3, 3, 2.4], [14, 10, 4]), log_uniform(rng, 0.18, 1.2), rng.uniform(0.4, 1))
    middle = room.size * rng.uniform(0.4, 0.6, 3)
    microphones = middle + ring(channels, rng.uniform(0.03, 0.12))
    mouth = (middle + directions(1, rng)[0] * [1, 1, 0.2] * log_uniform(rng, 0.35, 3.5)).clip(0.2, room.size - 0.2)
    response, seed = room.response(mouth, microphones, RATE, rng), rng.integers(2**32)
    early = response * (np.arange(response.shape[1]) < np.abs(response[0]).argmax() + EARLY_S * RATE)
    sway_m = rng.choice([0, 0.01, 0.02, 0.04, 0.1], p=[0.25, 0.15, 0.35, 0.15, 0.1])
    return [
        sounds.heard(voice, part, microphones - mouth, sway_m, np.random.default_rng(seed))
        for part in (response, early)
    ]


def late_filter(samples):
    frames = WpeFrames.of(Samples(samples, RATE), [(0, samples.shape[1])], WpeSettings.suiting(len(samples)))
    return Taps(frames.dereverberate().as_taps(frames.stft))


def examples(material, network, rng):
    """WPE is the slow step, so its filter serves two levels of noise, and a dry scene comes with each wet one."""
    length, channels, found = round(rng.uniform(8, 15) * RATE), 1 + (rng.random() < 0.2), []

    def learn(voice, reverberation, tone, removed, count):
        parts, rate = [voice, reverberation, tone, 0 * voice if removed is None else removed], RATE
        match rng.choice(4, p=[0.1, 0.18, 0.14, 0.58]):
            case 0:
                parts, rate = sounds.with_treble(parts, rng), 2 * RATE
            case 1:
                rate = int(rng.choice([8000, 8000, 11025, 12000]))
                parts = [soxr.resample(part.T, RATE, rate).T for part in parts]
            case 2:  # a narrow band in a file of a higher rate
                narrow, rate = rng.uniform(6000, 14000), RATE * int(rng.choice([1, 1, 2]))
                parts = [soxr.resample(soxr.resample(part.T, RATE, narrow), narrow, rate).T for part in parts]
        samples = (parts[0] + parts[1] + parts[2] - parts[3]).astype(np.float32)
        truths = suppressor_stft(rate).by_frame(np.array([parts[0][0], parts[2][0]]) * unit_scale(samples[0, ::61]))

        def observe(_, residual, __):
            found.extend(examples_of(residual, *truths, count, rng))

        suppress_room(samples[0], rate, None if removed is None else parts[3][0], network=network, observe=observe)

    def source(music):
        if rng.random() < music:
            return sounds.clip_of(material.music, length, rng)
        if rng.random() < 0.25:
            return sounds.conversation(material, 1, length, rng, music=0)[0]
        return sounds.clip_of(material.speech, length, rng)

    wet, early = in_a_room(source(0.04), channels, rng)
    noise_db, late = rng.uniform(5, 52), None
    for _ in range(2):
        tone = sounds.room_tone(channels, length, rng) * wet.std() * gain(-noise_db - rng.uniform(-4, 4))
        late = late or late_filter((wet + tone).astype(np.float32))
        learn(early, wet - early, tone, late.applied_to(Samples(wet + tone, RATE)).whole(), 3)
    voice = unit(source(0.45))[None]
    noise_db = rng.uniform(2, 40) if rng.random() < 0.6 else 90
    learn(voice, 0 * voice, sounds.room_tone(1, length, rng) * gain(-noise_db), None, 3)
    return found
