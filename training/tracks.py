"""Examples for the `bleed` network: podcasts, bands and calls, through `cancel_bleed`."""

import numpy as np
import soxr

from blindsep.bleed import cancel_bleed
from blindsep.dsp.arrays import unit_scale
from blindsep.simulation.room import directions, ring
from blindsep.suppression import suppressor_stft
from training import sounds
from training.examples import examples_of
from training.sounds import RATE, gain, in_room, unit


def podcast(material, rng):
    """Each track's own sound, steady noise, and bleed."""
    count = rng.choice([2, 2, 3, 3, 4])
    length, room = int(rng.uniform(9, 17) * count**0.8 * RATE), sounds.any_room(rng)
    voices = sounds.conversation(material, count, length, rng, music=0.2) * gain(rng.normal(0, 4, (count, 1)))
    outward = ring(count, 1, 2 * np.pi * (np.arange(count) + rng.uniform(-0.2, 0.2, count)) / count + rng.uniform(0, 7))
    mouths = np.append(room.size[:2] / 2 + rng.uniform(-0.2, 0.2, 2), 1.2) + rng.uniform(0.5, 1.2) * outward
    microphones = mouths - rng.uniform(0.07, 0.3) * (outward + rng.normal(0, 0.2, (count, 3)))
    sway_m = rng.choice([0, 0.01, 0.02, 0.03, 0.06], p=[0.15, 0.2, 0.3, 0.2, 0.15])
    images = np.array(
        [in_room(voice, room, mouth, microphones, sway_m, rng) for voice, mouth in zip(voices, mouths, strict=True)]
    )
    if rng.random() < 0.4:  # heads that turn, and microphones with a pattern
        for talker, track in np.argwhere(~np.eye(count, dtype=bool)):
            turning = np.exp(0.15 * sounds.wandering(length, rng))
            images[talker, track] = sounds.coloured(images[talker, track], rng, 2) * turning
    own = np.einsum("iit->it", images)
    level, fan = (
        own.std() * count**0.5,
        in_room(sounds.room_tone(1, length, rng)[0], room, room.size / 10, microphones, 0, rng),
    )
    noise = (
        (unit(fan) + sounds.room_tone(count, length, rng) * rng.uniform(0.1, 1)) * level * gain(-rng.uniform(18, 62))
    )
    knocks = np.array([sounds.knocks(length, rng) * level * (rng.random() < 0.25) for _ in range(count)])
    parts = np.array([own + knocks, noise, images.sum(0) - own])
    knob = (np.arange(length) / RATE - rng.uniform(0, length / RATE, (count, 1))).clip(0, 1)
    match rng.choice(4, p=[0.15, 0.15, 0.06, 0.64]):
        case 0:
            parts *= np.array([sounds.compressor(track, rng) for track in parts.sum(0)])
        case 1:
            parts *= gain(knob * rng.uniform(-7, 7, (count, 1)))
        case 2:
            parts *= np.array([sounds.noise_gate(track, rng) for track in parts.sum(0)])
    return parts * gain(rng.normal(0, 6, (count, 1)))


def call(material, rng):
    length = int(rng.choice([10, 12, 20, 40]) * RATE)
    voices, places = sounds.conversation(material, 2, length, rng, music=0.12), np.arange(length)
    if rng.random() < 0.4:
        voices[1] = sounds.clip_of(material.speech, length, rng)
    if rng.random() < 0.25:
        voices[0] = sounds.clip_of(material.speech, length, rng) * (places > rng.uniform(0, 0.7 * length))
    rooms = [sounds.any_room(rng, 0.9) for _ in range(2)]

    def at_microphone(side, sound, farthest_m, sway_m):
        microphone = rooms[side].size * [0.4, 0.45, 0.35]
        place = microphone + directions(1, rng)[0] * rng.uniform(0.06, farthest_m)
        return unit(in_room(sound, rooms[side], place, microphone[None], sway_m, rng)[0])

    own = np.array([at_microphone(side, voices[side], 0.6, 0) for side in range(2)])
    noise = np.array([sounds.room_tone(1, length, rng)[0] * gain(-rng.uniform(15, 60)) for _ in range(2)])
    echo, both_ways = np.zeros((2, length)), rng.random() < 0.2
    for side in range(1 + both_ways):
        delays = rng.uniform(0.02, 0.4) * RATE + places * rng.normal(0, 1e-4) * (rng.random() < 0.5)
        delays += RATE * rng.uniform(0, 0.08, 20)[places // int(RATE * rng.uniform(4, 15))] * (rng.random() < 0.25)
        fine = soxr.resample(own[1 - side] + noise[1 - side], 1, 8)
        played = sounds.loudspeaker(np.interp(8 * (places - delays), np.arange(len(fine)), fine), rng)
        leak = at_microphone(side, played, 0.7, rng.choice([0, 0.002, 0.005, 0.02, 0.05]))
        leak *= np.exp(0.2 * sounds.wandering(length, rng) * (rng.random() < 0.3))
        echo[side] = leak * gain(rng.uniform(-28, -8 if both_ways else 10))
    own[0] += 0.5 * sounds.knocks(length, rng) * (rng.random() < 0.3)
    parts = np.array([own, noise, echo])
    return parts * np.array([sounds.compressor(track, rng) ** (rng.random() < 0.12) for track in parts.sum(0)])


def examples(material, network, rng):
    parts, rate = (podcast if rng.random() < 0.6 else call)(material, rng), RATE
    if rng.random() < 0.12:
        parts, rate = np.array(sounds.with_treble(parts, rng)), 2 * RATE
    own, noise, leaks = parts * unit_scale(parts.sum(0)[:, ::61])
    voice, tone, found = suppressor_stft(rate).by_frame(own), suppressor_stft(rate).by_frame(noise), []

    def observe(track, residual, _):
        if leaks[track].var() < 30 * (own + noise)[track].var():
            found.extend(examples_of(residual, voice[track], tone[track], 2 + (len(own) == 2), rng))

    cancel_bleed((own + noise + leaks).astype(np.float32), rate, network=network, observe=observe)
    return found
