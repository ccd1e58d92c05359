"""The stage after any linear filter: a gain in each cell of the spectrogram, down to the room's tone.

A cell holds the wanted sound, what the filter has left of unwanted ones, and steady noise. If each is Gaussian, the
best gain is the wanted share of their variances, which is Wiener's. A network estimates that share from the predicted
leftover. It gives an offset for each band, and slopes on the fine structure inside it:

    share = σ(a + Σ_k b_k log(power_k / its mean in the band))

Spectra are (frame, bin) here, so that a run of frames stays in the cache.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from blindsep.dsp.arrays import TINY, Complex, Integers, Mask, Real, logistic, power, quantile
from blindsep.dsp.bands import VOICE, Bands
from blindsep.dsp.parallel import slices, spread, spread_lazily
from blindsep.dsp.smoothing import moving_max, moving_mean
from blindsep.dsp.stft import Stft
from blindsep.suppression.leftover import fit_leftover
from blindsep.suppression.network import REACH, Network
from blindsep.suppression.noise import Noise

FINE_BINS = 288  # to 4 kHz. Above, a voice has few harmonics to tell it by
FRAMES_AT_ONCE = 256
VOICE_ALONE, WITH_TONE = 0, 1
"""The two shares that the network gives."""
MOST_SURPRISE = 1000.0
"""No band loses much more than this multiple of its predicted leftover, so where nothing is left nothing is done."""
UNEXPLAINED, UNEXPLAINED_FRAMES = 6.0, 11
"""Half of a podcast's frames stay under this multiple. What is wanted in them lies 20 dB or more under the error."""
DEEPEST_DENOISING = 0.06  # a trace of the noise hides what is left of it, which would otherwise warble
ENERGY_PER_CELL = 16 / 9  # each bin has a mirror image, and three Hann windows have 9/8 of the energy


@cache
def suppressor_stft(rate: int) -> Stft:
    """72 ms parts a voice's harmonics. With three hops to a window, a filter across frames can cancel by 30 dB."""
    return Stft.lasting(0.072, rate, 3)


def channel_mean(values: Real | Complex) -> Real | Complex:
    """Over the first axis, with no copy of a lone channel."""
    means: Real | Complex = values[0] if len(values) == 1 else values.mean(0)
    return means


def mean_power(spectra: Complex) -> Real:
    """Over the channels, which are the first axis."""
    return channel_mean(power(spectra))


@dataclass(frozen=True, eq=False)
class Residual:
    """The output of a linear stage, near unit level, and what is known of it. Its channels will share one gain."""

    spectra: Complex
    """(channel, frame, bin)"""
    removed: Complex
    """What the stage took away, in as many of the lowest bins as it worked on."""
    powers: Real
    """(frame, bin): the `mean_power` of the spectra"""
    levels: Real
    """(frame, band): the means of that"""
    leftover: Real
    """(frame, band): the predicted power of what the stage has left"""
    pattern: Real
    """(frame, bin): the fine structure of that up to `FINE_BINS`, at any scale"""
    noise: Noise
    bands: Bands
    active: Mask | None = None
    """The frames that may hold the wanted sound, if that is known. The others need no network."""

    @classmethod
    def predicted(
        cls,
        spectra: Complex,
        removed: Complex,
        noise: Noise,
        bands: Bands,
        bases: Sequence[Real],
        patterns: Sequence[tuple[Integers | slice, Real]],
        presence: Real | None = None,
    ) -> "Residual":
        """With the leftover from `fit_leftover`. Each unwanted sound has its bases, and its power in some frames."""
        powers, noise = mean_power(spectra), replace(noise, spectrum=noise.spectrum[: spectra.shape[2]])
        levels = bands.means(powers) + TINY
        leftover, couplings = fit_leftover(levels, noise.in_bands(bands), bases, presence)
        pattern = np.zeros_like(powers[:, :FINE_BINS])
        for (frames, fine), coupling in zip(patterns, couplings, strict=True):
            pattern[frames] += fine * bands.at_bins(coupling, fine.shape[1])
        return cls(spectra, removed, powers, levels, leftover, moving_mean(pattern, 3, 0), noise, bands)

    @classmethod
    def beside(cls, spectra: Complex, removed: Complex, leakage: float, noise: Noise, bands: Bands) -> "Residual":
        """With a fixed part of what was removed as the leftover."""
        powers, rest = mean_power(spectra), mean_power(removed)
        leftover, pattern = leakage * moving_mean(bands.means(rest), 3, 0), moving_mean(rest[:, :FINE_BINS], 3, 0)
        return cls(spectra, removed, powers, bands.means(powers) + TINY, leftover + TINY, pattern, noise, bands)

    @cached_property
    def floor(self) -> Real:
        """(frame, band): the noise's power"""
        return self.noise.in_bands(self.bands)

    def unexplained(self) -> Mask:
        """The frames in which some band rises well above the leftover and the noise, and those near them."""
        excess = moving_mean(moving_mean(self.levels / (self.leftover + self.floor), 3, 0), 3)
        # The network looks past the ends of a run, so a short gap between two would save nothing.
        bridged = moving_max(excess.max(1) > UNEXPLAINED, UNEXPLAINED_FRAMES + 2 * REACH)
        return ~moving_max(~bridged, 2 * REACH + 1)

    def features(self, frames: slice) -> Real:
        """(frame, band, feature): the network's input. All are ratios, so that the level makes no difference."""
        bands, level, leftover, noise = self.bands, self.levels[frames], self.leftover[frames], self.floor[frames]
        removed = self.removed[:, frames]
        products = channel_mean(self.spectra[:, frames, : removed.shape[2]] * removed.conj())
        in_phase, across = (bands.means(np.ascontiguousarray(part)) for part in (products.real, products.imag))
        taken = bands.means(mean_power(removed)) + TINY
        own, left, tone = np.log(level), np.log(leftover), np.log(noise)
        before = np.log((level + taken + 2 * in_phase).clip(TINY))
        ratios = [own - tone, left - tone, own - left, np.log(taken) - own, before - own, own - self._log_peak + 7]
        scale = 2 / (np.sqrt(level) * np.sqrt(taken))
        others = [np.hypot(in_phase, across) * scale, in_phase * scale, np.tanh(own - np.log(leftover + noise))]
        others.append(np.broadcast_to(np.arange(bands.count, dtype=np.float32).clip(max=39) / 20 - 1, level.shape))
        return np.stack([*(3 * np.tanh(np.array(ratios, np.float32) / 9)), *others], axis=2)

    @cached_property
    def _log_peak(self) -> float:
        return float(np.log(quantile(self.levels[:, VOICE].mean(1), 0.97)))

    @cached_property
    def _fine_bands(self) -> Bands:
        return self.bands.under(FINE_BINS)

    def structures(self, frames: slice) -> list[Real]:
        """The fine structure of five powers, each as the log of a cell over its band."""
        powers = self.powers[frames, :FINE_BINS]
        removed = mean_power(self.removed[:, frames, :FINE_BINS])
        each = powers, moving_mean(powers, 3, 0), self.pattern[frames], removed, self.noise.spectrum[:FINE_BINS]
        bands = self._fine_bands
        return [np.log(cells / bands.at_bins(bands.means(cells) + TINY) + 0.01) for cells in each]


Observer = Callable[[int, Residual, Integers | slice], None]
"""Is shown an output's number, its residual, and which of the recording's frames that holds."""


def suppress(
    residual: Residual, network: Network, *, limit_db: float | None = None, denoise: bool = False, headroom: float = 1.0
) -> float:
    """Turns `residual.spectra` down in place. Returns the expected energy of what is still wrong in each channel.

    Args:
        residual: a linear stage's output.
        network: trained on that kind of stage.
        limit_db: the most that a cell may be turned down.
        denoise: whether steady noise is unwanted too.
        headroom: a factor on each share, up to 1. It spares the cells that are mostly wanted.
    """
    least, error = max(0 if limit_db is None else 10 ** (-limit_db / 20), DEEPEST_DENOISING * denoise), 0.0
    for frames, shares in each_share(residual, network, VOICE_ALONE if denoise else WITH_TONE):
        powers, gains = residual.powers[frames], shares if headroom == 1 else np.minimum(headroom * shares, 1)
        if not denoise:
            tone = np.minimum(1, residual.noise.swell[frames] * residual.noise.spectrum / (powers + TINY))
            gains = keeping_tone(gains, tone)
        gains = np.maximum(gains, least) if least else gains
        error += float(np.vdot(powers, shares * (1 - shares) + (gains - shares) ** 2))
        residual.spectra[:, frames] *= gains
    return ENERGY_PER_CELL * error


def keeping_tone(shares: Real, tone: Real) -> Real:
    """The gains. The tone, as a part of each cell's power, went with the leftover, so as much of the leftover stays."""
    gains: Real = np.sqrt(shares * shares + (1 - shares) ** 2 * tone)
    return gains


def each_share(residual: Residual, network: Network, which: int) -> Iterator[tuple[slice, Real]]:
    """Runs of frames, and the share of each of their cells that is wanted."""
    bands, levels, leftover, floor = residual.bands, residual.levels, residual.leftover, residual.floor
    unwanted = MOST_SURPRISE * (leftover + floor * (which == VOICE_ALONE))
    surely_wanted = (levels / (levels + unwanted)) ** 2
    active = np.ones(len(levels), bool) if residual.active is None else residual.active

    def features_of(frames: slice) -> Real | None:
        around = slice(max(0, frames.start - REACH), frames.stop + REACH)
        return residual.features(around) if active[frames.start] else None

    def estimate(run: tuple[slice, Real | None]) -> tuple[slice, Real]:
        frames, features = run
        if features is None:
            tone = (which == WITH_TONE) * floor[frames] / (floor[frames] + leftover[frames])
            return frames, bands.at_bins(np.maximum(tone, surely_wanted[frames]))
        outputs = network(features)[min(frames.start, REACH) :][: frames.stop - frames.start]
        offsets, *slopes = np.moveaxis(outputs.reshape(*outputs.shape[:2], 2, -1)[:, :, which], 2, 0).copy()
        logits = bands.at_bins(offsets, FINE_BINS)
        for slope, structure in zip(slopes, residual.structures(frames), strict=True):
            logits += bands.at_bins(slope, FINE_BINS) * structure
        shares = bands.at_bins(np.maximum(logistic(offsets), surely_wanted[frames]))
        np.maximum(logistic(logits), bands.at_bins(surely_wanted[frames], FINE_BINS), out=shares[:, :FINE_BINS])
        return frames, shares

    # All features come first: they reach into the neighbouring runs, whose spectra the caller may turn down.
    runs = list(_runs(active))
    return spread_lazily(estimate, zip(runs, spread(features_of, runs), strict=True))


def _runs(active: Mask) -> Iterator[slice]:
    """Short runs of frames, each all active or all not."""
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(active)) + 1).tolist(), len(active)]):
        for part in slices(stop - start, FRAMES_AT_ONCE):
            yield slice(start + part.start, start + part.stop)
