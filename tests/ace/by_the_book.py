"""A slow decoder that follows docs/ace-format.md line by line, and imports nothing from blindsep."""

import hashlib
import struct
import zlib
from bisect import bisect_right
from itertools import accumulate
from types import SimpleNamespace

import numpy as np
from scipy.fft import dct

from tests.ace.speech_by_the_book import decode_speech

HERTZ = "0 200 400 620 870 1150 1500 1900 2400 3000 3700 4500 5500 6700 8000 9700 11800 14200 17000 20500 30000"
SITES = "1 2 3 4 6 8 10 13 16 20 25 31 38 47 58 72 90 112 142 180 230 300 400 540 750 1100 1700 2800 5000 10000 24000"
HERTZ, SITES = ([*map(int, words.split())] for words in (HERTZ, SITES))
RAW = [0] * 12 + [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, *range(6, 16)]
BASE = [0, *accumulate(2**bits for bits in RAW)]
STATES = [[0, 2], [5, 7], [1, 3], [6, 4], [2, 0], [4, 6], [3, 1], [7, 5]]
PITCHES = [2 * j**3 // 3 + 30 * j for j in range(1, 32)]
FOR_EACH_TUNE = ("blocks", "tree", "counts", "corrections")
SHARED = ("envelope_tree", "envelope_counts", "noise")


def clip(x, low, high):
    return min(max(x, low), high)


def mid(x):
    return clip(x + 16, 0, 31)


def gain(e):
    return [256, 279, 304, 332, 362, 395, 431, 470][e % 8] << e // 8 >> 4


def site(x):
    return bisect_right(SITES, x)


def class_of(tree, nodes):
    total = 0
    for i, table in enumerate(tree):
        entry = table[32 * nodes[2 * i] + nodes[2 * i + 1]]
        nodes.append(entry & 31)
        total += entry >> 5
    return clip(total >> 3, 0, 79)


class Reader:
    def __init__(self, data):
        self.rest, self.code, self.span = iter(data[5:]), int.from_bytes(data[:5].ljust(5, b"\0")), 2**40

    def narrow(self, start, span):
        self.code, self.span = self.code - start, span
        while self.span < 2**32:
            self.code, self.span = (self.code << 8 | next(self.rest, 0)) % 2**40, self.span << 8

    def token(self, counts):
        unit, sums = self.span >> 16, [0, *accumulate(counts[:-1])]
        token = bisect_right(sums, self.code // unit) - 1
        self.narrow(unit * sums[token], unit * counts[token])
        return token

    def raw(self, bits):
        unit = self.span >> bits
        value = min(self.code // unit, 2**bits - 1)
        self.narrow(unit * value, unit)
        return value


def read_blocks(file, reader, samples):
    blocks, overlap = [], 2
    while samples:
        scale, less = divmod(reader.token(file.blocks[overlap]), 4)
        overlap, size, starts = scale - less, file.unit << scale, [0]
        for hertz in file.bands[1:]:
            start = (4 * size * hertz + file.rate) // (2 * file.rate)
            starts.append(start if start >= starts[-1] + 4 else starts[-1])
        shape = 4 * scale + (2 + int(np.sign(blocks[-1].size - size)) if blocks else 0)
        bins = [range(*ends) for ends in zip(starts, [*starts[1:], size], strict=True)]
        blocks.append(SimpleNamespace(size=size, overlap=file.unit << overlap, shape=shape, bins=bins))
        samples -= size
    return blocks


def read_levels(file, reader, blocks, tops):
    count = len(file.bands)
    if not file.spacing:
        return [[[int(b < top) for b in range(count)] for top in tops]] * len(blocks)
    levels, means = [[[0] * count for _ in tops] for _ in range(len(blocks) + 2)], [[0] * count for _ in tops]
    for n, block in enumerate(blocks):
        older, before, now = levels[n : n + 3]
        for c, mean in enumerate(means):
            below = change = earlier = excess = drift = first = 0
            for b in (b for b in range(tops[c]) if block.bins[b]):
                last = before[c][b]
                leaves = [mid(change), mid(below - last) if first else 0, mid((mean[b] >> 3) - 2 * last)]
                leaves += [
                    mid(excess >> 3),
                    mid(earlier),
                    mid(drift >> 3),
                    mid(before[c][min(b + 1, count - 1)] - last),
                ]
                leaves += [mid(older[c][b] - last), c * mid(now[0][b] - before[0][b]), block.shape, last, b]
                variant = (last == 0) + (first > 0) * 2 * (1 + min(abs(change), 2))
                level = (
                    reader.token(file.envelope_counts[variant][class_of(file.envelope_tree, leaves)]) + last - 16
                ) & 31
                below, earlier, change, excess = level, change, level - last, 16 * level - mean[b]
                drift += (16 * change - drift) >> (2 if first else 0)
                for covered in range(first, b + 1):
                    now[c][covered] = level
                    mean[covered] += (16 * level - mean[covered]) >> (2 if n else 0)
                first = b + 1
    return levels[2:]


def steps_of(file, block, levels, c, lift):
    """Each band's height, and each bin's exponent and ratio."""
    envelopes = (np.array(levels) - 1) * file.spacing - file.depth
    masking = np.maximum(envelopes[c], (envelopes[c] + envelopes[0]) >> 1)
    loud = sum(sorted(masking)[-4:]) // min(4, len(masking))
    shaped = file.by_block * loud + file.by_band * (masking - loud) + file.tilt * np.arange(len(masking))
    step = np.clip((shaped + 16) >> 5, -40, 87) + 40
    step, height = step.tolist(), np.clip(envelopes[c] + lift - step + 88, 1, 127).tolist()
    filled = [b for b, bins in enumerate(block.bins) if bins]
    middles = [block.bins[b].start + block.bins[b].stop for b in filled]
    exponent, ratio = [0] * block.size, [0] * block.size
    for k in (k for b in filled if levels[c][b] for k in block.bins[b]):
        place = clip(2 * k + 1, middles[0], middles[-1])
        lo = bisect_right(middles, place) - 1
        hi = min(lo + 1, len(filled) - 1)
        w = 16 * (place - middles[lo]) // max(middles[hi] - middles[lo], 1)
        exponent[k] = (step[filled[lo]] * (16 - w) + step[filled[hi]] * w + 8) >> 4
        ratio[k] = clip((((height[filled[lo]] * (16 - w) + height[filled[hi]] * w) >> 4) - 20) * 11 >> 5, 1, 31)
    return height, exponent, ratio


def resized(x, size):
    while len(x) != size:
        x = (x[::2] + x[1::2]) >> 1 if len(x) > size else x.repeat(2)
    return x


def read_values(file, reader, block, levels, c, height, ratio, p, u, o):
    values, classes = [0] * block.size, [0] * block.size
    state = one = two = f = s = fp = sp = fo = 0
    for b, bins in enumerate(block.bins):
        owed = len(bins) * gain(height[b]) >> 6
        for k in bins if levels[b] else ():
            leaves = [site(x) for x in (one, two, (p[k - 1] + 2 * p[k] + p[k + 1]) >> 2, u[k], f >> 4, fp >> 4)]
            leaves += [ratio[k], site(max(owed, 0) // (bins.stop - k)), site(s >> 4), site(sp >> 4)]
            leaves += [site((p[k + 2] + p[k + 3] + u[k + 2] + u[k + 3]) >> 2), site((u[k - 1] + u[k + 1]) >> 1)]
            leaves += [site((o[k - 1] + 4 * o[k] + o[k + 1]) * 43 >> 8), max(site(fo >> 4), c)]
            leaves += [bisect_right(PITCHES, (2 * k + 1) * file.rate // (4 * block.size)), block.shape]
            classes[k] = class_of(file.tree, leaves)
            m = 0
            if t := reader.token(file.counts[state & 1][classes[k]]):
                r = reader.raw(RAW[t] + 1)
                m = BASE[t] + (r >> 1)
                values[k] = (2 * m - (state & 1)) * (-1) ** r
            state, two, one = STATES[state][m & 1], one, 16 * abs(values[k])
            owed, f, s = owed - one, f + ((16 * one - f) >> 2), s + ((16 * one - s) >> 4)
            fp, sp, fo = fp + ((16 * p[k] - fp) >> 2), sp + ((16 * p[k] - sp) >> 4), fo + ((16 * o[k] - fo) >> 3)
    return values, classes


def read_packet(file, number, payload, channels, samples):
    """The blocks, and their samples before unfolding."""
    pivot, lift = struct.unpack_from("<hB", payload)
    payload = payload[:3] + payload[3 + 4 * channels :]
    angles = payload[3 + channels :][: len(file.bands) * (channels - 1)]
    reader = Reader(payload[3 + channels + len(angles) :])
    blocks = read_blocks(file, reader, samples)
    recent, slow, bins = [np.zeros(1, int)] * 2, [np.zeros(1, int)] * 2, [[] for _ in range(channels)]
    for n, levels in enumerate(read_levels(file, reader, blocks, payload[3 : 3 + channels])):
        for c in range(channels):
            height, exponent, ratio = steps_of(file, blocks[n], levels, c, lift)
            gains = np.array([*map(gain, exponent)])
            recent[c], slow[c] = resized(recent[c], blocks[n].size), resized(slow[c], blocks[n].size)
            local = [
                [*np.minimum(x * (2**28 // gains) >> 24, 32767).tolist(), 0, 0, 0]
                for x in (recent[c], slow[c], c * recent[0])
            ]
            values, classes = read_values(file, reader, blocks[n], levels[c], c, height, ratio, *local)
            recent[c] = np.abs(values) * gains
            slow[c] = slow[c] + ((recent[c] - slow[c]) >> min(n, 2))
            bins[c] += zip(values, classes, exponent, ratio, strict=True)
    seed, spectra = number, []
    for value, chosen, exponent, ratio in (one for channel in bins for one in channel):
        seed = (1664525 * seed + 1013904223) % 2**32
        size = (ratio > 0) * file.noise[chosen][ratio] * file.fill / 8192 * (-1) ** (seed >> 31)
        if value:
            size = (abs(value) + file.corrections[chosen][min(abs(value), 3) - 1] / 64) * np.sign(value)
        spectra.append(size * 2 ** ((exponent - 40) / 8 + pivot / 64))
    spectra = np.reshape(spectra, (channels, -1))
    if channels == 2:
        theta = np.pi / 256 * np.concatenate([np.repeat([*angles], [*map(len, block.bins)]) for block in blocks])
        turned = (spectra[0] + 1j * spectra[1]) * np.exp(1j * theta)
        spectra = np.array([turned.real, turned.imag])
    parts = np.split(spectra, np.cumsum([block.size for block in blocks])[:-1], axis=1)
    return blocks, np.hstack([dct(part, 4, norm="ortho") for part in parts])


def decode(data, model):
    """(channel, sample), from the bytes of a file and the arrays of its model."""
    magic, channels, rate, length, wanted, *shaping = struct.unpack_from("<5sBIQ8s6B", data)
    fields, skipped, mode, *peaks = 32, 0, 0, -np.inf, np.inf
    if magic != b"\x89ACE\x01":
        assert magic == b"\x89ACE\x02"
        fields, skipped, mode, *peaks = 54, *struct.unpack_from("<IB2f", data, 41)
    assert data[fields : fields + 4] == struct.pack("<I", zlib.crc32(data[:fields]))
    names = [f"{tune}_{name}" for tune in ("listening", "waveform") for name in FOR_EACH_TUNE] + [*SHARED]
    names = [f"layer{layer}" for layer in range(7)] if mode else names
    assert wanted == hashlib.sha256(b"".join(model[name].tobytes() for name in names)).digest()[:8]
    payloads, offset = [], fields + 4 + skipped
    while offset < len(data):
        marker, number, size = struct.unpack_from("<2sII", data, offset)
        end = offset + 10 + size
        check = struct.pack("<I", zlib.crc32(data[:fields] + data[offset:end]))
        assert (marker, number, data[end : end + 4]) == (b"\xac\x50", len(payloads), check)
        payloads.append(data[offset + 10 : end])
        offset = end + 4
    if mode:
        return decode_speech(payloads, model, rate, length).clip(*peaks)
    return decode_transform(payloads, model, channels, rate, length, shaping).clip(*peaks)


def decode_transform(payloads, model, channels, rate, length, shaping):
    file = SimpleNamespace(
        **dict(zip(("spacing", "depth", "by_block", "by_band", "tilt", "fill"), shaping, strict=True)),
        **{name: model[f"{'listening' if shaping[0] else 'waveform'}_{name}"].tolist() for name in FOR_EACH_TUNE},
        **{name: model[name].tolist() for name in SHARED},
        rate=rate,
        unit=max(16, 2 ** int(np.log2(rate // 250))),
        bands=[hertz for hertz in HERTZ if 9 * hertz < 4 * rate],
    )
    x = np.zeros((channels, length + -length % (4 * file.unit)))
    constants = np.zeros_like(x)
    pairs, edges = (channels + 1) // 2, {}
    for number, payload in enumerate(payloads):
        start, first = number // pairs * 2048 * file.unit, 2 * (number % pairs)
        own = x[first : first + 2, start : start + 2048 * file.unit]
        edges[first, start] = 4 * file.unit
        if payload:
            blocks, own[:] = read_packet(file, number, payload, *own.shape)
            offsets = np.frombuffer(payload, "<f4", len(own), 3)
            constants[first : first + 2, start : start + own.shape[1]] = offsets[:, None]
            for block in blocks:
                edges[first, start := start + block.size] = block.overlap
    for (first, edge), overlap in edges.items():
        if 0 < edge < x.shape[1]:
            ramp, rows, half = (np.arange(overlap) + 0.5) / overlap, x[first : first + 2], overlap // 2
            window = np.sin(np.pi / 2 * (0.7 * ramp + 0.3 * np.sin(np.pi * ramp / 2) ** 2))
            a, b, p, q = (
                rows[:, edge - half : edge][:, ::-1],
                rows[:, edge : edge + half],
                window[half:],
                window[:half][::-1],
            )
            a[:], b[:] = p * a + q * b, p * b - q * a
            if edge % (2048 * file.unit) == 0:
                a, b = np.split(constants[first : first + 2, edge - half : edge + half], 2, axis=1)
                earlier, later = a * (p - q), b * (p + q)
                a[:, ::-1], b[:] = p * earlier + q * later, p * later - q * earlier
    return (x + constants)[:, :length]
