"""Estimates how well a separation went, from its outputs and the mixture alone.

Whatever is wrong in an output is also in the rest of its microphone, with the opposite sign. So neither can fall
far below the other, even where one source rests: the deepest contrasts that they reach measure the error.
"""

from typing import NamedTuple

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, TINY, Real, decibels, power
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Signal
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stft import Stft

WINDOW_S = 0.064
MOST_BANDS = 256
DEEPEST = 0.03
# Measured on speech and music in rooms: by how many dB the true error exceeds each estimate of it.
FILTER_BIAS_DB, MASK_BIAS_DB = 10.0, 7.0
BLOCK_S, ALIKE = 0.25, 0.25  # for so long, unrelated sounds do not share this part of their power
POOR_GAIN_DB, CLEAN_DB = 6.0, 12.0


class Quality(NamedTuple):
    gain_db: float
    """How much weaker everything else is in the output than at the microphone. It levels off near 40 dB."""
    clarity_db: float
    """How far the source now stands above everything else."""

    @property
    def is_poor(self) -> bool:
        return self.gain_db < POOR_GAIN_DB and self.clarity_db < CLEAN_DB


def assess(outputs: Real, heard: Real, rate: int, masked: bool = False) -> list[Quality]:
    """`heard` has the mixture at each output's microphone. `masked` is for a filter that changes with every frame."""
    stft = Stft.lasting(min(WINDOW_S, 2 * (outputs.shape[1] // 16) / rate), rate)
    return spread(lambda pair: _assess(*pair, stft, masked), list(zip(outputs, heard, strict=True)))


def most_gains_db(outputs: Signal, heard: Signal) -> list[float]:
    """What each output can have gained over its own channel at most, in the whole recording.

    Where a leak was faded or stopped, a fixed filter takes out what is not there, and the output is then like that.
    """
    size = round(BLOCK_S * heard.rate)

    def energies(piece: slice) -> Real:
        # Without the bass, unrelated sounds are far less alike by chance.
        output, before = (np.diff(each.read(piece.start, piece.stop), prepend=0) for each in (outputs, heard))
        starts, change = np.arange(0, output.shape[1], size), (before - output) * (before != 0)
        own, removed, shared = (
            np.add.reduceat(product, starts, 1, float) for product in (output**2, change**2, output * change)
        )
        wrong = shared**2 / (removed + TINY)
        return np.array([removed.sum(1), (np.minimum(wrong, removed) * (wrong > ALIKE * own)).sum(1)])

    removed, wrong = np.sum(spread(energies, slices(heard.length, 20 * size)), 0)
    return [decibels(1 + ratio) for ratio in removed / (wrong + TINY)]


def _assess(output: Real, heard: Real, stft: Stft, masked: bool) -> Quality:
    spectra = stft.transform(np.array([output, heard - output]) / (np.abs(heard).max() + TINY))
    # The bands that hold most of the sound decide, and the others only cost time.
    spectra = spectra[np.sort(np.argsort(power(spectra[..., ::4]).sum((1, 2)))[-MOST_BANDS:])]
    own, rest = _nearby(power(spectra)).swapaxes(0, 1) + SILENT_POWER
    total = own + rest
    if masked:  # a mask makes deep contrasts, right or wrong, but shares out the cells that it is unsure of
        error = (power(_nearby(spectra[:, 0] * spectra[:, 1].conj())) / total).mean(1).sum()
    else:
        error = np.quantile(own / total * rest / total, DEEPEST, axis=1) @ total.mean(1)
    rest_db = decibels(rest.mean(1).sum())
    error_db = min(decibels(error) + (MASK_BIAS_DB if masked else FILTER_BIAS_DB), rest_db)
    return Quality(round(rest_db - error_db, 1), round(decibels(own.mean(1).sum()) - error_db, 1))


def _nearby(values: Real) -> Real:
    return moving_mean(moving_mean(values, 3), 3, 0)
