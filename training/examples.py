"""Cuts examples out of a linear stage's residual: the network's inputs, and the share of each cell that was wanted."""

import numpy as np

from blindsep.dsp.arrays import TINY, power
from blindsep.dsp.smoothing import moving_mean
from blindsep.suppression.suppressor import FINE_BINS

FRAMES = 128
FIRST_COARSE_BAND = 28  # from here up a whole band counts as one cell, which saves most of the work
STRUCTURE_STEP = 0.04


def examples_of(residual, voice, tone, count, rng):
    """`voice` and `tone` are the true (frame, bin) spectra. Moments that no gain gets right are the likelier."""
    heard, bands = residual.spectra[0], residual.bands
    voice, wanted = voice[:, : heard.shape[1]], (voice + tone)[:, : heard.shape[1]]

    def cells(values):
        coarse = values[:, FINE_BINS:] @ bands.triangles[FIRST_COARSE_BAND:, FINE_BINS:].T
        return np.hstack([values[:, :FINE_BINS], coarse])

    powers = cells(residual.powers) + TINY
    level = np.quantile(power(wanted).sum(1), 0.95) + 1e-3 * np.quantile(powers.sum(1), 0.95)
    shares = [(cells((truth * heard.conj()).real) / powers).clip(-1, 2) for truth in (voice, wanted)]
    targets = np.array([np.log(powers / level + 1e-14), *shares], np.float16)
    features = residual.features(slice(None))
    structures = np.array(np.broadcast_arrays(*residual.structures(slice(None))))
    structures = (structures / STRUCTURE_STEP).round().clip(-127, 127).astype(np.int8)
    trouble = moving_mean(np.minimum(power(heard - wanted), power(wanted)).sum(1), FRAMES + 1)
    chances = np.sqrt(trouble[FRAMES // 2 : -FRAMES // 2].astype(float) + TINY)
    chances += 0.5 * chances.mean()
    spans = (slice(start, start + FRAMES) for start in rng.choice(len(chances), count, p=chances / chances.sum()))
    return [(features[span].astype(np.float16), structures[:, span].copy(), targets[:, span].copy()) for span in spans]
