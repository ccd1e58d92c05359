"""The speech mode of `by_the_book.py`. It too follows docs/ace-format.md, and imports nothing from blindsep."""

import math
import struct
from itertools import pairwise

import numpy as np
import soxr

MIDDLES = """80 130 190 250 320 400 480 570 670 780 890 1020 1160 1310 1470 1650 1840 2050 2280 2530 2800 3100 3420 3780
4350 5150 6150 7300"""
LAYERS = (16, [0]), (8, [0]), (4, [0]), (4, [0, 12]), (2, [0, 12]), (2, [0, 6, 12, 18]), (1, [0, 6, 12, 18])
OUTSIDE = 16
"""Silent frames on each side, which is further than synthesis reaches."""


def near(d):
    return 1 + 4096 // (1 + d**2 + abs(d) ** 3 // 2)


def read_packet(payload, model, frames, bands):
    loudness, size = struct.unpack_from("<bH", payload)
    x, sites = int.from_bytes(payload[3 : 3 + size], "little"), list(payload[3 + size :])

    def symbol(counts):
        nonlocal x
        total, s, before = sum(counts), 0, 0
        while before + counts[s] <= x % total:
            s, before = s + 1, before + counts[s]
        x = x // total * counts[s] + x % total - before
        return s

    depths, pitches = [8], [104]
    for _ in range(bands):
        depths.append(symbol([near(s - depths[-1]) for s in range(32)]))
    for _ in range(frames):
        p = pitches[-1]
        pitches.append(symbol([8] * 104 + [8192] if p == 104 else [near(s - p) for s in range(104)] + [768]))
    levels = np.tile(2 ** (-np.array(depths[1:]) / 8), (frames, 1))
    for layer, (span, firsts) in enumerate(LAYERS):
        table, firing, counts, flag = model[f"layer{layer}"], [], [[1, 1], [1, 1]], 0
        for cluster in pairwise([*firsts, bands]) if symbol([1, 1]) else ():
            for place in range(frames // span):
                pair = counts[flag]
                flag = symbol(pair)
                pair[flag] += 2
                firing += [(place, *cluster)] * flag
        for place, low, high in sorted(firing):
            for i, row in enumerate(table[sites.pop(0)]):
                if 0 <= (frame := place * span - span // 2 + i) < frames:
                    levels[frame, low:high] += row[low:high] / 256
    assert not sites
    return pitches[1:], levels.clip(0.01, 2) * 2 ** (loudness / 8)


def excitation(pitches, size):
    """The pulses and the noise, from `OUTSIDE` frames before the file."""
    rises, phases = np.ones(len(pitches)), np.zeros(len(pitches))
    for first in range(OUTSIDE, len(pitches) - OUTSIDE, 512):
        chunk = slice(first, first + 512)
        if len(voiced := np.flatnonzero(pitches[chunk] < 104)):
            own = np.interp(range(512), voiced, 0.016 * 55 * 2 ** (pitches[chunk][voiced] / 32))
            rises[chunk] = own * round(own.sum()) / own.sum()
        phases[chunk] = np.cumsum(rises[chunk]) - rises[chunk]
    pulses = []
    for phase, rise in zip(phases, rises, strict=True):
        k = np.arange(1, math.floor(size / rise / 2 - 0.5) + 1)
        pulses.append(
            np.cos(2 * np.pi * np.outer(k, phase + rise * np.arange(size) / size)).sum(0) * (2 / len(k)) ** 0.5
        )
    h = (np.arange(len(pitches) * size) - OUTSIDE * size) % 2**32
    for _ in range(3):
        h = (h ^ h >> 16) * 0x45D9F3B % 2**32
    return np.concatenate(pulses), np.where(h >= 2**31, -1, 1)


def synthesise(pitches, levels, middles, size):
    hertz, w = 31.25 * np.arange(size + 1), np.sin(np.pi * (np.arange(2 * size) + 0.5) / 2 / size) ** 2
    triangles = np.array([np.interp(hertz, middles, one) for one in np.eye(len(middles))])
    windows = []
    for j in range(4, 2 * len(pitches) - 4):
        t = (j + 1) // 2
        under = slice(t - j % 2, t + 1)
        level = np.array([-1, 9, 9, -1]) @ levels[t - 2 : t + 2] / 16 if j % 2 else levels[t]
        if levels[under].any():
            where = slice((j - 1) * size // 2, (j + 3) * size // 2)
            windows.append((where, pitches[t], np.mean(pitches[under] < 104), 8 * np.log(np.maximum(level, 0.0001))))

    def spectrum(samples):
        return np.fft.rfft(samples * w) / (2 * size) ** 0.5

    def back(spectra):
        x = np.zeros(len(pitches) * size)
        for (where, *_), one in zip(windows, spectra, strict=True):
            x[where] += np.fft.irfft(one) * (2 * size) ** 0.5 * w / 1.5
        return x

    def filtered(where, pitch, voicing, target):
        a, g = voicing / (1 + (hertz / 4500) ** 6), target / 2 @ triangles
        angle = 2 * np.fft.rfft(np.fft.irfft(g) * (np.arange(2 * size) < size)).imag
        mixed = a**0.5 * spectrum(pulses[where]) + (1 - a) ** 0.5 * spectrum(noise[where])
        return mixed * (8 / 3) ** 0.5 * np.exp(g + 1j * angle)

    def corrected(where, pitch, voicing, target):
        own = spectrum(x[where])
        envelope = triangles @ (means[pitch] @ np.abs(own) ** 2) / triangles.sum(1)
        return own * np.exp(0.7 * (target - np.log(envelope + 1e-32)) @ triangles)

    means = {}
    for pitch in set(pitches):
        p = 60 if pitch == 104 else 55 * 2 ** (pitch / 32)
        weights = np.clip((0.4 * p - abs(hertz - hertz[:, None])) / 31.25 + 0.5, 0, 1)
        means[pitch] = weights / weights.sum(1, keepdims=True)
    pulses, noise = excitation(pitches, size)
    x = back([filtered(*window) for window in windows])
    for _ in range(3):
        x = back([corrected(*window) for window in windows])
    return x[OUTSIDE * size :]


def decode_speech(payloads, model, rate, length):
    coded_rate = 8000 if rate <= 8000 else 16000
    coded_length, size = math.ceil(length * coded_rate / rate), coded_rate * 16 // 1000
    middles = [hertz for hertz in map(int, MIDDLES.split()) if hertz < coded_rate / 2]
    pitches = np.full(512 * len(payloads) + 2 * OUTSIDE, 104)
    levels = np.zeros((len(pitches), len(middles)))
    for number, payload in enumerate(payloads):
        frames = min(512, 16 * math.ceil((coded_length / size - 512 * number) / 16))
        if payload:
            own = slice(OUTSIDE + 512 * number, OUTSIDE + 512 * number + frames)
            pitches[own], levels[own] = read_packet(payload, model, frames, len(middles))
    x = synthesise(pitches, levels, middles, size)[:coded_length]
    return (x if rate == coded_rate else soxr.resample(np.append(x, np.zeros(9)), coded_rate, rate))[None, :length]
