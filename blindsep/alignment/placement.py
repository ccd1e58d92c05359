"""Finds one recorder's clock against another's, and puts many on the first one's timeline."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from blindsep.alignment.clock import Clock
from blindsep.alignment.matching import BLOCK_S, DRIFT_STEP, Matcher
from blindsep.alignment.onsets import OnsetSearch
from blindsep.alignment.pieces import find_pieces
from blindsep.dsp.arrays import TINY, Real, power
from blindsep.dsp.excerpt import read_stretches
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.signal import Channels, Signal
from blindsep.dsp.stft import Stft

SEARCH_RATE = 8000
SHORTEST_S = 2
SURVEYED_BLOCKS = 150  # enough for a drift. Only a recording with a gap is matched second by second
CUT_STFT = Stft(256, 128)
PHASE_WORTH = 10.0  # beside the log powers, whose product scatters that much more
LONGEST_DOUBT_S = 60  # bounds the memory in placing a cut. Over more, the two share no sound to place it by
PLAIN_FRAMES, PLAIN_FRAME_S = 12, 0.25


def find_clock(first: Signal, second: Signal) -> Clock | None:
    """The second's clock against the first's: `Clock()` if they are in step, and None if they share no sound."""
    return place_all([first, second])[1]


def place_all(signals: Sequence[Signal]) -> list[Clock | None]:
    """Each one's clock against the first's, through any others that share sound with both. The rates may differ."""
    narrow = [Narrowed(loudest_channel(signal), SEARCH_RATE) for signal in signals]
    clocks: list[Clock | None] = [Clock(), *[None] * (len(signals) - 1)]
    guides = [0]
    for guide in guides:
        search, known = OnsetSearch(narrow[guide]), clocks[guide]
        for index in (index for index, clock in enumerate(clocks) if clock is None):
            if known and (clock := _against(narrow[guide], narrow[index], search)):
                clocks[index] = clock.through(known) if known != Clock() else clock
                guides.append(index)
    return clocks


def loudest_channel(signal: Signal) -> Signal:
    if signal.channels == 1 or not signal.length:
        return signal
    return Channels(signal, [int(np.hstack(read_stretches(signal, 4, 1)).var(1).argmax())])


def _against(first: Narrowed, second: Narrowed, search: OnsetSearch) -> Clock | None:
    if min(first.signal.seconds, second.signal.seconds) < SHORTEST_S:
        return None
    if _is_plain_mixture(first.signal, second.signal):
        return Clock()
    matcher = Matcher(first, second, search)

    pieces, blocks = find_pieces(matcher.matches(SURVEYED_BLOCKS)), int(second.signal.seconds / BLOCK_S)
    if pieces:
        has_gaps = len(pieces.offsets) > 1 and blocks > SURVEYED_BLOCKS
        if has_gaps or abs(pieces.slope + (matcher.drift or 0)) > DRIFT_STEP:
            matcher.drift = -pieces.slope
            pieces = find_pieces(matcher.matches(blocks if has_gaps else SURVEYED_BLOCKS))
    if not pieces:
        return None
    cuts = (
        _cut(matcher, before[1] - BLOCK_S / 2, after[0] + BLOCK_S / 2, offsets, pieces.slope)
        for (before, after), offsets in zip(pairwise(pieces.spans), pairwise(pieces.offsets), strict=True)
    )
    return Clock(tuple(pieces.offsets), tuple(sorted(cuts)), 1 / (1 + pieces.slope) - 1, pieces.is_mutual)


def _is_plain_mixture(first: Signal, second: Signal) -> bool:
    """A quick way out for channels that are in phase or opposed from start to end."""
    if first.rate != second.rate:
        return False
    stft = Stft.lasting(PLAIN_FRAME_S, first.rate)
    starts = np.linspace(0, min(first.length, second.length) - stft.size, PLAIN_FRAMES).astype(int).tolist()
    frames = np.array([signal.read(start, start + stft.size)[0] for signal in (first, second) for start in starts])
    ours, theirs = np.split(stft.transform(frames, stft.bins_under(3000, first.rate))[..., 0], 2, axis=1)
    cross = (ours * theirs.conj()).astype(complex)
    squared = ((cross / (np.abs(cross) + 1e-6 * np.abs(cross).mean() + TINY)) ** 2).real[len(cross) // 4 :]
    return all(third.mean() > 0.1 for third in np.array_split(squared, 3, axis=1))


def _cut(matcher: Matcher, earliest: float, latest: float, offsets: tuple[float, float], slope: float) -> float:
    """The moment between two pieces up to which the earlier one's levels agree best with the first recording's."""
    skipped = max(0, offsets[0] - offsets[1])  # what the first recorder missed lies between the pieces
    latest = max(latest - skipped, earliest + BLOCK_S)
    middle, seconds = (earliest + latest) / 2, min(latest - earliest, LONGEST_DOUBT_S)
    elapsed = np.arange(-seconds / 2, seconds / 2, 1 / matcher.rate)

    def agreement(own_s: float, offset: float) -> Real:
        start = round((own_s * (1 + slope) + offset + elapsed[0]) * matcher.rate)
        own = np.interp(elapsed / (1 + slope), *matcher.stretch(own_s, 1.01 * seconds))
        return _agreement(own, matcher.first.read(start, start + len(elapsed))[0])

    lead = np.cumsum(agreement(middle, offsets[0]) - agreement(middle + skipped, offsets[1]))
    return float(middle + elapsed[0] + (lead.argmax() + 2) * CUT_STFT.hop / matcher.rate)


def _agreement(one: Real, other: Real) -> Real:
    """For each frame. One sound changes its log power and its phase in each bin alike on any recorder."""
    spectra = CUT_STFT.transform(np.array([one, other]))
    powers = power(spectra)
    powers += 1e-6 * powers.mean((0, 2), keepdims=True) + TINY
    phases = spectra[:, 0] * spectra[:, 1].conj() / np.sqrt(powers).prod(1)
    turns = (phases[:, 1:] * phases[:, :-1].conj()).real
    by_frame: Real = (np.diff(np.log(powers)).prod(1) + PHASE_WORTH * turns).sum(0)
    return by_frame
