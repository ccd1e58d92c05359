"""Fits a plain matrix to a recording: each source at the level and polarity of its microphone, in their order."""

from itertools import compress

import numpy as np

from blindsep.bss.demixing import Demixing
from blindsep.bss.gaussian_ica import FLAT_KURTOSIS, LEAST_SAMPLES, GaussianDemixing, gaussian_ica
from blindsep.bss.infomax import infomax
from blindsep.bss.microphones import assign_microphones
from blindsep.bss.nonlinearities import Extended, Nonlinearity
from blindsep.bss.projection_back import projection_back
from blindsep.dsp.arrays import Real, decibels, kurtosis
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.signal import Signal
from blindsep.limits import MAX_ROOM_CHANNELS
from blindsep.models.matrix import Matrix
from blindsep.pipeline.separation.delays import shows_delays
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Doubt, InseparableError, Obstacle, Separation

EXCERPT_S, STRETCHES = 24, 12  # a matrix has few unknowns, so hearing every source counts for more than length
MOST_VALUES = 2**23  # bounds the memory
ALIKE = 0.45  # outputs whose spectrograms correlate more than this hold the same sounds
POOR_LEAKAGE = 0.1  # the sources then stand under 10 dB above the rest
FURTHER_SOURCE = 1e-4  # a third talker shows by more even from nearly the direction of another
SUREST_DB = 60.0  # past this the rounding of the input decides, which the estimate does not see
LEAST_LEAKAGE = 1e-12  # a track that was clean already then improves by 0 dB


def matrix_excerpt(signal: Signal) -> Excerpt:
    seconds = min(EXCERPT_S, MOST_VALUES / (signal.rate * signal.channels))
    return Excerpt.of(signal, seconds, seconds / STRETCHES)


def fit_matrix(signal: Signal, options: SeparationOptions, excerpt: Excerpt | None = None) -> Separation:
    """By Gaussian ICA or, if that is the method, by infomax. Pass the `matrix_excerpt` if it is at hand."""
    excerpt = excerpt or matrix_excerpt(signal)
    if excerpt.samples.shape[1] < LEAST_SAMPLES:
        raise InseparableError(Obstacle.TOO_SHORT, excerpt.samples.shape[1], LEAST_SAMPLES)
    if not excerpt.levels.any():
        raise InseparableError(Obstacle.SILENT)
    samples, by_infomax = excerpt.balanced(), options.method == "infomax"
    ica = gaussian_ica(samples, options.sources, band=options.band)
    found: Demixing
    if by_infomax:
        found = infomax(samples, len(ica.demixing), nonlinearity=options.nonlinearity)
        leakage = _leakage_beside(ica, found)
        doubt = Doubt.SUB_GAUSSIAN_SOURCE if _too_flat_for(options.nonlinearity, found.demixing @ samples) else None
    else:
        found, leakage = ica, _leakage_of(ica)
        outputs = ica.demixing.astype(np.float32) @ samples if len(ica.demixing) > 1 else samples
        doubt = Doubt.DELAYS if shows_delays(outputs[:MAX_ROOM_CHANNELS], signal.rate, options.band) else _doubt(ica)
    has_further_source = not by_infomax and ica.shared.max() > FURTHER_SOURCE
    if not doubt and len(leakage) > 1 and (leakage.mean() > POOR_LEAKAGE or has_further_source):
        doubt = Doubt.MUCH_LEAKAGE
    if not doubt and not found.converged:
        doubt = Doubt.NOT_CONVERGED

    assignment = assign_microphones(found.mixing.T**2, reference=options.reference, tracks=options.tracks)
    weights = np.zeros((len(assignment.microphones), signal.channels))  # a track that no source owns holds only bleed
    weights[assignment.outputs] = projection_back(found.demixing, assignment.heard_at, found.mixing)
    gains = _improvements_db(found.mixing[assignment.heard_at] ** 2, leakage)
    # The output that shows least of a further source may hold it whole, beside its own.
    is_known = (ica.shared > 0.1 * ica.shared.max()).tolist() if has_further_source else [True] * len(gains)
    by_output = dict(compress(zip(assignment.outputs.tolist(), gains, strict=True), is_known))
    return Separation(
        Matrix(weights),
        found.objective,
        found.converged,
        method="infomax" if by_infomax else "matrix",
        sources=len(leakage),
        microphones=tuple(assignment.microphones.tolist()),
        quality_db=tuple(by_output.get(output) for output in range(len(weights))),
        doubt=doubt,
        learnt_from_s=excerpt.seconds,
    )


def _doubt(ica: GaussianDemixing) -> Doubt | None:
    if ica.likeness > ALIKE:
        return Doubt.SAME_SOUNDS
    return Doubt.GAUSSIAN_SOURCES if ica.gaussian_sources else None


def _leakage_of(ica: GaussianDemixing) -> Real:
    """Outputs that hold the same sounds are not separated, however uncorrelated they are."""
    return ica.leakage.clip(0.5) if ica.likeness > ALIKE else ica.leakage


def _leakage_beside(ica: GaussianDemixing, found: Demixing) -> Real:
    """Gaussian ICA is far more exact than infomax, and so serves as its truth."""
    shares = (found.demixing @ ica.mixing) ** 2
    leakage: Real = 1 - shares.max(1) / shares.sum(1) + _leakage_of(ica)[shares.argmax(1)]
    return leakage


def _too_flat_for(nonlinearity: Nonlinearity, outputs: Real) -> bool:
    """A sigmoid whose score grows more slowly than a Gaussian's expects peaked sources, and fails on a flat one."""
    near, far = nonlinearity.score(np.array([[4.5, 9.0]]))[0]
    return far > 2 * near and not isinstance(nonlinearity, Extended) and bool((kurtosis(outputs) < FLAT_KURTOSIS).any())


def _improvements_db(heard: Real, leakage: Real) -> list[float]:
    """Row k of `heard` has every source's power at the microphone of source k."""
    before = heard.sum(1) / np.diag(heard) - 1 + leakage
    return [min(round(decibels(gain), 1), SUREST_DB) for gain in (before + LEAST_LEAKAGE) / (leakage + LEAST_LEAKAGE)]
