"""The first estimate: a plain matrix in each bin of an STFT, by independent vector analysis (Ono 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindsep.bss.iterative_projection import project_rows
from blindsep.bss.outer import Outer
from blindsep.bss.permutation_alignment import order_bands
from blindsep.dsp.arrays import Complex, Integers, Real, power
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stacks import invert

BLOCK_BINS = 1025
NEIGHBOURS = 9
WIDE_SWEEPS, LOCAL_SWEEPS, ROUNDS = 5, 4, 3
WIDE_SHARE = 0.2
LOADING = 1e-5


@dataclass(frozen=True)
class Narrowband:
    unmixing: Complex
    """(bin, source, channel)"""
    mixing: Complex
    """(bin, channel, source)"""
    powers: Real
    """(bin, source, frame), summed over the microphones"""


def unmix_bins(spectra: Complex, sources: int, spacing_hz: float, rounds: int = ROUNDS) -> Narrowband:
    """Separates the `sources` strongest directions of each bin, and puts all bins in one order."""
    parts = slices(len(spectra), BLOCK_BINS)
    blocks = spread(lambda part: _Block(spectra[part], sources), parts)
    for _ in range(rounds):
        powers = np.concatenate(spread(_Block.sharpen, blocks))
        order = order_bands(powers, spacing_hz)[..., None]
        for block, part in zip(blocks, parts, strict=True):
            block.unmixing = np.take_along_axis(block.unmixing, order[part], 1)
    return Narrowband(
        np.concatenate([block.unmixing @ block.whitening for block in blocks]),
        np.concatenate([block.mixing() for block in blocks]),
        powers[np.arange(len(powers))[:, None], order[..., 0]],
    )


def principal_axes(spectra: Complex, count: int) -> tuple[Complex, Complex]:
    """Whitening (bin, count, channel) onto each bin's strongest directions, and the way back."""
    covariance = (spectra @ spectra.conj().swapaxes(1, 2)).astype(complex) / spectra.shape[2]
    strengths, directions = (part[..., : -count - 1 : -1] for part in np.linalg.eigh(covariance))
    scales = np.sqrt(strengths.clip(0) + 1e-6 * strengths[:, :1] + 1e-14)[:, None]
    return (directions / scales).conj().swapaxes(1, 2), directions * scales


def distinct_channels(colouring: Complex, needed: Sequence[int] = ()) -> Integers:
    """One channel for each principal axis: after those needed, each hears the most that those before it do not."""
    rest, chosen = colouring / np.linalg.norm(colouring, axis=(1, 2), keepdims=True), list(needed)
    for turn in range(colouring.shape[2]):
        unheard = power(rest).sum(2) + 1e-20
        if turn == len(chosen):
            merits = np.log(unheard).mean(0)
            merits[chosen] = -np.inf
            chosen.append(int(merits.argmax()))
        axis = rest[:, chosen[turn], None]
        rest = rest - axis * np.vecdot(axis, rest)[..., None] / unheard[:, chosen[turn], None, None]
    return np.sort(chosen)


class _Block:
    """Neighbouring bins, which share their sources' rise and fall."""

    def __init__(self, spectra: Complex, sources: int) -> None:
        self.spectra, self.wide_sweeps = spectra, WIDE_SWEEPS
        self.whitening, self.colouring = principal_axes(spectra, sources)
        # Each output starts as one microphone, which is nearly right when everyone has their own.
        first = self.colouring[:, distinct_channels(self.colouring)]
        self.unmixing = first / (np.linalg.norm(first, axis=2, keepdims=True) + 1e-20) + 1e-3 * np.eye(sources)

    def sharpen(self) -> Real:
        """Sweeps with one variance for all bins at first, then with one that follows the harmonics.

        Returns the powers at the microphones.
        """
        outer = Outer.of(self.whitening.astype(np.complex64) @ self.spectra)  # too large to keep for all blocks
        for sweep in range(-self.wide_sweeps, LOCAL_SWEEPS):
            powers = np.abs(outer.powers(self.unmixing))
            if sweep < 0:
                weights = (powers.mean(0) + 1e-5) ** -0.8
            else:
                variance = moving_mean(powers, NEIGHBOURS, 0)
                variance += WIDE_SHARE * powers.mean(0) + 1e-5
                weights = (1 + WIDE_SHARE) / variance
            covariances = outer.covariances(weights, LOADING)
            covariances += 1e-6 * np.eye(outer.channels)  # for bins of digital silence
            self.unmixing = project_rows(self.unmixing, covariances)
        self.wide_sweeps = 0
        heard: Real = np.abs(outer.powers(self.unmixing)) * power(self.mixing()).sum(1, dtype=np.float32)[..., None]
        return heard

    def mixing(self) -> Complex:
        return self.colouring @ invert(self.unmixing.transpose(1, 2, 0)).transpose(2, 0, 1)
