"""The complex angular central Gaussian mixture model, or cACGMM (Ito et al. 2016), fitted by expectation-maximisation.

It clusters the cells of a spectrogram by their direction z = x / |x|, so there may be more sources than channels. With
M channels, a spatial covariance B_k of determinant 1 and a mixture weight α_k for each source:

    E step    γ_k ∝ α_k (zᴴ B_k⁻¹ z)^-M
    M step    B_k ∝ Σ over frames of γ_k z zᴴ / (zᴴ B_k⁻¹ z)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from blindsep.bss.outer import Outer
from blindsep.bss.permutation_alignment import align_permutations
from blindsep.bss.whitening import whiten_bins
from blindsep.dsp.arrays import TINY, Complex, Real, power, unit_scale
from blindsep.dsp.convergence import has_converged
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.smoothing import moving_mean
from blindsep.models.base import check_array
from blindsep.models.wiener import LEAST_PRIOR, by_direction, whiteners_of

MixtureWeights = Callable[[Real], Real]
"""From the (bin, source, frame) masks γ to the weights α, which broadcast against them and need not sum to 1."""

BLOCK_BINS = 513  # blocks run side by side, and bound the memory
LOADING = 1e-3  # keeps each B at full rank, or a cluster could shrink onto a few cells
EMPTY_CELL = 1e-12  # a power near unit level below which a cell has no direction to speak of


@dataclass(frozen=True, eq=False)
class SpatialMixture:
    covariances: Complex
    """B, as (bin, source, channel, channel), each at any scale"""
    masks: Real
    """γ, as (bin, source, frame): the posterior of each source in each cell"""
    objective: tuple[float, ...]
    """The mean log-likelihood of a cell as the fit went on, up to a constant."""
    converged: bool


def constant_weights(masks: Real) -> Real:
    """The paper's weights: one for each source and bin."""
    means: Real = masks.mean(2, keepdims=True)
    return means


def cacgmm(
    spectra: Complex,
    sources: int,
    *,
    iterations: int = 20,
    initial: Real | None = None,
    weights: MixtureWeights = constant_weights,
    seed: int = 0,
) -> SpatialMixture:
    """Clusters each bin alone. Unless `initial` or `weights` guide them, the bins then need `align_permutations`.

    Args:
        spectra: (bin, channel, frame).
        sources: the number of clusters.
        iterations: of an M step and an E step.
        initial: masks to start from, as (bin or 1, source, frame). By default random, and the same in all bins.
        weights: gives α from the masks. To guide the model by who speaks when, return zero for a silent source.
        seed: of the random start.
    """
    check_array("spectra", spectra, 3, "c")
    masks = _random_masks(spectra, sources, seed) if initial is None else initial
    model, objective = _Clusters(spectra * unit_scale(spectra), masks), []
    for _ in range(iterations):
        model.update(weights)
        objective.append(float(model.log_likelihoods().mean()))
    return SpatialMixture(model.covariances, model.masks, tuple(objective), has_converged(objective))


def aligned_cacgmm(
    spectra: Complex,
    sources: int,
    spacing_hz: float,
    *,
    first_iterations: int = 10,
    iterations: int = 6,
    rounds: int = 4,
    neighbours: int = 27,
    reach: float = 0.6,
    seed: int = 0,
) -> SpatialMixture:
    """The cACGMM on whitened bins, in turn with permutation alignment. The objective has an entry for each round.

    Args:
        spectra: (bin, channel, frame).
        sources: the number of clusters.
        spacing_hz: between two bins.
        first_iterations: with equal weights, before the first alignment.
        iterations: after each alignment, where a cell's weights are the mean masks of the bins around it.
        rounds: the number of alignments.
        neighbours: how many bins that mean covers.
        reach: for `align_permutations`. Masks are rougher than demixed outputs, so more bands must have a say.
        seed: of the random start.
    """
    check_array("spectra", spectra, 3, "c")
    whitening, colouring = whiten_bins(spectra, spectra.shape[1])
    white = whitening.astype(np.complex64) @ spectra

    def by_neighbours(masks: Real) -> Real:
        return moving_mean(masks, neighbours, 0) + LEAST_PRIOR

    def improve(masks: Real, weights: MixtureWeights, steps: int, part: slice) -> tuple[Complex, Real, Real]:
        model = _Clusters(white[part], masks[part])
        for _ in range(steps):
            model.update(weights)
        return model.covariances, model.masks, model.log_likelihoods()

    masks, objective = _random_masks(spectra, sources, seed), []
    for turn in range(rounds + 1):
        if turn:
            masks = np.take_along_axis(masks, align_permutations(masks, spacing_hz, reach=reach)[..., None], 1)
        work = partial(
            improve, masks, by_neighbours if turn else np.ones_like, iterations if turn else first_iterations
        )
        blocks = spread(work, slices(len(spectra), BLOCK_BINS))
        covariances, masks, likelihoods = map(np.concatenate, zip(*blocks, strict=True))
        del blocks
        objective.append(float(likelihoods.mean()))
    covariances = colouring[:, None] @ covariances @ colouring[:, None].conj().mT
    return SpatialMixture(covariances, masks, tuple(objective), has_converged(objective))


def panned_cacgmm(
    spectra: Complex, sources: int, *, iterations: int = 30, starts: int = 8, cells: int = 12_000, seed: int = 0
) -> SpatialMixture:
    """The cACGMM with one B for all bins, as in a mix with no delays. A bass is then not looked for in the treble.

    Args:
        spectra: (bin, channel, frame).
        sources: the number of clusters.
        iterations: of an M step and an E step.
        starts: how many are tried. The likeliest result is kept, and the objective is its last two values.
        cells: how many are drawn to learn from, the louder the likelier.
        seed: of the draws.
    """
    check_array("spectra", spectra, 3, "c")
    bins, channels, _ = spectra.shape
    rng, every = np.random.default_rng(seed), spectra.swapaxes(0, 1).reshape(channels, -1)
    chances = power(every).sum(0, dtype=float) ** 0.5 + TINY
    drawn = every[:, rng.choice(len(chances), cells, p=chances / chances.sum())]
    drawn /= np.linalg.norm(drawn, axis=0) + TINY
    initial = np.array([_scattered_masks(drawn, sources, rng) for _ in range(starts)])
    model, likelihoods = _Clusters(np.broadcast_to(drawn, (starts, *drawn.shape)), initial), []
    for remaining in reversed(range(iterations)):  # the starts take the place of bins
        model.update(constant_weights)
        if remaining < 2:
            likelihoods.append(model.log_likelihoods())
    best = likelihoods[-1].argmax()
    covariances = np.tile(model.covariances[best], (bins, 1, 1, 1))
    _, masks = by_direction(whiteners_of(covariances), spectra)
    objective = tuple(float(by_start[best]) for by_start in likelihoods)
    return SpatialMixture(covariances, masks / masks.sum(1, keepdims=True), objective, has_converged(objective))


class _Clusters:
    """The state of expectation-maximisation in each bin of spectra near unit level."""

    def __init__(self, spectra: Complex, masks: Real) -> None:
        self.spectra, self.outer = spectra, Outer.of(spectra)
        self.masks = np.broadcast_to(masks, (len(spectra), *masks.shape[1:]))
        self.lengths = self.distances = power(spectra).sum(1, keepdims=True) + EMPTY_CELL  # |x|², and xᴴ B⁻¹ x

    def update(self, weights: MixtureWeights) -> None:
        self.covariances = self.outer.covariances(self.masks / (self.distances + EMPTY_CELL), LOADING)
        self.covariances += EMPTY_CELL * np.eye(self.outer.channels)
        self.distances, likelihoods = by_direction(whiteners_of(self.covariances), self.spectra)
        self.weights = weights(self.masks)
        masks = likelihoods * self.weights
        self.totals = masks.sum(1, keepdims=True) + TINY
        masks /= self.totals
        self.masks = masks

    def log_likelihoods(self) -> Real:
        """The mean in each bin, at the last update."""
        of_nearest = -self.outer.channels * np.log(self.distances.min(1, keepdims=True) / self.lengths)
        means: Real = (np.log(self.totals / self.weights.sum(1, keepdims=True)) + of_nearest).mean((1, 2))
        return means


def _random_masks(spectra: Complex, sources: int, seed: int) -> Real:
    """The same in all bins. The power makes one source stand out in most frames."""
    masks = np.random.default_rng(seed).random((1, sources, spectra.shape[2]), np.float32) ** 4
    return np.broadcast_to(masks / masks.sum(1), (len(spectra), *masks.shape[1:]))


def _scattered_masks(cells: Complex, sources: int, rng: "np.random.Generator") -> Real:
    """Masks around cells that are drawn far from each other, as in k-means++."""
    distances, chances = [], np.ones(cells.shape[1])
    for _ in range(sources):
        centre = cells[:, rng.choice(len(chances), p=chances / chances.sum())]
        distances.append(np.abs(1 - power(centre.conj() @ cells)) + LOADING)
        chances = np.min(distances, axis=0).astype(float)
    nearness: Real = np.array(distances) ** -2
    nearness /= nearness.sum(0)
    return nearness
