"""More sources than microphones: clusters the cells of a spectrogram by their direction (Ito et al. 2016)."""

from collections.abc import Callable

import numpy as np

from blindsep.bss.aligned_auxiva import principal_axes
from blindsep.bss.outer import Outer
from blindsep.bss.permutation_alignment import order_bands
from blindsep.dsp.arrays import Complex, Real, power
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.smoothing import moving_mean
from blindsep.models.wiener import LEAST_PRIOR, by_direction, whiteners_of

BLOCK_BINS = 513
FIRST_STEPS, STEPS, ROUNDS = 10, 6, 4
NEIGHBOURS = 27
REACH = 0.6  # clusters are rougher than unmixed outputs, so more bands must have a say in their order
LOADING = 1e-3
PANNED_CELLS, PANNED_STARTS, PANNED_STEPS = 12_000, 8, 30


def cluster_bins(spectra: Complex, sources: int, spacing_hz: float) -> tuple[Complex, Real, list[float]]:
    """Covariances (bin, source, channel, channel), shares (bin, source, frame), and each round's log-likelihood."""
    whitening, colouring = principal_axes(spectra, spectra.shape[1])
    white = whitening.astype(np.complex64) @ spectra
    parts = slices(len(spectra), BLOCK_BINS)
    start = np.random.default_rng(0).random((1, sources, spectra.shape[2]), np.float32) ** 4
    shares, objective = np.broadcast_to(start / start.sum(1), (len(spectra), *start.shape[1:])), []
    for turn in range(ROUNDS + 1):
        if turn:
            shares = np.take_along_axis(shares, order_bands(shares, spacing_hz, REACH)[..., None], 1)

        def improve(part: slice, shares: Real = shares, turn: int = turn) -> tuple[Complex, Real, Real]:
            prior = _neighbours if turn else np.ones_like
            return _cluster(white[part], shares[part], prior, STEPS if turn else FIRST_STEPS)

        covariances, shares, likelihoods = map(np.concatenate, zip(*spread(improve, parts), strict=True))
        objective.append(float(likelihoods.mean()))
    return colouring[:, None] @ covariances @ colouring[:, None].conj().swapaxes(2, 3), shares, objective


def cluster_panned(spectra: Complex, sources: int) -> tuple[Complex, Real, list[float]]:
    """The same where a source has one direction in all bins, so that a bass is not looked for in the treble."""
    bins, channels, _ = spectra.shape
    rng, cells = np.random.default_rng(0), spectra.swapaxes(0, 1).reshape(channels, -1)
    chances = power(cells).sum(0, dtype=float) ** 0.5 + 1e-30
    cells = cells[:, rng.choice(len(chances), PANNED_CELLS, p=chances / chances.sum())]
    cells /= np.linalg.norm(cells, axis=0) + 1e-20
    starts = np.array([_scattered(cells, sources, rng) for _ in range(PANNED_STARTS)])
    stack = np.broadcast_to(cells, (PANNED_STARTS, *cells.shape))
    covariances, _, likelihoods = _cluster(stack, starts, _overall, PANNED_STEPS)
    best = np.tile(covariances[likelihoods.argmax()], (bins, 1, 1, 1))
    _, shares = by_direction(whiteners_of(best), spectra)
    return best, shares / shares.sum(1, keepdims=True), [float(likelihoods.max())]


def _scattered(cells: Complex, sources: int, rng: np.random.Generator) -> Real:
    """Shares around cells drawn far from each other, as in k-means++."""
    distances, chances = [], np.ones(cells.shape[1])
    for _ in range(sources):
        centre = cells[:, rng.choice(len(chances), p=chances / chances.sum())]
        distances.append(np.abs(1 - power(centre.conj() @ cells)) + 1e-3)
        chances = np.min(distances, axis=0).astype(float)
    nearness: Real = np.array(distances) ** -2
    nearness /= nearness.sum(0)
    return nearness


def _overall(shares: Real) -> Real:
    means: Real = shares.mean(2, keepdims=True)
    return means


def _neighbours(shares: Real) -> Real:
    return moving_mean(shares, NEIGHBOURS, 0) + LEAST_PRIOR


def _cluster(spectra: Complex, shares: Real, prior: Callable[[Real], Real], steps: int) -> tuple[Complex, Real, Real]:
    """Expectation and maximisation in each bin. Also returns each bin's mean log-likelihood."""
    outer, channels = Outer.of(spectra), spectra.shape[1]
    lengths = powers = power(spectra).sum(1, keepdims=True) + 1e-12
    for _ in range(steps):
        covariances = outer.covariances(shares / (powers + 1e-12), LOADING) + 1e-12 * np.eye(channels)
        powers, likelihoods = by_direction(whiteners_of(covariances), spectra)
        priors = prior(shares)
        shares = likelihoods * priors
        totals = shares.sum(1, keepdims=True) + 1e-30
        shares /= totals
    fits = np.log(totals / priors.sum(1, keepdims=True)) - channels * np.log(powers.min(1, keepdims=True) / lengths)
    return covariances, shares, fits.mean((1, 2))
