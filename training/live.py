"""Examples for the `live` network: the scenes of the other three, through the stages that a stream has."""

import numpy as np
import soxr

from blindsep.bleed.running_canceller import RunningCanceller
from blindsep.dsp.bands import GROUP, bands_of
from blindsep.dsp.signal import Samples
from blindsep.suppression.network import DILATIONS
from blindsep.suppression.running_frames import RunningFrames
from blindsep.suppression.running_residual import ROOM_LEAKAGE, AfterFilter
from blindsep.suppression.running_suppressor import Unwanted
from training import meetings, rooms, sounds, tracks
from training.examples import cut
from training.sounds import RATE, gain, unit

FEATURES = 13
EXAMPLE_EACH_S = 3.5


def made_causal(weights):
    """A file's network as the start of a stream's: the future's tap joins the present's, and new inputs count as 0."""
    first = weights["in"].reshape(GROUP, -1, weights["in"].shape[1])
    if first.shape[1] == FEATURES:
        return weights
    changed = {"in": np.pad(first, [(0, 0), (0, FEATURES - first.shape[1]), (0, 0)]).reshape(-1, first.shape[2])}
    for name in (f"time{block}" for block in range(len(DILATIONS))):
        past, present, future = weights[name]
        changed[name] = np.array([0 * past, past, present + future])
    return {**weights, **changed}


def bleed(material, rng):
    """The voice, the tone and what is unwanted in each channel. For a fixed filter, also what it removed, and more."""
    return (tracks.podcast if rng.random() < 0.7 else tracks.call)(material, rng), Unwanted.BLEED, None


def sources(material, rng):
    truth, noise, mix, outputs, leakage = meetings.all_at_once(material, rng, crowded=False)
    tone = noise[None] / 2 + 0 * truth
    return np.array([truth, tone, outputs - truth - tone, mix[:1] - outputs]), Unwanted.SOURCES, leakage


def room(material, rng):
    length, channels = round(rng.uniform(8, 12) * RATE), 1 + (rng.random() < 0.3)
    wet, early = rooms.in_a_room(sounds.clip_of(material.speech, length, rng), channels, rng)
    tone = sounds.room_tone(channels, length, rng) * wet.std() * gain(-rng.uniform(10, 52))
    heard = (wet + tone).astype(np.float32)
    late = rooms.late_filter(heard).applied_to(Samples(heard, RATE)).whole()
    return np.array([early, tone, wet - early - late, late]), Unwanted.ROOM, ROOM_LEAKAGE


def noise_alone(material, rng):
    length = 10 * RATE
    files = (material.music if rng.random() < 0.3 else material.speech for _ in range(2))
    voices = np.array([unit(sounds.clip_of(own, length, rng)) for own in files])
    tone = sounds.room_tone(2, length, rng) * gain(-rng.uniform(3, 45, (2, 1)))
    return np.array([voices, tone, 0 * tone, 0 * tone]), rng.choice([Unwanted.ROOM, Unwanted.SOURCES]), 0


def examples(material, network, rng):
    parts, unwanted, leakage = rng.choice([bleed, sources, room, noise_alone], p=[0.6, 0.13, 0.17, 0.1])(material, rng)
    rate = int(rng.choice([RATE // 2, RATE, 2 * RATE], p=[0.08, 0.8, 0.12]))
    if rate != RATE:
        parts = sounds.with_treble(parts, rng) if rate > RATE else [soxr.resample(own.T, 2, 1).T for own in parts]
    frames, seen, channels = RunningFrames(1, rate), [], len(parts[0])
    parts = np.array(parts, np.float32)[..., : len(parts[0][0]) // frames.hop * frames.hop]
    blocks = np.split(np.array([parts[:3].sum(0), parts.sum(0)]), parts.shape[2] // frames.hop, 2)

    def observe(frame, features, structures):
        seen.append((frame.spectra, frame.leftover.any(1), features, structures.swapaxes(0, 1)))

    if unwanted is Unwanted.BLEED:
        canceller = RunningCanceller(channels, rate, network=network, observe=observe)
        for block in blocks:
            canceller.step(block[0])
    else:
        suppressor = AfterFilter(channels, rate, unwanted, network=network, observe=observe)
        for block in blocks:
            suppressor.step(*block, np.full(channels, leakage))
    found, count = [], round(parts.shape[2] / rate / EXAMPLE_EACH_S)
    for channel, (voice, tone, rest, *_) in enumerate(parts.swapaxes(0, 1)):
        if rest.var() < 30 * (voice + tone).var():
            heard, is_known, features, structures = (
                np.array([own[channel] for own in part]) for part in zip(*seen, strict=True)
            )
            padded = np.pad([voice, tone], [(0, 0), (2 * frames.hop, 0)])
            voice, tone = np.fft.rfft(frames.stft.frames(padded) * frames.window, norm="ortho")
            voice[~is_known] = (heard - tone)[~is_known]  # a leak that is not yet found is no fault of the network's
            bands = bands_of(frames.stft, rate)
            found += cut(heard, features, structures.swapaxes(0, 1), bands, voice, tone, count, rng)
    return found
