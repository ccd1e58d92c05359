"""From matched blocks to a clock: one drift, and the pieces between the gaps.

Sound reaches two recorders a few milliseconds apart, by another amount for each talker. So the offsets lie on several
parallel lines, and hop between them with every turn. A gap is where all the lines break at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from blindsep.alignment.matching import SIGNIFICANT, Match
from blindsep.dsp.arrays import SMALL, Integers, Real
from blindsep.limits import MAX_DRIFT_PPM

SAME_LINE_S = 4e-4  # what a head sways between two turns
ACOUSTIC_S = 0.03  # an offset up to this may be sound crossing the room
SAME_TALKER_DB = 5.0
NEIGHBOURS = 12
"""How many matches on either side show whether the lines go on."""
LEAST_MATCHES = 3
STRONG = 2 * SIGNIFICANT  # two such matches count as three
SLIP_OVER_SCATTER = 7  # a slow sway looks like a drift of up to about 4 times its own scatter
LEAST_SLIP_S = 2e-5
NEGLIGIBLE_S = 0.004


@dataclass(frozen=True, eq=False)
class Pieces:
    offsets: list[float]
    """Of each piece, if it went back to time 0. Each is midway between the talkers on either side."""
    spans: list[tuple[float, float]]
    """The times of each piece's first and last match."""
    slope: float
    """Of the offset against time."""
    is_mutual: bool
    """See `Clock`."""


def find_pieces(matches: Sequence[Match]) -> Pieces | None:
    """None if the matches do not agree."""
    if len(matches := _in_order(matches)) < 2:
        return None
    times, offsets, strengths, balances = np.array(matches).T
    slope = _commonest_slope(times, offsets)
    lines = _lines(offsets - slope * times)
    support = np.bincount(lines, np.where(strengths > STRONG, 1.5, 1))
    kept = support[lines] >= min(LEAST_MATCHES, len(matches) - (len(matches) > 2))
    if kept.sum() < 2:
        return None
    times, offsets, strengths, balances, lines = (each[kept] for each in (times, offsets, strengths, balances, lines))
    slope = _fitted_slope(times, offsets, strengths**2, np.unique(lines, return_inverse=True)[1])
    levels = offsets - slope * times
    shifts, edges = [0.0], [0]
    for edge, stop in pairwise([*_breaks(lines), len(times)]):
        known = slice(edges[-1], edge)
        if shift := _shift(levels[known], balances[known], levels[edge:stop], balances[edge:stop]):
            shifts.append(shifts[-1] + shift)
            edges.append(edge)
    centre, is_sure = _centre(levels - np.repeat(shifts, np.diff([*edges, len(times)])), balances)
    if not slope and len(edges) == 1 and abs(centre) < (NEGLIGIBLE_S if is_sure else ACOUSTIC_S):
        centre = 0.0
    spans = [(float(times[start]), float(times[stop - 1])) for start, stop in pairwise([*edges, len(times)])]
    return Pieces([centre + shift for shift in shifts], spans, slope, is_sure)


def _in_order(matches: Sequence[Match]) -> list[Match]:
    """The most that come in one order on both recordings. The others match a repeat, such as a theme tune's."""
    places, counts = np.array([match.time + match.offset for match in matches]), np.zeros(len(matches), int)
    for index, place in enumerate(places):
        counts[index] = 1 + counts[:index].max(initial=0, where=places[:index] < place)
    chosen, place, count = [], np.inf, counts.max(initial=0)
    for index in reversed(range(len(matches))):
        if counts[index] == count and places[index] < place:
            chosen.append(matches[index])
            place, count = places[index], count - 1
    return chosen[::-1]


def _commonest_slope(times: Real, offsets: Real) -> float:
    """By the votes of pairs of matches: near ones first, and then, with less doubt, ones farther apart."""
    slope, doubt = 0.0, 1.05e-6 * MAX_DRIFT_PPM
    for apart in (2, 8, 32, 128):
        # With only a few steps, turns of about that length would link the lines of different talkers.
        steps = np.unique(np.linspace(1, min(apart, len(times) - 1), 24).astype(int)).tolist()
        elapsed, changes = (np.concatenate([each[k:] - each[:-k] for k in steps]) for each in (times, offsets))
        tried = slope + doubt * np.linspace(-1, 1, 161)
        votes = np.exp(-(((changes - tried[:, None] * elapsed) / (SAME_LINE_S / 2)) ** 2)) @ np.sqrt(elapsed)
        slope, doubt = float(tried[votes.argmax()]), min(doubt, 2 * SAME_LINE_S / np.quantile(elapsed, 0.75))
    return slope


def _lines(levels: Real) -> Integers:
    """Each match joins the line of the nearest among the recent ones, if that is near enough."""
    lines = np.arange(len(levels))
    for index in range(1, len(levels)):
        recent = slice(max(0, index - 20 * NEIGHBOURS), index)
        distances = np.abs(levels[recent] - levels[index])
        if distances.min() < SAME_LINE_S:
            lines[index] = lines[recent][distances.argmin()]
    return lines


def _fitted_slope(times: Real, offsets: Real, weights: Real, lines: Integers) -> float:
    """By least squares within the lines; 0 if a sway explains as much."""

    def centred(values: Real) -> Real:
        deviations: Real = values - (np.bincount(lines, weights * values) / np.bincount(lines, weights))[lines]
        return deviations

    elapsed, changes = centred(times), centred(offsets)
    slope = float(weights * elapsed @ changes / (weights * elapsed @ elapsed + SMALL))
    scatter = np.sqrt(weights @ (changes - slope * elapsed) ** 2 / weights.sum())
    return slope * bool(abs(slope) * np.ptp(elapsed) > max(LEAST_SLIP_S, SLIP_OVER_SCATTER * scatter))


def _breaks(lines: Integers) -> list[int]:
    """The matches before which no line goes on. A stray reflection that happens to bridge a gap does not hide it."""

    def bridges(edge: int) -> int:
        before, after = lines[max(0, edge - 4 * NEIGHBOURS) : edge], lines[edge : edge + 4 * NEIGHBOURS]
        shared = np.intersect1d(before, after)
        return int(sum(min((before == line).sum(), (after == line).sum()) for line in shared))

    edges = np.flatnonzero(np.diff(lines)) + 1
    counts = np.array([bridges(edge) for edge in edges.tolist()])
    breaks: list[int] = []
    for edge, count in sorted(zip(edges.tolist(), counts.tolist(), strict=True), key=lambda pair: pair[1]):
        room = min(abs(edge - other) for other in (0, len(lines), *breaks))
        if count == 0 or (count <= 2 and room > NEIGHBOURS):
            breaks.append(edge)
    return sorted(breaks)


def _shift(levels: Real, balances: Real, later: Real, later_balances: Real) -> float:
    """How far the lines have moved. 0 if they are only those of another talker, or of the same one's reflection."""
    levels, balances = levels[-10 * NEIGHBOURS :], balances[-10 * NEIGHBOURS :]
    later, later_balances = later[: 10 * NEIGHBOURS], later_balances[: 10 * NEIGHBOURS]
    steps = (later[:, None] - levels).ravel()
    alike = np.exp(-(((later_balances[:, None] - balances).ravel() / SAME_TALKER_DB) ** 2)) + 1e-3
    order = np.argsort(steps)
    steps, totals = steps[order], np.cumsum(np.append(0, alike[order]))
    lowest, highest = np.searchsorted(steps, steps - SAME_LINE_S), np.searchsorted(steps, steps + SAME_LINE_S)
    best = int((totals[highest] - totals[lowest]).argmax())
    shift = float(np.median(steps[lowest[best] : highest[best]]))
    matched = np.abs(later[:, None] - levels - shift) < SAME_LINE_S
    matched &= np.abs(later_balances[:, None] - balances) < SAME_TALKER_DB
    is_supported = min(matched.shape) >= NEIGHBOURS and max(matched.any(0).mean(), matched.any(1).mean()) > 0.6
    return shift if abs(shift) > ACOUSTIC_S or (is_supported and abs(shift) > NEGLIGIBLE_S) else 0.0


def _centre(levels: Real, balances: Real) -> tuple[float, bool]:
    """Midway between the talker nearest to each recorder; and whether there clearly is one at each."""
    lowest, highest = np.quantile(balances, [0.2, 0.8])
    sides = np.median(levels[balances <= lowest]), np.median(levels[balances >= highest])
    is_sure = highest - lowest > 2 * SAME_TALKER_DB and sides[1] - sides[0] > SAME_LINE_S
    return float(np.mean(sides)), bool(is_sure)
