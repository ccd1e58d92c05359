"""Puts the outputs of all bands in one order, by how their shares of the power rise and fall (Sawada et al. 2011).

A voice's low and high bands take turns as vowels and hisses do, so only near bands are compared. That leaves whole
blocks of bands in the wrong order, which a search over all blocks then mends.
"""

from itertools import combinations

import numpy as np

from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.smoothing import moving_mean

GROUPS_PER_FOLD = 13  # a fold is a factor of e in frequency
REACH = 0.25  # in folds; further, and a voice's hisses are given to the other voice, which sounds at the same time
KNEE_HZ = 200  # groups are even in frequency below this, and even in pitch above
VOICED_HZ = 1000
HARMONICS = (0.5, 1.5, 2, 3, 4)
HARMONIC_WEIGHT = 0.5


def order_bands(powers: Real, spacing_hz: float, reach: float = REACH) -> Integers:
    """For (band, output, frame) powers at the microphones: which output of each band is each source."""
    shares = _shares(powers)
    bands = np.arange(len(shares))
    pitch = np.log1p(spacing_hz * bands / KNEE_HZ)
    _, firsts = np.unique((pitch * GROUPS_PER_FOLD).astype(int), return_index=True)
    groups = np.split(bands, firsts[1:])
    nearness = np.exp(-np.abs(pitch[firsts, None] - pitch[firsts]) / reach).astype(np.float32)
    voiced = bands[spacing_hz * bands < VOICED_HZ]
    order = np.tile(np.arange(shares.shape[1]), (len(shares), 1))
    for sharpness, by_harmonics in ((12, False), (5, False), (2, False), (1.5, True), (1.5, True)):
        centres = np.array([shares[group[:, None], order[group]].mean(0) for group in groups])
        if not by_harmonics:
            centres = np.take_along_axis(centres, _mend_blocks(centres, nearness)[..., None], 1)
        blend = nearness**sharpness
        centres = np.tensordot(blend / blend.sum(1, keepdims=True), centres, 1)
        match = np.concatenate([centre @ shares[group].mT for centre, group in zip(centres, groups, strict=True)])
        if by_harmonics:  # where both voices are always on, only the pitch tells whose a low band is
            low = bands[: 4 * len(voiced)]
            ordered = HARMONIC_WEIGHT * moving_mean(shares[low[:, None], order[low]], 3, 0)
            expected = sum(ordered.take(np.round(voiced * ratio).astype(int), 0, mode="clip") for ratio in HARMONICS)
            match[voiced] += expected @ shares[voiced].mT
        order = best_orders(match)
    return order


def best_orders(match: Real) -> Integers:
    """For each (source, output) table of a stack, the output for each source that no exchange of two improves."""
    stack, sources = np.arange(len(match)), match.shape[1]
    order = np.tile(np.arange(sources), (len(match), 1))
    for _ in range(sources - 1):
        for first, second in combinations(range(sources), 2):
            kept, given = order[:, first].copy(), order[:, second].copy()
            now = match[stack, first, kept] + match[stack, second, given]
            better = match[stack, first, given] + match[stack, second, kept] > now
            order[better, first], order[better, second] = given[better], kept[better]
    return order


def _shares(powers: Real) -> Real:
    """Each output's share of each frame, centred and scaled so that products are correlations."""
    shares: Real = powers / (powers.sum(1, keepdims=True) + 1e-30)
    shares -= shares.mean(2, keepdims=True)
    shares /= np.sqrt(np.vecdot(shares, shares))[..., None] + 1e-6
    return shares


def _mend_blocks(centres: Real, nearness: Real) -> Integers:
    """Reorders, again and again, the run of groups that gains most in agreement with all the groups outside it."""
    groups, sources, _ = centres.shape
    flat = centres.reshape(groups * sources, -1)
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
