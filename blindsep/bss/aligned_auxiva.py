"""AuxIVA (Ono 2011) with a local source model, in turn with permutation alignment (Sawada et al. 2011).

A variance that follows the harmonics separates each bin better than one that all bins share, but holds their order
less firmly. So the spherical model gives the start, and after each round of local sweeps the bins are aligned.
"""

from dataclasses import dataclass

import numpy as np

from blindsep.bss.auxiva import WhitenedBins
from blindsep.bss.demixing import Demixing
from blindsep.bss.permutation_alignment import align_permutations
from blindsep.bss.source_model import SourceModel
from blindsep.dsp.arrays import TINY, Complex, Real, power
from blindsep.dsp.convergence import has_converged
from blindsep.dsp.parallel import slices, spread

SPHERICAL = SourceModel(bins=None, shape=0.4)  # between the Laplace model and the more peaked time-varying Gaussian
LOCAL = SourceModel(bins=9, broadband=0.2)  # 9 bins of a half-second window are 18 Hz, within one harmonic


@dataclass(frozen=True, eq=False)
class AlignedDemixing(Demixing):
    powers: Real
    """(bin, source, frame): each source's power, summed over the microphones"""

    @property
    def levels(self) -> Real:
        """(source, channel): each source's mean power at each microphone, summed over the bins."""
        gains = power(self.mixing)
        levels: Real = np.einsum("fms,fs->sm", gains, self.powers.mean(2) / (gains.sum(1) + TINY))
        return levels


def aligned_auxiva(
    spectra: Complex,
    sources: int,
    spacing_hz: float,
    *,
    first_model: SourceModel = SPHERICAL,
    first_iterations: int = 5,
    source_model: SourceModel = LOCAL,
    iterations: int = 4,
    rounds: int = 3,
    block_bins: int = 1025,
) -> AlignedDemixing:
    """Separates a convolutive mixture with one matrix in each bin, and puts all bins in one order.

    Args:
        spectra: (bin, channel, frame).
        sources: how many principal components of each bin are kept.
        spacing_hz: between two bins.
        first_model: the source model that gives the start.
        first_iterations: sweeps with it.
        source_model: the source model of the rounds.
        iterations: sweeps in each round.
        rounds: how many times the sweeps run and the bins are aligned. Convergence shows only from two on.
        block_bins: a source model pools at most this many bins. Blocks run side by side, and bound the memory.

    Returns:
        The matrices, not yet scaled by `projection_back`, AuxIVA's L after each round, and the sources' powers.
    """
    parts = slices(len(spectra), block_bins)
    blocks = spread(lambda part: WhitenedBins(spectra[part], sources), parts)
    models, objective = [first_model] * first_iterations + [source_model] * iterations, []

    def improve(block: WhitenedBins) -> tuple[Real, float]:
        outer = block.outer()
        for model in models:
            block.sweep(outer, model)
        powers = block.powers(outer)
        likelihood = block.log_likelihood(powers, source_model)
        return powers * power(block.mixing()).sum(1, dtype=np.float32)[..., None], likelihood

    for _ in range(rounds):
        heard, likelihoods = zip(*spread(improve, blocks), strict=True)
        objective.append(float(np.mean(likelihoods)))
        powers, models = np.concatenate(heard), models[len(models) - iterations :]
        del heard
        order = align_permutations(powers, spacing_hz)
        for block, part in zip(blocks, parts, strict=True):
            block.rows = np.take_along_axis(block.rows, order[part, :, None], 1)
    return AlignedDemixing(
        np.concatenate([block.demixing() for block in blocks]),
        np.concatenate([block.mixing() for block in blocks]),
        tuple(objective),
        has_converged(objective),
        powers[np.arange(len(powers))[:, None], order],
    )
