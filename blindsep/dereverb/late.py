"""Suppresses the late reverberation that prediction has left, and steady noise.

A room's late part is noise that decays, so its power follows the sound's own recent past (Lebart et al. 2001).
That needs no phase, and so holds for a talker who moves.
"""

import numpy as np

from blindsep.dsp.arrays import TINY, Real, unit_scale
from blindsep.dsp.bands import bands_of
from blindsep.dsp.smoothing import decaying, moving_mean
from blindsep.suppression.leftover import EARLY_DECAY, LATE_DECAY, fit_leftover
from blindsep.suppression.network import Network, built_in_network
from blindsep.suppression.noise import estimate_noise, vetted
from blindsep.suppression.suppressor import FINE_BINS, Observer, Residual, mean_power, suppress, suppressor_stft

EARLY_FRAMES = 2  # about 50 ms, which is the part of a room that is kept
IDLE = 1e-11  # of a frame's power. Where WPE took less it was switched off, since that part has no room


def suppress_room(
    samples: Real,
    rate: int,
    removed: Real | None = None,
    *,
    limit_db: float | None = None,
    denoise: bool = False,
    headroom: float = 1.0,
    network: Network | None = None,
    observe: Observer | None = None,
) -> tuple[Real, float]:
    """The cleaned samples, and the expected energy of what is still wrong in them.

    Args:
        samples: (sample,), from ten seconds to about a minute.
        rate: in Hz.
        removed: what WPE took from these samples. Without it there is no room, and only noise is unwanted.
        limit_db: the most that a cell may be turned down.
        denoise: whether steady noise goes too.
        headroom: see `suppress`.
        network: by default the built-in one.
        observe: is shown the residual, as training needs.
    """
    stft, scale = suppressor_stft(rate), unit_scale(samples[::61])
    spectra, bands = stft.by_frame(samples[None], scale), bands_of(stft, rate)
    powers = mean_power(spectra)
    levels = bands.means(powers) + TINY
    noise = vetted(estimate_noise(powers, levels, bands), powers, levels, bands)
    if removed is None:
        taken, leftover = np.zeros_like(spectra[..., :FINE_BINS]), np.full_like(levels, TINY)
    else:
        taken, past = stft.by_frame(removed[None], scale), _earlier(levels)
        predicted = 0.1 * moving_mean(bands.means(mean_power(taken)), 3, 0)
        bases = np.array([decaying(past, EARLY_DECAY), 0.2 * decaying(past, LATE_DECAY), predicted])
        leftover = fit_leftover(levels, noise.in_bands(bands), [bases])[0]
        leftover[predicted.sum(1) < IDLE * levels.sum(1)] = TINY
    pattern = decaying(_earlier(powers[:, :FINE_BINS]), EARLY_DECAY)
    residual = Residual(spectra, taken, powers, levels, leftover, pattern, noise, bands)
    if observe:
        observe(0, residual, slice(None))
    network = network or built_in_network("room")
    error = suppress(residual, network, limit_db=limit_db, denoise=denoise, headroom=headroom)
    return stft.from_frames(spectra, len(samples), 1 / scale)[0], error / scale**2


def _earlier(values: Real) -> Real:
    return np.pad(values, [(EARLY_FRAMES, 0), (0, 0)])[: len(values)]
