"""The suppressor for a stream: the rule of `suppression.suppressor`, from a network that has heard only the past."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import numpy as np

from blindsep.dsp.arrays import SILENT_POWER, Complex, Real, logistic, power
from blindsep.dsp.bands import VOICE, Bands
from blindsep.suppression.network import Network, built_in_network
from blindsep.suppression.running_network import RunningNetwork
from blindsep.suppression.running_noise import RunningNoise
from blindsep.suppression.suppressor import DEEPEST_DENOISING, MOST_SURPRISE, VOICE_ALONE, WITH_TONE, keeping_tone

FINE_BINS = 192  # to 4 kHz, as in a file
LOUDEST_DECAY = 0.998  # in a frame of 16 ms: a loud syllable is remembered through another's turn


class Unwanted(Enum):
    """What the linear stage was to remove. One network serves all, and is told which by these inputs."""

    BLEED = 0, 0
    SOURCES = 1, 0
    ROOM = 0, 1


class Frame(NamedTuple):
    """A linear stage's output, and what is known of it."""

    spectra: Complex
    """(channel, bin)"""
    removed: Complex
    """(channel, bin): what the stage took away"""
    leftover: Real
    """(channel, band): the predicted power of what it has left. Where that is 0, only `denoise` changes anything."""
    pattern: Real
    """(channel, bin): another guess at that power, with its fine structure, up to 4 kHz at least"""


Observer = Callable[[Frame, Real, Real], None]
"""Is shown each frame with the network's features and the fine structures, as training needs."""


class RunningSuppressor:
    """`limit_db` and `denoise` are as for `suppress`."""

    def __init__(
        self,
        channels: int,
        bands: Bands,
        unwanted: Unwanted,
        limit_db: float | None = None,
        denoise: bool = False,
        network: Network | None = None,
        observe: Observer | None = None,
    ) -> None:
        self.noise = RunningNoise(channels, bands)
        self._bands, self._fine_bands, self._denoise, self._observe = bands, bands.under(FINE_BINS), denoise, observe
        self._least = max(0 if limit_db is None else 10 ** (-limit_db / 20), DEEPEST_DENOISING * denoise)
        self._network = RunningNetwork((network or built_in_network("live")).weights)
        self._loudest, self._before = np.zeros((channels, 1), np.float32), self.noise.spectrum
        self._fixed = np.zeros((3, channels, bands.count), np.float32)
        self._fixed[0], self._fixed[1:].T[:] = np.arange(bands.count).clip(max=39) / 20 - 1, unwanted.value

    def step(self, frame: Frame) -> tuple[Real, Real]:
        """The gain for each cell, and the share of it that is the wanted voice alone."""
        bands, tone = self._bands, self.noise.spectrum
        powers, removed = power(frame.spectra), power(frame.removed)
        levels, noise = bands.means(powers) + SILENT_POWER, bands.means(tone)
        features, structures = self._features(frame, levels, noise, removed), self._structures(frame, powers, removed)
        if self._observe:
            self._observe(frame, features, structures)
        outputs = self._network(features).reshape(*levels.shape, 2, -1).transpose(2, 3, 0, 1).copy()
        logits = bands.at_bins(outputs[:, 0])
        logits[..., :FINE_BINS] += (bands.at_bins(outputs[:, 1:], FINE_BINS) * structures).sum(1)
        unwanted = MOST_SURPRISE * np.array([frame.leftover + noise, frame.leftover])
        shares = 1 - np.minimum(logistic(-logits), bands.at_bins(1 - (levels / (levels + unwanted)) ** 2))
        voice = shares[VOICE_ALONE]
        gains = voice if self._denoise else keeping_tone(shares[WITH_TONE], tone / np.maximum(powers, tone))
        self.noise.update(powers * (frame.spectra + frame.removed).any(1, keepdims=True))
        return gains.clip(self._least), voice

    def _features(self, frame: Frame, levels: Real, noise: Real, removed: Real) -> Real:
        """(channel, band, feature): those of `Residual`, the pattern's level, and the kind of stage."""
        bands, products = self._bands, frame.spectra * frame.removed.conj()
        taken, in_phase, across = bands.means(np.array([removed, products.real, products.imag]))
        self._loudest = np.maximum(levels[:, VOICE].mean(1, keepdims=True), LOUDEST_DECAY * self._loudest)
        each = levels, frame.leftover, noise, taken, levels + taken + 2 * in_phase, bands.means(frame.pattern)
        own, left, tone, took, before, guess = np.log(np.maximum(each, SILENT_POWER))
        ratios = [own - tone, left - tone, own - left, took - own, before - own, own - np.log(self._loudest) + 7]
        *ratios, surprise = 3 * np.tanh(np.array([*ratios, own - guess]) / 9)
        scale = 2 * np.exp(-(own + took) / 2)
        others = [np.hypot(in_phase, across) * scale, in_phase * scale, np.tanh(own - np.logaddexp(left, tone))]
        return np.array([*ratios, *others, *self._fixed, surprise]).transpose(1, 2, 0)

    def _structures(self, frame: Frame, powers: Real, removed: Real) -> Real:
        """(structure, channel, bin): see `Residual.structures`."""
        each = powers, powers + self._before, frame.pattern, removed, self.noise.spectrum
        cells, bands, self._before = np.array([part[:, :FINE_BINS] for part in each]), self._fine_bands, powers
        structures: Real = np.log(cells / bands.at_bins(bands.means(cells) + SILENT_POWER) + 0.01)
        return structures
