"""Follows the delay with which one sound shows in another, through drift and jumps.

Generalised cross-correlation (Knapp and Carter 1976) scores every lag in every short block, and Viterbi's algorithm
finds the path through those scores. A second pass correlates with the whole response that the first one shows, so that
a strong reflection is not taken for a jump.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.dsp.arrays import SILENT_POWER, SMALL, Complex, Integers, Real, fast_length, power, rotation
from blindsep.dsp.smoothing import moving_max

PROBES, PROBE_S = 8, 1.0  # the first search is over all lags, and so on a few seconds only
BLOCK_S = 0.25  # how far a jump may go
ACOUSTIC_S = 0.025  # sound crosses a table or a stage in less, and a buffer rarely holds less
RESPONSE_S = (0.02, 0.05)  # before and after the strongest arrival
CHANCE = 3.0  # scores are in standard deviations, and those under this show nothing
STEP_COST, JUMP_COST = 1.0, 20.0
LONGEST_COAST = 16  # blocks of silence across which the path may go on drifting
LEAST_SLIP = 1.2  # in samples. Less is a head that sways


@dataclass(frozen=True, eq=False)
class DelayTrack:
    """Straight pieces with one slope. Times and delays are in seconds, on the timeline of the sound that is sought."""

    changes: Real
    offsets: Real
    """Each piece's delay if it went back to time 0."""
    drift: float
    significance: float
    """In standard deviations. Unrelated sounds reach about 4."""

    def at(self, times: Real) -> Real:
        delays: Real = self.offsets[np.searchsorted(self.changes, times)] + self.drift * times
        return delays


def track_delay(
    source: Real, target: Real, rate: float, longest_s: float, shortest_s: float = -np.inf
) -> DelayTrack | None:
    """Both are whitened, and of one length. The delay is positive for a late target. None if either is silent."""
    block, longest, shortest = round(BLOCK_S * rate), round(longest_s * rate), shortest_s * rate
    scores = _probe(source, target, round(PROBE_S * rate), longest, shortest)
    if scores is None:
        return None
    reach = round(0.004 * rate)  # what the fastest drift covers between two probes, and the first reflections
    best = int((moving_max(scores**2, 2 * reach + 1).clip(CHANCE**2) - CHANCE**2).sum(0).argmax())
    near = slice(max(0, best - reach), best + reach + 1)
    totals = scores[:, near].sum(0)
    best = near.start + int(np.abs(totals).argmax())
    polarity, steady = np.sign(totals[best - near.start]), scores[:, max(0, best - 1) : best + 2]
    if abs(best - longest) < ACOUSTIC_S * rate and np.mean((polarity * steady).max(1) > CHANCE) > 0.7:
        significance = abs(totals[best - near.start]) / len(scores) ** 0.5
        return DelayTrack(np.zeros(0), np.array([(best - longest) / rate]), 0, float(significance))
    return _follow(source, np.sign((scores[:, near] ** 5).sum()) * target, rate, block, best - longest, shortest)


def _windows(samples: Real, starts: Integers, size: int) -> Real:
    """Silent beyond the ends."""
    before, after = max(0, -int(starts.min())), max(0, int(starts.max()) + size - len(samples))
    windows: Real = sliding_window_view(np.pad(samples, (before, after)), size)[starts + before]
    return windows


def _cross_spectra(
    source: Real, target: Real, starts: Integers, size: int, first_lag: int, lags: int, shortest: float
) -> Complex:
    """Scaled so that each correlation has unit variance, and is zero at lags under `shortest`."""
    points = fast_length(size + lags)
    cross = np.fft.rfft(_windows(target, starts + first_lag, points), norm="ortho")
    cross *= np.fft.rfft(_windows(source, starts, size), points, norm="ortho").conj()
    kept = first_lag + np.arange(points) >= shortest
    if not kept.all():
        cross = np.fft.rfft(np.fft.irfft(cross, norm="ortho") * kept, norm="ortho")
    cross /= np.sqrt(power(cross).mean(1, keepdims=True) / float(kept.mean() + SMALL) + SILENT_POWER)
    return cross


def _energies(samples: Real, size: int) -> Real:
    blocks = _windows(samples, np.arange(0, max(1, len(samples) - size // 2), size), size)
    energies: Real = np.vecdot(blocks, blocks)
    return energies


def _probe(source: Real, target: Real, size: int, longest: int, shortest: float) -> Real | None:
    """(probe, lag) scores, for the source's loudest block in each part of the time that it sounds."""
    energies = _energies(source, size)
    sounding = np.flatnonzero(energies > 0.2 * energies.max())
    if not len(sounding) or not target.any():
        return None
    starts = size * np.array([part[energies[part].argmax()] for part in np.array_split(sounding, PROBES) if len(part)])
    scores = np.fft.irfft(_cross_spectra(source, target, starts, size, -longest, 2 * longest, shortest), norm="ortho")
    return scores[:, : 2 * longest]


def _follow(source: Real, target: Real, rate: float, block: int, centre: int, shortest: float) -> DelayTrack | None:
    energies = _energies(source, block)
    blocks = np.flatnonzero(energies > 0.1 * energies.max())
    cross = _cross_spectra(source, target, block * blocks, block, centre - block, 2 * block, shortest)
    times, radians = (blocks + 0.5) * block, np.linspace(0, np.pi, cross.shape[1])

    def line(spectra: Complex) -> tuple[Real, float, Integers]:
        scores = np.fft.irfft(spectra, norm="ortho")[:, : 2 * block]
        return _straightened(scores, _best_path(scores, blocks), blocks, times)

    offsets, drift, pieces = line(cross)
    aligned = cross * rotation(radians * (offsets[pieces] + drift * times)[:, None])
    significance = np.fft.irfft(aligned.sum(0), norm="ortho")[0] / len(blocks) ** 0.5
    longest = aligned[pieces == np.bincount(pieces).argmax()]
    response = np.fft.irfft(longest.sum(0), norm="ortho") / len(longest) ** 0.5
    response *= (1 - 4 / (response**2 + SMALL)).clip(0)  # what chance would give is left out
    response[round(RESPONSE_S[1] * rate) : -round(RESPONSE_S[0] * rate)] = 0
    if not response.any():
        return None
    offsets, drift, pieces = line(cross * np.fft.rfft(response / np.linalg.norm(response)).conj().astype(cross.dtype))
    offsets += centre - block
    before, after = (round(seconds * rate) for seconds in RESPONSE_S)
    taps, changes = np.roll(response, before)[: before + after], []
    for piece, last in enumerate(np.flatnonzero(np.diff(pieces))):
        start, stop = block * blocks[last], block * (blocks[last + 1] + 1)
        lags = np.round(offsets[piece : piece + 2] + drift * start).astype(int) - before
        changes.append(start + _jump(source[start:stop], target, start + lags, taps))
    return DelayTrack(np.array(changes) / rate, offsets / rate, drift, float(significance))


def _jump(stretch: Real, target: Real, starts: Integers, taps: Real) -> int:
    """The sample up to which a stretch of the source matches the target from the first start, and not the second."""
    earlier, later = _windows(target, starts, len(stretch) + len(taps) - 1)
    return int(np.cumsum(stretch * np.correlate(earlier - later, taps)).argmax())


def _best_path(scores: Real, blocks: Integers) -> Integers:
    """The lag in each block. From one to the next it stays, steps by a sample, or jumps."""
    rows = np.cumsum(np.diff(blocks, prepend=blocks[0] - 1).clip(max=LONGEST_COAST)) - 1
    table = np.zeros((rows[-1] + 1, scores.shape[1]), np.float32)
    table[rows] = scores
    jump = JUMP_COST + scores.max(1).mean()  # or one loud block could pay for a jump
    for totals, later in pairwise(table):
        best = np.maximum(totals, totals.max() - jump)
        np.maximum(best[1:], totals[:-1] - STEP_COST, out=best[1:])
        np.maximum(best[:-1], totals[1:] - STEP_COST, out=best[:-1])
        later += best
    path = [int(table[-1].argmax())]
    for totals in table[-2::-1]:
        origins = np.array([path[-1], path[-1] - 1, path[-1] + 1, totals.argmax()]).clip(0, len(totals) - 1)
        path.append(int(origins[np.argmax(totals[origins] - [0, STEP_COST, STEP_COST, jump])]))
    lags: Integers = np.array(path[::-1])[rows].clip(1, scores.shape[1] - 2)
    return lags


def _straightened(scores: Real, path: Integers, blocks: Integers, times: Real) -> tuple[Real, float, Integers]:
    """Each piece's offset, their one slope, and each block's piece, by weighted least squares on the peaks."""
    before, peak, after = (scores[np.arange(len(path)), path + step] for step in (-1, 0, 1))
    lags = path + ((before - after) / (2 * np.minimum(before - 2 * peak + after, -SMALL))).clip(-0.5, 0.5)
    weights = peak.clip(0) ** 2 + 1e-3
    pieces = np.cumsum(np.abs(np.diff(path, prepend=path[0])) > np.diff(blocks, prepend=blocks[0]) + 1)

    def means(values: Real) -> Real:
        return np.bincount(pieces, weights * values) / np.bincount(pieces, weights)

    elapsed = times - means(times)[pieces]
    drift = float(weights * elapsed @ lags / (weights * elapsed @ elapsed + SMALL))
    drift *= bool(abs(drift) * np.ptp(elapsed) >= LEAST_SLIP)
    return means(lags - drift * times), drift, pieces
