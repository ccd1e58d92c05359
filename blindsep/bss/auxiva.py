"""AuxIVA: independent vector analysis by iterative projection (Ono 2011).

A source's bins share one variance, which keeps them in one order. With the source model's contrast G:

    L = 2 · mean over bins of log |det W| - Σ_k mean over cells of G(λ_k)
    V_k = mean over frames of G'(λ_k) x xᴴ,    wₖ ← (W V_k)⁻¹ eₖ,    wₖ ← wₖ / √(wₖᴴ V_k wₖ)
"""

import numpy as np

from blindsep.bss.demixing import Demixing
from blindsep.bss.iterative_projection import iterative_projection
from blindsep.bss.outer import Outer
from blindsep.bss.source_model import SourceModel
from blindsep.bss.whitening import BIN_RANGE, select_channels, whiten_bins
from blindsep.dsp.arrays import TINY, Complex, Real
from blindsep.dsp.convergence import has_converged
from blindsep.dsp.stacks import invert
from blindsep.models.base import check_array

LAPLACE = SourceModel(bins=None, shape=1)
FLOOR = 1e-5  # of a variance, and the loading of a covariance: a hundred times the rounding of float32 at unit power


def auxiva(
    spectra: Complex,
    sources: int | None = None,
    *,
    source_model: SourceModel = LAPLACE,
    iterations: int = 20,
    initial: Complex | None = None,
) -> Demixing:
    """Separates a convolutive mixture with one matrix in each bin.

    Args:
        spectra: (bin, channel, frame).
        sources: how many principal components of each bin are kept. By default, all.
        source_model: by default the spherical Laplace model. `SourceModel(bins=None)` is the time-varying Gaussian.
        iterations: sweeps over the rows of W.
        initial: (bin, source, channel) matrices to start from. By default each output starts as one channel.

    Returns:
        The matrices, not yet scaled by `projection_back`, and L after each sweep.
    """
    bins = WhitenedBins(spectra, sources if initial is None else initial.shape[1])
    if initial is not None:
        bins.rows = initial @ bins.colouring
    outer, objective = bins.outer(), []
    for _ in range(iterations):
        bins.sweep(outer, source_model)
        objective.append(bins.log_likelihood(bins.powers(outer), source_model))
    return Demixing(bins.demixing(), bins.mixing(), tuple(objective), has_converged(objective))


class WhitenedBins:
    """AuxIVA's state for some bins: their whitening, and the square matrices `rows` that follow it."""

    def __init__(self, spectra: Complex, sources: int | None) -> None:
        check_array("spectra", spectra, 3, "c")
        sources = spectra.shape[1] if sources is None else sources
        if not 0 < sources <= spectra.shape[1]:
            raise ValueError(f"a matrix finds from 1 to {spectra.shape[1]} sources in these channels")
        self.spectra = spectra
        self.whitening, self.colouring = whiten_bins(spectra, sources)
        # One microphone for each output is nearly right when everyone has their own.
        first = self.colouring[:, select_channels(self.colouring)]
        self.rows = first / (np.linalg.norm(first, axis=2, keepdims=True) + TINY) + 1e-3 * np.eye(sources)

    def outer(self) -> Outer:
        """The whitened frames' outer products. They are large, so the caller decides how long to keep them."""
        return Outer.of(self.whitening.astype(self.spectra.dtype) @ self.spectra)

    def powers(self, outer: Outer) -> Real:
        """|y|², as (bin, source, frame)."""
        return np.abs(outer.powers(self.rows))

    def sweep(self, outer: Outer, source_model: SourceModel) -> None:
        weights = source_model.weights(source_model.variance(self.powers(outer), FLOOR))
        covariances = outer.covariances(weights, FLOOR)
        covariances += BIN_RANGE * np.eye(outer.channels)  # for bins of digital silence
        self.rows = iterative_projection(self.rows, covariances)

    def log_likelihood(self, powers: Real, source_model: SourceModel) -> float:
        contrast = source_model.contrast(source_model.variance(powers, FLOOR)).mean((0, 2), dtype=float).sum()
        return float(2 * np.linalg.slogdet(self.rows)[1].mean() - contrast)

    def demixing(self) -> Complex:
        demixing: Complex = self.rows @ self.whitening
        return demixing

    def mixing(self) -> Complex:
        return self.colouring @ invert(self.rows.transpose(1, 2, 0)).transpose(2, 0, 1)
