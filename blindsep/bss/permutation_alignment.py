"""Permutation alignment by the correlation of power ratios (Sawada et al. 2011), which puts all bins in one order.

An output's power ratio is its share of its bin's power, frame by frame. Each bin f takes the order Π that maximises

    Σ_k corr(ratio of output Π(k) in bin f,  centroid of source k around f)

A voice's low and high bands take turns as vowels and hisses do, so here a centroid covers only near bands. That
leaves whole runs of bands in the wrong order, which a search over all runs then mends.
"""

from itertools import combinations

import numpy as np

from blindsep.dsp.arrays import TINY, Integers, Real
from blindsep.dsp.smoothing import moving_mean

GROUPS_PER_FOLD = 13  # a fold is a factor of e in frequency, so a group of bins is a little over a semitone
KNEE_HZ = 200  # groups are even in frequency below this, and even in pitch above
VOICED_HZ = 1000  # below this, a bin is also compared with those at these ratios to it, which hold the same harmonics
HARMONICS = (0.5, 1.5, 2, 3, 4)
HARMONIC_WEIGHT = 0.5  # of each, beside the centroid, since some of the ratios miss a harmonic


def align_permutations(powers: Real, spacing_hz: float, *, reach: float = 0.25) -> Integers:
    """Finds which output of each bin is each source.

    Args:
        powers: (bin, output, frame), at the microphones and so after projection back. Masks serve too.
        spacing_hz: between two bins.
        reach: how far apart bins are compared, as the natural logarithm of a ratio of frequencies. With too much,
            a voice's hisses are given to another voice that sounds at the same time.

    Returns:
        (bin, source) indices of outputs: `np.take_along_axis(powers, order[..., None], 1)` is aligned.
    """
    ratios = _power_ratios(powers)
    bands = np.arange(len(ratios))
    pitch = np.log1p(spacing_hz * bands / KNEE_HZ)
    _, firsts = np.unique((pitch * GROUPS_PER_FOLD).astype(int), return_index=True)
    groups = np.split(bands, firsts[1:])
    nearness = np.exp(-np.abs(pitch[firsts, None] - pitch[firsts]) / reach).astype(np.float32)
    voiced = bands[spacing_hz * bands < VOICED_HZ]
    order = np.tile(np.arange(ratios.shape[1]), (len(ratios), 1))
    # The centroids widen from pass to pass, as the order becomes surer.
    for sharpness, by_harmonics in ((12, False), (5, False), (2, False), (1.5, True), (1.5, True)):
        centroids = np.array([ratios[group[:, None], order[group]].mean(0) for group in groups])
        if not by_harmonics:
            centroids = np.take_along_axis(centroids, _reorder_runs(centroids, nearness)[..., None], 1)
        blend = nearness**sharpness
        centroids = np.tensordot(blend / blend.sum(1, keepdims=True), centroids, 1)
        match = np.concatenate([centroid @ ratios[group].mT for centroid, group in zip(centroids, groups, strict=True)])
        if by_harmonics:  # where both voices are always on, only the pitch tells whose a low band is
            low = bands[: 4 * len(voiced)]
            ordered = HARMONIC_WEIGHT * moving_mean(ratios[low[:, None], order[low]], 3, 0)
            expected = sum(ordered.take(np.round(voiced * each).astype(int), 0, mode="clip") for each in HARMONICS)
            match[voiced] += expected @ ratios[voiced].mT
        order = best_orders(match)
    return order


def best_orders(match: Real) -> Integers:
    """For each (source, output) table of a stack, the output for each source that no exchange of two improves."""
    stack, sources = np.arange(len(match)), match.shape[1]
    order = np.tile(np.arange(sources), (len(match), 1))
    for _ in range(sources - 1):
        before = order.copy()
        for first, second in combinations(range(sources), 2):
            kept, given = order[stack, first], order[stack, second]
            now = match[stack, first, kept] + match[stack, second, given]
            better = match[stack, first, given] + match[stack, second, kept] > now
            order[stack[better], first], order[stack[better], second] = given[better], kept[better]
        stack = np.flatnonzero((order != before).any(1))  # the others are settled
    return order


def _power_ratios(powers: Real) -> Real:
    """Each output's share of each frame, centred and scaled so that products are correlations."""
    ratios: Real = powers / (powers.sum(1, keepdims=True) + TINY)
    ratios -= ratios.mean(2, keepdims=True)
    ratios /= np.sqrt(np.vecdot(ratios, ratios))[..., None] + 1e-6
    return ratios


def _reorder_runs(centroids: Real, nearness: Real) -> Integers:
    """Reorders, again and again, the run of groups that gains most in agreement with all the groups outside it."""
    groups, sources, _ = centroids.shape
    flat = centroids.reshape(groups * sources, -1)
    agreement = (flat @ flat.T).reshape(groups, sources, groups, sources).swapaxes(1, 2) * nearness[..., None, None]
    order = np.tile(np.arange(sources), (groups, 1))
    starts, stops = np.triu_indices(groups + 1, 1)
    for _ in range(groups):
        sums = np.pad(agreement.cumsum(0, dtype=float).cumsum(1), [(1, 0), (1, 0), (0, 0), (0, 0)])
        inside = sums[stops, stops] - sums[starts, stops] - sums[stops, starts] + sums[starts, starts]
        match = sums[-1, stops] - sums[-1, starts] - inside
        moves = best_orders(match)
        gains = np.take_along_axis(match, moves[..., None], 2).sum((1, 2)) - np.einsum("bii->b", match)
        best = gains.argmax()
        if gains[best] < 1e-6:
            break
        run, move = slice(starts[best], stops[best]), moves[best]
        order[run] = order[run][:, move]
        agreement[run] = agreement[run][:, :, move]
        agreement[:, run] = agreement[:, run][..., move]
    return order
