"""Estimates, without a reference, what share of each output of a demixing matrix is not its own source."""

import numpy as np

from blindsep.bss.whitening import RANK_FLOOR
from blindsep.dsp.arrays import TINY, Complex, Real, power

SIGNIFICANT = 5  # standard errors, which chance does not reach in any of a thousand pairs of outputs
LOUDEST_TILES = 1500  # bounds the cost, which grows with the square of the outputs


def by_chance(powers: Real, coefficients: int) -> Real:
    """The leak that a finite recording leaves: the Cramér-Rao bound, from (output, tile) powers whose mean is 1."""
    information = (1 / (powers + RANK_FLOOR)) @ powers.T * coefficients
    leaks: Real = (1 / information).sum(1) - 1 / np.diag(information)
    return leaks


def in_common(tiles: Complex) -> Real:
    """The part that a further source adds to the outputs. Tiles are (tile, output, bin).

    Such a source keeps two outputs in phase or opposed. By chance they are as often a quarter turn apart.
    """
    tiles = tiles[np.argsort(power(tiles).sum((1, 2)))[-LOUDEST_TILES:]].astype(np.complex64)
    sizes = np.linalg.norm(tiles, axis=2, keepdims=True) + np.float32(TINY**0.5)
    tiles /= sizes
    # Weights that grow slowly with the level keep a few loud tiles from deciding.
    votes = ((tiles @ tiles.conj().swapaxes(1, 2)) ** 2).real * sizes
    certain = votes.sum(0) > SIGNIFICANT * np.sqrt(np.einsum("toi,toi->oi", votes, votes))
    np.fill_diagonal(certain, False)
    weaker = np.minimum(sizes, sizes.swapaxes(1, 2))  # what two outputs share is no louder than this
    shares: Real = (certain * (votes / sizes * weaker**2).sum(0) / (sizes**2).sum(0)).max(1)
    return shares


def likeness(powers: Real, bands: int) -> float:
    """How alike the fine patterns of two outputs' (output, tile) powers are, from 0 to 1, for the median output.

    Stereo reverberation makes outputs that are uncorrelated, and yet the same sounds.
    """
    levels = np.log(powers + 1e-4).reshape(len(powers), -1, bands)
    levels -= levels.mean(1, keepdims=True)
    patterns = (levels - levels.mean(2, keepdims=True)).reshape(len(powers), -1)
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True) + TINY
    return float(np.sort((patterns @ patterns.T - np.eye(len(powers))).max(1))[len(powers) // 2])
