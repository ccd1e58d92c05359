"""Unmixes a plain matrix by infomax with a nonlinearity that adapts.

Each source is Gaussian, with a variance of its own in each small tile of time and frequency (Pham and Cardoso 2001).
The tiles in which a source is nearly silent then pin its row down to the precision of the samples.
"""

from dataclasses import dataclass

import numpy as np

from blindsep.bss import leakage
from blindsep.bss.infomax import has_settled, maximise_entropy
from blindsep.bss.iterative_projection import project_rows
from blindsep.bss.nonlinearities import Exponential, Extended, Nonlinearity
from blindsep.bss.outer import Outer
from blindsep.dsp.arrays import Mask, Real
from blindsep.dsp.stft import Stft

STFT = Stft(512, 256)
TILE_BINS = 8
MOST_TILES = 8000
MOST_SWEEPS = 60
VARIANCE_FLOORS = 1e-9, 2.0
RANK_FLOOR = 1e-9
NOISE_CEILING = 0.02
"""A steady Gaussian direction weaker than this, against the mean channel, is sensor noise and no source."""
ROUNDING_CEILING = 1e-4
QUIET_SHARE = 0.2
NOISE_MARGIN = 200
CHANCE_CORRELATIONS = 10
FLAT_KURTOSIS = 2.8
ALIKE = 0.45
MOST_SAMPLES = 2**17


@dataclass(frozen=True, eq=False)
class Unmixing:
    rows: Real
    """(source, channel)"""
    columns: Real
    """(channel, source): how each microphone hears each output"""
    errors: Real
    """The estimated share of each output that is not its own source."""
    objective: list[float]
    converged: bool
    doubt: str = ""
    """Why the result may be poor, if it may."""


def unmix(samples: Real, sources: int | None = None, band: float = 1.0) -> Unmixing:
    """`samples` are centred and near unit level. `band` is the part of the spectrum that every channel holds."""
    tiles = _tiles(samples, band)
    white, colour, strengths = _sphere(samples, tiles, sources)
    outer = Outer.of_tiles(white @ tiles)
    background, coefficients = _background(outer, strengths, _tiles_per_frame(band))
    # Sensor noise would pull the rows toward cancelling it, so the quiet tiles count only once it is ruled out.
    rows, rough = _sweep(outer, np.eye(len(white)), background, 1e-3)
    noisy = _is_sensor_noise(rows @ background @ rows.T, coefficients)
    rows, objective = _sweep(outer, rows, background * noisy, 1e-4 if noisy else 2e-6)
    steady = _is_steady(outer.powers(rows))
    doubt = ""
    if steady.sum() > 1:
        rows[steady], gaussian = _unmix_steady(rows[steady] @ white, rows[steady], samples)
        doubt = "two or more sources are steady white Gaussian noise, which no method can tell apart" * (gaussian > 1)
    errors = leakage.by_chance(outer.powers(rows), 2 * TILE_BINS) + noisy * ((rows @ background) * rows).sum(1)
    errors += leakage.in_common((rows @ white @ tiles).view(complex))
    if leakage.likeness(outer.powers(rows), _tiles_per_frame(band)) > ALIKE:
        errors, doubt = errors.clip(0.5), "the outputs hold the same sounds, as the two sides of a finished song do"
    converged = len(objective) < MOST_SWEEPS or abs(objective[-1] - objective[-2]) < 1e-4
    return Unmixing(rows @ white, colour @ np.linalg.inv(rows), errors, rough + objective, converged, doubt)


def unmix_as_published(samples: Real, sources: int | None, band: float, nonlinearity: Nonlinearity) -> Unmixing:
    """Bell and Sejnowski's own rule, on sphered samples."""
    white, colour, _ = _sphere(samples, _tiles(samples, band), sources)
    sphered = white @ samples
    level = sphered.std()
    layer, entropies = maximise_entropy(sphered / level, nonlinearity)
    scaled = layer.weights / np.linalg.norm(layer.weights, axis=1, keepdims=True)
    expects_peaks = nonlinearity.score(np.array([[9.0]])).item() > 2 * nonlinearity.score(np.array([[4.5]])).item()
    flat = (
        expects_peaks and not isinstance(nonlinearity, Extended) and (_kurtosis(scaled @ sphered) < FLAT_KURTOSIS).any()
    )
    doubt = "a source is flatter than Gaussian, which this sigmoid cannot unmix; try --nonlinearity extended" * bool(
        flat
    )
    # The default method is far more exact, and so serves as the reference.
    exact = unmix(samples, len(white), band)
    shares = (scaled @ white @ exact.columns) ** 2
    errors = 1 - shares.max(1) / shares.sum(1) + exact.errors[shares.argmax(1)]
    columns, settled = colour @ np.linalg.inv(scaled), has_settled(entropies, len(white))
    return Unmixing(scaled @ white, columns, errors, entropies, settled, doubt)


def _tiles_per_frame(band: float) -> int:
    return max(1, int(band * (STFT.bins - 1)) // TILE_BINS)


def _tiles(samples: Real, band: float) -> Real:
    """(tile, channel, 16 real coefficients), from frames spread evenly over those that are not digital silence."""
    per_frame = _tiles_per_frame(band)
    frames = STFT.frames(samples)
    sounding = np.flatnonzero(np.ptp(frames[..., ::61], axis=2).any(0))
    sounding = sounding if len(sounding) else np.arange(frames.shape[1])
    chosen = sounding[np.linspace(0, len(sounding) - 1, min(len(sounding), MOST_TILES // per_frame)).astype(int)]
    spectra = STFT.transform(frames[:, chosen].reshape(-1, STFT.size), 1 + per_frame * TILE_BINS)[1:, :, 0]
    return spectra.T.astype(complex, order="C").view(float).reshape(len(samples), -1, 2 * TILE_BINS).swapaxes(0, 1)


def _sphere(samples: Real, tiles: Real, sources: int | None) -> tuple[Real, Real, Real]:
    """The matrix that whitens the sources' subspace, its inverse, and the power along each of its axes."""
    flat = tiles.swapaxes(0, 1).reshape(tiles.shape[1], -1)
    strengths, axes = np.linalg.eigh(flat @ flat.T / flat.shape[1])
    count = int((strengths > RANK_FLOOR * strengths[-1]).sum())
    if sources:
        count = min(count, sources)
    while not sources and count > 1 and strengths[-count] < NOISE_CEILING * strengths.mean():
        axis = axes[None, :, -count]
        flatter = _kurtosis(axis @ samples) < 3 - 25 / samples.shape[1] ** 0.5  # by five standard errors
        rounding = strengths[-count] < ROUNDING_CEILING * strengths.mean()
        if not _is_steady(((axis @ flat) ** 2).reshape(1, len(tiles), -1).mean(2)) or (flatter and not rounding):
            break
        count -= 1
    strengths, axes = strengths[-count:], axes[:, -count:]
    return (axes / np.sqrt(strengths)).T, axes * np.sqrt(strengths), strengths


def _is_steady(powers: Real) -> Mask:
    """Whether each row of tile powers varies no more than that of white noise, whose figure is 0.22."""
    steady: Mask = powers.var(1) < 0.32 * powers.mean(1) ** 2
    return steady


def _background(outer: Outer, strengths: Real, per_frame: int) -> tuple[Real, int]:
    """The covariance of the quietest tiles, and how many coefficients it rests on.

    A tile is chosen by the level two frames earlier: choosing by its own would make its channels look correlated.
    """
    levels = strengths @ outer.packed[: outer.channels]
    limit = np.sort(levels)[int(QUIET_SHARE * len(levels))] + 1e-30
    quiet = np.roll(levels, 2 * per_frame) <= limit
    weights = quiet / levels.clip(3 * limit)  # an onset after a quiet tile counts for little
    return outer.covariances(weights[None] / weights.mean())[0], int(quiet.sum()) * 2 * TILE_BINS


def _is_sensor_noise(background: Real, coefficients: int) -> bool:
    """The sources' own backgrounds come apart with them. Noise added after the mixing stays correlated."""
    scale = np.sqrt(np.diag(background)) + 1e-150
    return bool(np.abs(np.triu(background / scale / scale[:, None], 1)).max() > CHANCE_CORRELATIONS / coefficients**0.5)


def _sweep(outer: Outer, rows: Real, noise: Real, settled: float) -> tuple[Real, list[float]]:
    """Iterative projection on sphered tiles, with the variances' floor well above this noise. Rows keep unit power."""
    objective: list[float] = []
    for _ in range(MOST_SWEEPS):
        floors = np.clip(NOISE_MARGIN * ((rows @ noise) * rows).sum(1), *VARIANCE_FLOORS)
        powers = outer.powers(rows)
        objective.append(
            float(np.linalg.slogdet(rows)[1] - np.log(powers[:, ::4] + VARIANCE_FLOORS[0]).mean(1).sum() / 2)
        )
        before, rows = rows, project_rows(rows, outer.covariances(1 / (powers + floors[:, None])))
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        change = np.abs(np.abs(rows @ np.linalg.inv(before)) - np.eye(len(rows)))
        if change.max() < settled:
            break
    return rows, objective


def _unmix_steady(filters: Real, rows: Real, samples: Real) -> tuple[Real, int]:
    """Steady white sources differ only in their distributions. Returns their rows, and how many look Gaussian."""
    outputs = filters @ samples[:, :MOST_SAMPLES]
    strengths, axes = np.linalg.eigh(np.cov(outputs))
    unmixing = (axes / np.sqrt(strengths)).T
    unmixing = maximise_entropy(unmixing @ outputs, Extended(), 2000)[0].weights @ unmixing
    kurtosis = _kurtosis(unmixing @ outputs)
    for steepness in (4, 8) * bool((kurtosis < FLAT_KURTOSIS).all()):  # steeper sides pin flat sources down better
        unmixing /= (unmixing @ outputs).std(1, keepdims=True)
        unmixing = maximise_entropy(unmixing @ outputs, Exponential(steepness), 2000)[0].weights @ unmixing
    rows = unmixing @ rows
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), int((np.abs(kurtosis - 3) < 3 - FLAT_KURTOSIS).sum())


def _kurtosis(outputs: Real) -> Real:
    squares = outputs * outputs
    kurtosis: Real = (squares * squares).mean(1) / squares.mean(1) ** 2
    return kurtosis
