"""Cuts examples out of a linear stage's residual: the network's inputs, and the share of each cell that was wanted."""

import numpy as np

from blindsep.dsp.arrays import TINY, power
from blindsep.dsp.smoothing import moving_mean

FRAMES = 128
FIRST_COARSE_BAND = 28  # from here up a whole band counts as one cell, which saves most of the work
STRUCTURE_STEP = 0.04


def examples_of(residual, voice, tone, count, rng):
    """`voice` and `tone` are the true (frame, bin) spectra."""
    structures = np.array(np.broadcast_arrays(*residual.structures(slice(None))))
    return cut(residual.spectra[0], residual.features(slice(None)), structures, residual.bands, voice, tone, count, rng)


def cut(heard, features, structures, bands, voice, tone, count, rng):
    """Moments that no gain gets right are the likelier."""
    voice, wanted, fine = voice[:, : heard.shape[1]], (voice + tone)[:, : heard.shape[1]], structures.shape[2]

    def cells(values):
        coarse = values[:, fine:] @ bands.triangles[FIRST_COARSE_BAND:, fine:].T
        return np.hstack([values[:, :fine], coarse])

    powers = cells(power(heard)) + TINY
    level = np.quantile(power(wanted).sum(1), 0.95) + 1e-3 * np.quantile(powers.sum(1), 0.95)
    shares = [(cells((truth * heard.conj()).real) / powers).clip(-1, 2) for truth in (voice, wanted)]
    targets = np.array([np.log(powers / level + 1e-14), *shares], np.float16)
    structures = (structures / STRUCTURE_STEP).round().clip(-127, 127).astype(np.int8)
    trouble = moving_mean(np.minimum(power(heard - wanted), power(wanted)).sum(1), FRAMES + 1)
    chances = np.sqrt(trouble[FRAMES // 2 : -FRAMES // 2].astype(float) + TINY)
    chances += 0.5 * chances.mean()
    spans = (slice(start, start + FRAMES) for start in rng.choice(len(chances), count, p=chances / chances.sum()))
    return [(features[span].astype(np.float16), structures[:, span].copy(), targets[:, span].copy()) for span in spans]
