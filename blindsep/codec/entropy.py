"""Range codes a packet, in integers alone. Each walk both writes and reads, so the two cannot drift apart.

`coder` is (low, span, position, reading), and `data` the bytes. `tree` is a table tree with each entry packed as
term * 32 + event. `sums` holds cumulative histograms. A walk notes its leaves in `record` if that has any rows.
"""

import numpy as np

from blindsep.codec.jit import inlined, kernel
from blindsep.codec.layout import SCALES, SEAM_SCALE
from blindsep.codec.symbols import (
    BASES,
    CEILING,
    CLASSES,
    COEFFICIENT_LEAVES,
    ENVELOPE_LEAVES,
    EXPONENTS,
    GAINS,
    LOSSES,
    NEXT_STATE,
    OVERLAP_CHOICES,
    PRECISION,
    RAW_BITS,
    SITE_OF,
    TOKEN_OF,
    TOKENS,
)
from blindsep.dsp.arrays import Integers, Real

LOW, SPAN, POSITION, READING = range(4)
WINDOW = 1 << 40
MARGIN = 8
"""Empty bins on either side of a block's neighbours."""
u64 = np.uint64  # an unsigned index spares the test for a negative one


@inlined
def _narrow(coder: Integers, data: Integers, start: int, span: int) -> None:
    reading, position = coder[READING], coder[POSITION]
    low = coder[LOW] - start if reading else coder[LOW] + start
    if low >= WINDOW and not reading:
        carry = position - 1
        while data[carry] == 255:
            data[carry] = 0
            carry -= 1
        data[carry] += 1
    while span < WINDOW >> 8:
        if reading:
            low = low << 8 | (data[position] if position < len(data) else 0)
        else:
            data[position] = low >> 32 & 255
            low <<= 8
        span <<= 8
        position += 1
    coder[LOW], coder[SPAN], coder[POSITION] = low & (WINDOW - 1), span, position


@inlined
def _token(coder: Integers, data: Integers, sums: Integers, token: int) -> int:
    unit = coder[SPAN] >> PRECISION
    if coder[READING]:
        token = 0
        while token < TOKENS - 1 and unit * sums[u64(token + 1)] <= coder[LOW]:
            token += 1
    start = sums[u64(token)]
    _narrow(coder, data, unit * start, unit * (sums[u64(token + 1)] - start))
    return token


@inlined
def _raw(coder: Integers, data: Integers, bits: int, value: int) -> int:
    unit = coder[SPAN] >> bits
    if coder[READING]:
        value = min(coder[LOW] // unit, (1 << bits) - 1)
    _narrow(coder, data, unit * value, unit)
    return value


@inlined
def _classify(tree: Integers, sites: Integers, leaves: int) -> int:
    """`TableTree.predict`, for one example."""
    total = 0
    for parent in range(leaves - 1):
        entry = tree[u64(1024 * parent + 32 * sites[2 * parent] + sites[2 * parent + 1])]
        sites[leaves + parent] = entry & 31
        total += entry >> 5
    return min(max(total >> 3, 0), CLASSES - 1)


@inlined
def _site(mean: int) -> int:
    return SITE_OF[u64(min(mean, CEILING))]  # type: ignore[no-any-return]


@inlined
def _centred(difference: int) -> int:
    return min(max(difference + 16, 0), 31)


@kernel
def walk_blocks(coder: Integers, data: Integers, sums: Integers, tokens: Integers, units: int) -> int:
    """Codes the blocks that fill `units`. Returns how many there are, or 0 if they do not fit together."""
    count, overlap = 0, SEAM_SCALE
    while units > 0:
        tokens[count] = token = _token(coder, data, sums[overlap], tokens[count])
        scale = token // OVERLAP_CHOICES
        if not overlap <= scale < SCALES or token % OVERLAP_CHOICES > scale:
            return 0
        overlap = scale - token % OVERLAP_CHOICES
        units -= 1 << scale
        count += 1
    return count if units == 0 and overlap == SEAM_SCALE else 0


@kernel
def walk_envelope(
    coder: Integers,
    data: Integers,
    tree: Integers,
    sums: Integers,
    scales: Integers,
    edges: Integers,
    tops: Integers,
    levels: Integers,
    wanted: Real,
    level_price: Real,
    usual: Integers,
    sites: Integers,
    record: Integers,
) -> None:
    """Codes `levels`, (2 + block, channel, band), whose first two blocks are zero.

    The writer picks each level near `wanted`, at the least squared error plus `level_price` times its cost in nats.
    `usual` is (channel, band) zeros, for a slow mean in sixteenths.
    """
    noted = 0
    for block in range(len(scales)):
        scale = scales[block]
        for channel in range(len(tops)):
            now, before, mean = levels[block + 2, channel], levels[block + 1, channel], usual[channel]
            below, change, earlier_change, excess, drift, first = 0, 0, 0, 0, 0, 0
            for band in range(tops[channel]):
                if edges[scale, band] == edges[scale, band + 1]:
                    continue
                last = before[band]
                sites[0], sites[1] = _centred(change), _centred(below - last) if first else 0
                sites[2], sites[3] = _centred((mean[band] >> 3) - 2 * last), _centred(excess >> 3)
                sites[4], sites[5] = _centred(earlier_change), _centred(drift >> 3)
                sites[6] = _centred(before[min(band + 1, len(before) - 1)] - last)
                sites[7] = _centred(levels[block, channel, band] - last)
                sites[8] = _centred(levels[block + 2, 0, band] - levels[block + 1, 0, band]) if channel else 0
                sites[9] = 4 * scale + (min(max(scales[block - 1] - scale + 2, 1), 3) if block else 0)
                sites[10], sites[11] = last, band
                variant = (last == 0) + 2 * (1 + min(abs(change), 2) if first else 0)
                row = sums[variant, _classify(tree, sites, ENVELOPE_LEAVES)]
                level, least = 0, np.inf
                if not coder[READING]:
                    target = wanted[block, channel, band]
                    for choice in range(max(int(target) - 1, 0), min(int(target) + 3, TOKENS)):
                        token = (choice - last + 16) & 31
                        cost = (choice - target) ** 2 - level_price[block, band] * np.log(row[token + 1] - row[token])
                        if cost < least:
                            level, least = choice, cost
                token = _token(coder, data, row, (level - last + 16) & 31)
                level = (token + last - 16) & 31
                if len(record):
                    for leaf in range(ENVELOPE_LEAVES):
                        record[noted, leaf] = sites[leaf]
                    record[noted, -2], record[noted, -1] = variant, token
                    noted += 1
                below, change, earlier_change = level, level - last, change
                excess = 16 * level - mean[band]
                drift += (16 * change - drift) >> (2 if first else 0)
                for covered in range(first, band + 1):
                    now[covered] = level
                    mean[covered] += (16 * level - mean[covered]) >> (2 if block else 0)
                first = band + 1


@inlined
def _resize(magnitudes: Integers, old: int, new: int) -> None:
    """Moves a spectrum in place onto the bins of another block size."""
    while old > new:
        old >>= 1
        for at in range(old):
            magnitudes[at] = (magnitudes[2 * at] + magnitudes[2 * at + 1]) >> 1
    while old < new:
        old <<= 1
        for at in range(old - 1, -1, -1):
            magnitudes[at] = magnitudes[at >> 1]


@kernel
def walk_coefficients(
    coder: Integers,
    data: Integers,
    tree: Integers,
    sums: Integers,
    scales: Integers,
    edges: Integers,
    pitches: Integers,
    heights: Integers,
    steps: Integers,
    ratios: Integers,
    values: Integers,
    classes: Integers,
    memory: Integers,
    near: Integers,
    sites: Integers,
    record: Integers,
) -> None:
    """Codes `values`, (channel, coefficient) in steps, and fills in the class of each.

    `heights` is (block, channel, band): the envelope over the step, as an exponent, or 0 in a silent band. `ratios`
    is the same for each coefficient, as a site. `memory` is (channel, 2, bin) zeros, for the magnitudes of the last
    block and their slow mean. `near` is (3, bin + 2 MARGIN) zeros, for those and the other channel's, in local steps.
    """
    start, noted, old_size = 0, 0, edges[scales[0], -1]
    last, usual, other = near[0], near[1], near[2]
    for block in range(len(scales)):
        scale = scales[block]
        size = edges[scale, -1]
        shape = 4 * scale + (1 + (old_size >= size) + (old_size > size) if block else 0)
        for channel in range(len(values)):
            exponents, row = steps[channel, start:], values[channel, start:]
            recent, slow_mean, partner = memory[channel, 0], memory[channel, 1], memory[0, 0]
            for kept in range(2):
                _resize(memory[channel, kept], old_size, size)
            for at in range(size):
                loss = LOSSES[exponents[at]]
                last[at + MARGIN] = min(recent[at] * loss >> 24, CEILING)
                usual[at + MARGIN] = min(slow_mean[at] * loss >> 24, CEILING)
                other[at + MARGIN] = min(partner[at] * loss >> 24, CEILING) if channel else 0
            for at in range(size + MARGIN, size + 2 * MARGIN):
                last[at] = usual[at] = other[at] = 0

            state = one_back = two_back = fast = slow = fast_last = slow_last = fast_other = 0
            for band in range(heights.shape[2]):
                if heights[block, channel, band] == 0:
                    continue
                stop = edges[scale, band + 1]
                owed = (stop - edges[scale, band]) * GAINS[heights[block, channel, band]] >> 6
                for at in range(edges[scale, band], stop):
                    here = at + MARGIN
                    around = (last[u64(here - 1)] + 2 * last[u64(here)] + last[u64(here + 1)]) >> 2
                    beside = (other[u64(here - 1)] + 4 * other[u64(here)] + other[u64(here + 1)]) * 43 >> 8
                    ahead = last[u64(here + 2)] + last[u64(here + 3)] + usual[u64(here + 2)] + usual[u64(here + 3)]
                    sites[0], sites[1] = _site(one_back), _site(two_back)
                    sites[2], sites[3] = _site(around), _site(usual[u64(here)])
                    sites[4], sites[5] = _site(fast >> 4), _site(fast_last >> 4)
                    sites[6] = ratios[channel, u64(start + at)]
                    sites[7] = _site(max(owed, 0) // (stop - at))
                    sites[8], sites[9] = _site(slow >> 4), _site(slow_last >> 4)
                    sites[10] = _site(ahead >> 2)
                    sites[11] = _site((usual[u64(here - 1)] + usual[u64(here + 1)]) >> 1)
                    sites[12] = _site(beside)
                    sites[13] = max(_site(fast_other >> 4), channel)
                    sites[14], sites[15] = pitches[u64(size + at)], shape
                    classes[channel, u64(start + at)] = chosen = _classify(tree, sites, COEFFICIENT_LEAVES)

                    odd, value = state & 1, row[u64(at)]
                    magnitude = (abs(value) + odd) >> 1
                    token = _token(coder, data, sums[u64(odd), u64(chosen)], TOKEN_OF[u64(magnitude)])
                    if token:
                        rest = 2 * (magnitude - BASES[token]) + (value < 0)
                        rest = _raw(coder, data, RAW_BITS[token] + 1, rest)
                        if coder[READING]:
                            magnitude = BASES[token] + (rest >> 1)
                            row[u64(at)] = value = (2 * magnitude - odd) * (1 - 2 * (rest & 1))
                    if len(record):
                        for leaf in range(COEFFICIENT_LEAVES):
                            record[noted, leaf] = sites[leaf]
                        record[noted, -2], record[noted, -1] = odd, token
                        noted += 1
                    state = NEXT_STATE[u64(state), magnitude & 1]
                    one_back, two_back = 16 * abs(value), one_back
                    owed -= one_back
                    fast += (16 * one_back - fast) >> 2
                    slow += (16 * one_back - slow) >> 4
                    fast_last += (16 * last[u64(here)] - fast_last) >> 2
                    slow_last += (16 * last[u64(here)] - slow_last) >> 4
                    fast_other += (16 * other[u64(here)] - fast_other) >> 3

            for at in range(size):
                recent[at] = abs(row[at]) * GAINS[exponents[at] & (EXPONENTS - 1)]
                slow_mean[at] += (recent[at] - slow_mean[at]) >> min(block, 2)
        start, old_size = start + size, size
