"""ICA of non-stationary Gaussian sources (Pham and Cardoso 2001), solved by iterative projection (Ono 2011).

Each source has a variance λ of its own in each small tile of time and frequency, so the score function is y / λ where
infomax has a fixed sigmoid. The tiles in which a source is nearly silent pin its row down to the samples' precision.

    L = log |det W| - ½ Σ_k mean over tiles of log λ_k,    λ_k = wₖᵀ R wₖ for the tile's covariance R
"""

from dataclasses import dataclass

import numpy as np

from blindsep.bss import leakage
from blindsep.bss.demixing import Demixing
from blindsep.bss.infomax import infomax
from blindsep.bss.iterative_projection import iterative_projection
from blindsep.bss.nonlinearities import Exponential, Extended
from blindsep.bss.outer import Outer
from blindsep.bss.source_model import SourceModel
from blindsep.bss.whitening import RANK_FLOOR, principal_axes, rank_of, whitening_onto
from blindsep.dsp.arrays import TINY, Mask, Real, kurtosis, unit_scale
from blindsep.dsp.convergence import has_converged
from blindsep.dsp.stft import Stft
from blindsep.models.base import check_array

# A tile is short and narrow enough to fall between syllables and harmonics, and its 16 numbers estimate a variance.
STFT, TILE_BINS = Stft(512, 256), 8
LEAST_SAMPLES = 2 * STFT.size  # three frames, since the background is chosen by the level two frames earlier
ITERATIONS = 60  # a bound: talkers settle in about ten
EACH_TILE = SourceModel()
STEADY = 0.32  # the variance of tile powers over their squared mean, which is 0.22 for white noise
NOISE_CEILING = 0.02  # a steady Gaussian axis weaker than this, against the mean channel, is sensor noise
ROUNDING_CEILING = 1e-4  # one weaker than this need not be Gaussian, since rounding is uniform
QUIET_SHARE = 0.2  # of the tiles: the quietest, which show the background
NOISE_MARGIN = 200  # variances are kept 23 dB above sensor noise, so that no row gains by cancelling it
HIGHEST_FLOOR = 2.0  # outputs have unit power, so a higher floor would weigh all tiles alike
CHANCE_CORRELATIONS = 10  # in standard errors; generous, since neighbouring coefficients are not independent
FLAT_KURTOSIS = 2.8  # clearly under a Gaussian's 3
INFOMAX_SAMPLES, INFOMAX_STEPS = 2**17, 2000  # about four passes, at 256 samples to a step


@dataclass(frozen=True, eq=False)
class GaussianDemixing(Demixing):
    leakage: Real
    """The estimated share of each output's power that is not its own source."""
    shared: Real
    """The part of that which a further source surely adds. 0 where there is no sign of one."""
    likeness: float
    """How alike the outputs' spectrograms are, from 0 to 1. It is high if they are sides of the same sounds."""
    gaussian_sources: int
    """How many outputs cannot be told from each other because they are steady white Gaussian noise: 0, or 2 or more."""


def gaussian_ica(
    samples: Real,
    sources: int | None = None,
    *,
    source_model: SourceModel = EACH_TILE,
    iterations: int = ITERATIONS,
    most_tiles: int = 8000,
    band: float = 1.0,
    seed: int = 0,
) -> GaussianDemixing:
    """Separates an instantaneous mixture of time series. Steady white sources are finished by extended infomax.

    Args:
        samples: (channel, sample), with at least 1024 samples. The matrices are for these less their mean.
        sources: how many principal components are kept. By default, all that are not rounding or sensor noise.
        source_model: how the tiles' powers give λ. Its bins are bands of tiles.
        iterations: the most sweeps in each of two passes, of which the first allows for sensor noise.
        most_tiles: bounds the cost of a sweep. Their frames are spread evenly over the samples.
        band: the part of the spectrum to learn from, counted from the bottom.
        seed: for infomax, if that runs.

    Returns:
        The matrices, L before each sweep, and estimates of how well it went.
    """
    check_array("samples", samples, 2, "fi")
    if samples.shape[1] < LEAST_SAMPLES:
        raise ValueError(f"samples must be (channel, sample), with at least {LEAST_SAMPLES} samples")
    samples = samples - samples.mean(1, keepdims=True)
    samples = np.multiply(samples, scale := unit_scale(samples), dtype=np.float32)
    bands = max(1, int(band * (STFT.bins - 1)) // TILE_BINS)
    tiles = _tiles(samples, bands, most_tiles)
    flat = tiles.swapaxes(0, 1).reshape(len(samples), -1)
    strengths, axes = principal_axes(flat @ flat.T / flat.shape[1])
    count = rank_of(strengths, sources) if sources else _count_sources(samples, flat, strengths, axes)
    whitening, colouring = whitening_onto(strengths, axes, count)
    outer = Outer.of_tiles(whitening @ tiles)

    def sweep(rows: Real, noise: Real, tolerance: float) -> tuple[Real, list[float]]:
        """Until no row moves by `tolerance`. Rows keep unit power."""
        objective = []
        for _ in range(iterations):
            floors = np.clip(NOISE_MARGIN * ((rows @ noise) * rows).sum(1), RANK_FLOOR, HIGHEST_FLOOR)
            powers = outer.powers(rows).reshape(count, -1, bands).transpose(2, 0, 1)
            variance = np.broadcast_to(source_model.variance(powers, 0), powers.shape)
            variance = variance.transpose(1, 2, 0).reshape(count, -1)
            contrast = source_model.contrast(variance[:, ::4] + RANK_FLOOR).mean(1).sum()
            objective.append(float(np.linalg.slogdet(rows)[1] - contrast / 2))
            before = rows
            rows = iterative_projection(rows, outer.covariances(source_model.weights(variance + floors[:, None])))
            rows /= np.linalg.norm(rows, axis=1, keepdims=True)
            if np.abs(np.abs(rows @ np.linalg.inv(before)) - np.eye(count)).max() < tolerance:
                break
        return rows, objective

    # Sensor noise would pull the rows toward cancelling it, so the quiet tiles count only once it is ruled out.
    background, coefficients = _background(outer, strengths[:count], bands)
    rows, rough = sweep(np.eye(count), background, 1e-3)
    noisy = _is_correlated(rows @ background @ rows.T, coefficients)
    noise = background if noisy else np.zeros_like(background)
    rows, objective = sweep(rows, noise, 1e-4 if noisy else 2e-6)
    converged = len(objective) < iterations or has_converged(objective, 1e-4)

    steady, gaussian = _is_steady(outer.powers(rows)), 0
    if steady.sum() > 1:
        finished, gaussian = _separate_steady(rows[steady] @ whitening @ samples[:, :INFOMAX_SAMPLES], seed)
        rows[steady] = finished @ rows[steady]
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)

    powers = outer.powers(rows)
    leaks = leakage.by_chance(powers, 2 * TILE_BINS) + ((rows @ noise) * rows).sum(1)
    leaks += (shared := leakage.in_common((rows @ whitening @ tiles).view(complex)))
    return GaussianDemixing(
        rows @ whitening * scale,
        colouring @ np.linalg.inv(rows) / scale,
        (*rough, *objective),
        converged,
        leaks,
        shared,
        leakage.likeness(powers, bands),
        gaussian if gaussian > 1 else 0,
    )


def _tiles(samples: Real, bands: int, most: int) -> Real:
    """(tile, channel, 16 real coefficients), from frames spread evenly over those that are not digital silence."""
    frames = STFT.frames(samples)
    sounding = np.flatnonzero(np.ptp(frames[..., ::61], axis=2).any(0))
    sounding = sounding if len(sounding) else np.arange(frames.shape[1])
    chosen = sounding[np.linspace(0, len(sounding) - 1, min(len(sounding), max(1, most // bands))).astype(int)]
    spectra = STFT.transform(frames[:, chosen].reshape(-1, STFT.size), 1 + bands * TILE_BINS)[1:, :, 0]
    return spectra.T.astype(complex, order="C").view(float).reshape(len(samples), -1, 2 * TILE_BINS).swapaxes(0, 1)


def _count_sources(samples: Real, coefficients: Real, strengths: Real, axes: Real) -> int:
    """The rank, less the weakest axes for as long as they look like sensor noise or rounding."""
    count = rank_of(strengths)
    while count > 1 and strengths[count - 1] < NOISE_CEILING * strengths.mean():
        axis = axes[None, :, count - 1]
        steady = _is_steady(((axis @ coefficients) ** 2).reshape(1, -1, 2 * TILE_BINS).mean(2))
        flatter = kurtosis(axis @ samples) < 3 - 25 / samples.shape[1] ** 0.5  # by five standard errors
        rounding = strengths[count - 1] < ROUNDING_CEILING * strengths.mean()
        if not steady or (flatter and not rounding):
            break
        count -= 1
    return count


def _is_steady(powers: Real) -> Mask:
    """Whether each row of tile powers varies little more than that of white noise."""
    steady: Mask = powers.var(1) < STEADY * powers.mean(1) ** 2
    return steady


def _background(outer: Outer, strengths: Real, bands: int) -> tuple[Real, int]:
    """The covariance of the quietest tiles, and how many coefficients it rests on.

    A tile is chosen by the level two frames earlier: choosing by its own would make its channels look correlated.
    """
    levels = strengths @ outer.packed[: outer.channels]
    limit = np.sort(levels)[int(QUIET_SHARE * len(levels))] + TINY
    quiet = np.roll(levels, 2 * bands) <= limit
    weights = quiet / levels.clip(3 * limit)  # an onset after a quiet tile counts for little
    return outer.covariances(weights[None] / weights.mean())[0], int(quiet.sum()) * 2 * TILE_BINS


def _is_correlated(background: Real, coefficients: int) -> bool:
    """The sources' own backgrounds come apart with them. Noise that was added after the mixing stays correlated."""
    scale = np.sqrt(np.diag(background)) + TINY
    return bool(np.abs(np.triu(background / scale / scale[:, None], 1)).max() > CHANCE_CORRELATIONS / coefficients**0.5)


def _separate_steady(outputs: Real, seed: int) -> tuple[Real, int]:
    """Steady white sources differ only in their distributions. Returns their demixing, and how many look Gaussian."""
    demixing = infomax(outputs, nonlinearity=Extended(), steps=INFOMAX_STEPS, seed=seed).demixing
    kurtoses = kurtosis(demixing @ outputs)
    if (kurtoses < FLAT_KURTOSIS).all():  # a density with steeper sides pins flat sources down better
        for steep in (Exponential(4), Exponential(8)):
            demixing = infomax(outputs, nonlinearity=steep, steps=INFOMAX_STEPS, initial=demixing, seed=seed).demixing
    return demixing, int((np.abs(kurtoses - 3) < 3 - FLAT_KURTOSIS).sum())
