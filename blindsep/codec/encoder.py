"""Encodes a signal in bounded memory, at one quality throughout, and never past its size."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from blindsep.codec.analysis import Analysis
from blindsep.codec.container import FRAME_BYTES, Header
from blindsep.codec.model import CodingModel
from blindsep.codec.packet import Scheme
from blindsep.codec.survey import COARSEST, GRID, coarseness_for, read_source, survey
from blindsep.codec.tuning import Tuning
from blindsep.dsp.arrays import Real
from blindsep.dsp.parallel import Progress, spread
from blindsep.dsp.signal import Signal

BATCH_VALUES = 2**20
"""Packets are coded in batches of about this many samples. Between batches, the coarseness follows the bytes left."""
SILENCE_OCTAVES = 11
"""A packet this far (66 dB) under the loudest earns the file no bytes."""
CLOSE_ENOUGH = 0.003
"""The share of its bytes that a file may leave unused."""
MOST_TRIES = 16
"""More than halving needs to search the whole range of coarseness."""


def encode(
    signal: Signal,
    header: Header,
    model: CodingModel,
    tuning: Tuning,
    most_bytes: int,
    progress: Progress | None = None,
) -> Iterator[bytes]:
    """The payload of each packet, for a file of at most `most_bytes`, which is at least `least_bytes`."""
    scheme, packets = Scheme(header.layout, tuning.shaping, model), range(header.packets)
    surveys = spread(lambda packet: survey(read_source(signal, header, packet), header.layout, tuning.shaping), packets)
    curves, peaks = map(np.array, zip(*surveys, strict=True))
    sizes = np.array([len(header.samples_of(packet)) * len(header.channels_of(packet)) for packet in packets])
    sounding = sizes[peaks > peaks.max() - SILENCE_OCTAVES].sum() / sizes.sum()
    left = int((most_bytes - header.size - FRAME_BYTES * header.packets) * sounding)

    def analyse(packet: int, coarseness: int) -> Analysis | None:
        silent = peaks[packet] == -np.inf
        return None if silent else Analysis(read_source(signal, header, packet), scheme, tuning, coarseness)

    later = curves.sum(0, dtype=float)
    spent, guessed = 1.0, 1.0  # their ratio corrects the survey
    count = max(2, BATCH_VALUES // sizes[0])
    for batch in (packets[first : first + count] for first in packets[::count]):
        coarseness = coarseness_for(later, left * guessed / spent)
        own = curves[batch].sum(0, dtype=float)
        later = np.maximum(later - own, 0) * (peaks[batch.stop :].max(initial=-np.inf) > -np.inf)
        # At first the survey is uncorrected, and near the end no later batch can make up for a miss.
        slack = _bytes_at(later, coarseness) / max(_bytes_at(own, coarseness), 1)
        tolerance = min(max(0.05 * slack, CLOSE_ENOUGH), 0.1 if guessed < 1000 else 0.5)
        analyses = spread(partial(analyse, coarseness=coarseness), batch)
        coarseness, payloads = _search_coarseness(analyses, coarseness, own, later, left, tolerance)
        used = sum(map(len, payloads))
        left, spent, guessed = left - used, spent + used, guessed + _bytes_at(own, coarseness)
        yield from payloads
        if progress:
            progress(batch.stop, header.packets)


def _bytes_at(curve: Real, coarseness: int) -> float:
    """What a curve of the survey predicts."""
    return float(np.interp(coarseness, GRID, curve))


def _payload(analysis: Analysis | None, coarseness: int) -> bytes:
    return analysis.quantised(coarseness).payload if analysis else b""


def _search_coarseness(
    analyses: Sequence[Analysis | None], coarseness: int, own: Real, later: Real, left: int, tolerance: float
) -> tuple[int, list[bytes]]:
    """Searches for the coarseness at which a batch takes its share of the bytes left, within `tolerance`."""
    best: tuple[int, list[bytes]] = COARSEST, [b""] * len(analyses)
    too_fine = min((analysis.finest for analysis in analyses if analysis), default=COARSEST) - 1
    too_coarse = COARSEST + 1
    misses: list[tuple[int, float]] = []  # the coarseness, and the log of the bytes over the share
    while too_coarse - too_fine > 1 and len(misses) < MOST_TRIES:
        coarseness = min(max(coarseness, too_fine + 1), too_coarse - 1)
        payloads = spread(partial(_payload, coarseness=coarseness), analyses)
        used, mine = sum(map(len, payloads)), _bytes_at(own, coarseness) + 1e-9
        share = left * mine / (mine + _bytes_at(later, coarseness))
        most = min(share * (1 + tolerance), share + (left - share) / 4)
        if used <= most:
            best, too_coarse = (coarseness, payloads), coarseness
            if used >= share * (1 - tolerance) - 1:
                break
        else:
            too_fine = coarseness
        aim = (most + share * (1 - tolerance)) / 2
        misses.append((coarseness, float(np.log((used + 1) / (aim + 1)))))
        coarseness = _next_try(misses, own + later, too_fine, too_coarse)
    return best


def _next_try(misses: Sequence[tuple[int, float]], curve: Real, too_fine: int, too_coarse: int) -> int:
    """By the survey's slope until the aim lies between two tries, then by the secant, and in the end by halves."""
    known, (last, miss) = dict(misses), misses[-1]
    if too_fine not in known or too_coarse not in known:
        return coarseness_for(curve, _bytes_at(curve, last) * np.exp(-miss * (1 + len(misses) // 3)))
    over, under = known[too_fine], known[too_coarse]
    share = over / (over - under) if len(misses) < MOST_TRIES // 3 and over > under else 0.5
    return round(too_fine + share * (too_coarse - too_fine))
