"""Each talker's full-rank spatial covariance in every bin of a long window (Duong et al. 2010), and who speaks when.

Activity comes from the cACGMM with a weight for each talker and frame (Ito et al. 2016). With the covariances known,
there is no permutation to align.
"""

import numpy as np

from blindsep.bss.outer import Outer
from blindsep.dsp.arrays import SILENT_POWER, TINY, Complex, Real, power
from blindsep.dsp.parallel import slices
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

WINDOW_S, OVERLAP = 0.256, 4  # half as long a window loses 2 dB, since it holds too little of the room
TOP_HZ = 8000
JUDGED_BINS = slice(32, 1400, 3)  # to 5.5 kHz. Neighbouring bins tell much the same
LOADING = 1e-4
CACHED_VALUES = 2**20  # outer products are made in pieces of this size
TYLER_STEPS, WEIGHT_STEPS = 3, 6


def meeting_stft(rate: int) -> Stft:
    return Stft.lasting(WINDOW_S, rate, OVERLAP)


def spatial_covariance(
    spectra: Complex, weights: Real, prior: Complex | None = None, prior_frames: float = 1
) -> Complex:
    """(bin, channel, channel) with a trace of 1, from the directions of the cells, by Tyler's estimator."""
    channels, counts = spectra.shape[1], weights.sum(1)[:, None, None]
    covariance = np.eye(channels, dtype=np.complex64) / channels if prior is None else prior
    start, lengths, worth = covariance, power(spectra).sum(1), 1e-3 if prior is None else prior_frames
    for step in range(TYLER_STEPS if prior is None else 1):
        if step or prior is not None:
            lengths = power(whitener(covariance) @ spectra).sum(1)
        found = (spectra * (weights / (lengths + SILENT_POWER))[:, None]) @ spectra.conj().mT
        found *= counts / (np.einsum("fii->f", found).real[:, None, None] + SILENT_POWER)
        covariance = (found + worth * start) / (counts + worth)
    return covariance.astype(np.complex64)


def loaded(covariances: Complex) -> Complex:
    """In double precision, and safe to invert."""
    safe: Complex = covariances.astype(complex) + LOADING / covariances.shape[-1] * np.eye(covariances.shape[-1])
    return safe


def whitener(covariances: Complex) -> Complex:
    return np.linalg.inv(np.linalg.cholesky(loaded(covariances))).astype(np.complex64)


def activity(spectra: Complex, weights: Real, covariances: Complex) -> Real:
    """(source, frame): each source's share of the cells, by their `weights`. Covariances are (source, bin, ...)."""
    cells, weights = np.ascontiguousarray(spectra[JUDGED_BINS]), weights[JUDGED_BINS, None]
    known, channels = loaded(covariances[:, JUDGED_BINS]).swapaxes(0, 1), spectra.shape[1]
    inverses = np.linalg.inv(known) * np.exp(np.linalg.slogdet(known)[1] / channels)[..., None, None]
    cells = cells * (power(cells).sum(1, keepdims=True) + SILENT_POWER) ** -0.5
    bands = slices(len(cells), max(1, CACHED_VALUES // (channels**2 * cells.shape[2])))
    distances = np.concatenate([Outer.of(cells[band]).quadratic_forms(inverses[band]) for band in bands]).clip(1e-6)
    # The cells of a real talker are less sure of their direction than the model has it, the more so the more channels.
    likelihoods = (distances.min(1, keepdims=True) / distances) ** min(channels, 2 + channels / 2)
    shares = np.full(likelihoods.shape[1:], 1 / len(covariances), np.float32)
    for _ in range(WEIGHT_STEPS):
        posteriors = likelihoods * (moving_mean(shares, 3) + 1e-3)
        posteriors *= weights / posteriors.sum(1, keepdims=True)
        shares = posteriors.sum(0) / (weights.sum(0) + TINY)
    return shares
