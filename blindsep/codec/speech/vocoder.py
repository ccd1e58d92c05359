"""Speech as a pitch and a spectral envelope for each frame, and back. Only `analyse` is not part of the format.

The envelope is the power spectrum, smoothed over one harmonic as in CheapTrick (Morise 2015), in bands. Synthesis
filters pulses and noise, and then corrects its own output until that has the envelope too.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blindsep.codec.speech.pitch import HERTZ, UNVOICED, WINDOW_S, harmonic_fits, track
from blindsep.dsp.arrays import Complex, Integers, Real, power, rotation
from blindsep.dsp.signal import Signal
from blindsep.dsp.stft import Stft

FRAME_S = 0.016
BAND_HZ = (80, 130, 190, 250, 320, 400, 480, 570, 670, 780, 890, 1020, 1160, 1310, 1470, 1650, 1840, 2050, 2280, 2530,
           2800, 3100, 3420, 3780, 4350, 5150, 6150, 7300)  # fmt: skip
"""The middles of the bands: somewhat closer than critical bands, and further apart above the telephone's range."""
COMPRESSION = 0.125
"""A level is a power to this power. Squared error then counts loud parts for more, but far less than in power."""
SMOOTHING = 0.8
"""Of the pitch. Less leaves harmonics in the envelope, which cost bits, and more blurs the formants."""
UNVOICED_HZ = 60
"""Stands for the pitch in smoothing an unvoiced frame."""
BREATH_HZ = 4500
"""Where a voiced frame is half noise."""
CORRECTIONS, CORRECTION_EXPONENT = 3, 0.7
"""A gain is the shortfall in power to this power. 0.5 would fall short again, since frames and bands overlap."""
LINEAR, CUBIC = np.array([0, 1, 1, 0]) / 2, np.array([-1, 9, 9, -1]) / 16
FITTING = np.array([36, -60, -109, 310, 646, 310, -109, -60, 36]) / 1000
"""From levels at every half frame to those whose `CUBIC` interpolation fits them best: least squares, cut short."""
HANN_RMS = (3 / 8) ** 0.5
LOWEST_LEVEL = 1e-4
"""-320 dB, which float32 still holds as a power."""
MARGIN = 2 * (CORRECTIONS + 1)
"""Frames that synthesis needs on each side. Each pass through the STFT uses up a frame and a half."""


@dataclass(frozen=True)
class Frames:
    """Frame t covers the samples from t × `Vocoder.frame`."""

    pitches: Integers
    """(frame,): an index into `HERTZ`, or `UNVOICED`."""
    levels: Real
    """(frame, band)"""


@dataclass(frozen=True)
class Vocoder:
    rate: int
    """8 or 16 kHz."""

    @property
    def frame(self) -> int:
        return round(FRAME_S * self.rate)

    @property
    def bands(self) -> int:
        return sum(2 * hertz < self.rate for hertz in BAND_HZ)

    @cached_property
    def stft(self) -> Stft:
        """Two to a frame: one on its middle, and one on its end."""
        return Stft(2 * self.frame, self.frame // 2)

    def analyse(self, signal: Signal, frames: range, pitch_price: float) -> Frames:
        """Of a mono signal at this rate."""
        size = round(WINDOW_S * self.rate)
        reach = (size - self.frame) // 2
        samples = signal.read(frames.start * self.frame - reach, frames.stop * self.frame + reach)[0]
        windows = sliding_window_view(samples.astype(np.float32), size)[:: self.frame]
        pitches = track(harmonic_fits(windows, self.rate), pitch_price)
        # Spectra are taken as often as synthesis matches them. Past the ends they are mirrored.
        spectra = self.stft.transform(samples[reach - self.stft.hop : self.stft.hop - reach])
        levels = self._envelope(spectra, pitches.repeat(2)[1:]) ** COMPRESSION
        around = sliding_window_view(np.pad(levels, [(0, 0), (4, 4)], "reflect"), len(FITTING), axis=1)[:, ::2]
        return Frames(pitches, np.maximum(around @ FITTING, 0).T)

    def synthesise(self, frames: Frames, cycles: Real, first: int) -> Real:
        """The samples of all but the outer `MARGIN` frames. `cycles` is from `phases`, and `first` numbers frame 0."""
        # The STFT's frames fall on the ends and middles of ours. Those on an end take the later frame's pitch.
        pitches = frames.pitches.repeat(2)[2:-1]
        voicing = _between(frames.pitches != UNVOICED, LINEAR)
        audible = _between(frames.levels.max(1), LINEAR) > 0
        powers = np.log(np.maximum(_between(frames.levels.T, CUBIC), LOWEST_LEVEL)) / COMPRESSION

        excitation = np.array([self._pulses(cycles), _noise(first * self.frame, len(cycles) * self.frame)])
        pulses, noise = self.stft.transform(excitation).swapaxes(0, 1)
        share = (voicing / (1 + (self._hertz[:, None] / BREATH_HZ) ** 6)).astype(np.float32)
        spectra = (pulses * np.sqrt(share) + noise * np.sqrt(1 - share)) * self._minimum_phase(powers) * audible
        for _ in range(CORRECTIONS):
            spectra = self.stft.transform(self._samples(spectra))
            pitches, powers, audible = pitches[3:-3], powers[:, 3:-3], audible[3:-3]
            shortfall = powers - np.log(self._envelope(spectra, pitches) + LOWEST_LEVEL ** (1 / COMPRESSION))
            spectra *= np.exp(self._spread @ (CORRECTION_EXPONENT * shortfall).astype(np.float32)) * audible
        spare = (2 * MARGIN - 3 * (CORRECTIONS + 1)) * self.stft.hop
        return self._samples(spectra)[spare:-spare]

    def _pulses(self, cycles: Real) -> Real:
        """All harmonics under half the rate, at a power of one: the closed form of their sum."""
        starts, rises = cycles.T[..., None]
        turns = (starts + rises * np.arange(self.frame) / self.frame + 0.5) % 1 - 0.5
        harmonics = np.floor(self.frame / rises / 2 - 0.5).astype(np.float32)
        turns = turns.astype(np.float32)
        summed = (harmonics + 0.5) * np.sinc((2 * harmonics + 1) * turns) / np.sinc(turns) - 0.5
        pulses: Real = (summed / np.sqrt(harmonics / 2)).ravel()
        return pulses

    def _minimum_phase(self, powers: Real) -> Complex:
        """(bin, frame): the filter that gives an excitation of power one these (band, frame) log powers."""
        gains, phases = (matrix @ (powers / 2).astype(np.float32) for matrix in (self._spread, self._delays))
        response: Complex = np.exp(gains) / HANN_RMS * rotation(phases)
        return response

    def _samples(self, spectra: Complex) -> Real:
        """Those that four frames cover."""
        return self.stft.synthesise(spectra, 0, (spectra.shape[1] - 3) * self.stft.hop)

    def _envelope(self, spectra: Complex, pitches: Integers) -> Real:
        """The (band, frame) powers of (bin, frame) spectra."""
        powers, envelope = np.ascontiguousarray(power(spectra).T), np.empty((len(pitches), self.bands))
        for pitch in np.unique(pitches).tolist():
            envelope[pitches == pitch] = powers[pitches == pitch] @ _band_weights(self, pitch)
        return envelope.T

    @cached_property
    def _hertz(self) -> Real:
        return np.fft.rfftfreq(self.stft.size, 1 / self.rate)

    @cached_property
    def _spread(self) -> Real:
        """(bin, band): interpolates between the middles of the bands."""
        return np.array([np.interp(self._hertz, BAND_HZ[: self.bands], one) for one in np.eye(self.bands)], "f4").T

    @cached_property
    def _delays(self) -> Real:
        """(bin, band): the minimum phase that goes with each column of `_spread` as a log gain."""
        cepstra = np.fft.irfft(self._spread, axis=0)[: self.stft.size // 2]
        delays: Real = 2 * np.fft.rfft(cepstra, self.stft.size, axis=0).imag
        return delays


vocoder_at = cache(Vocoder)


def phases(pitches: Integers) -> Real:
    """(frame, 2): the phase at the start of each frame of a packet, and its rise in the frame, in cycles.

    The whole packet takes a whole number of cycles, so the next one joins it without knowing of it.
    """
    frames, voiced = np.arange(len(pitches)), np.flatnonzero(pitches != UNVOICED)
    rises = np.interp(frames, voiced, HERTZ[pitches[voiced]] * FRAME_S) if len(voiced) else np.ones(len(frames))
    rises *= rises.sum().round() / rises.sum()
    return np.stack([rises.cumsum() - rises, rises], axis=1)


@cache
def _band_weights(vocoder: Vocoder, pitch: int) -> Real:
    """(bin, band): a mean over the neighbourhood of each bin, and then over each band's triangle."""
    hertz, width = vocoder._hertz, SMOOTHING * (UNVOICED_HZ if pitch == UNVOICED else HERTZ[pitch])
    near = np.clip((width / 2 - np.abs(hertz[:, None] - hertz)) / hertz[1] + 0.5, 0, 1)
    return np.asarray((near / near.sum(0)) @ (vocoder._spread / vocoder._spread.sum(0)), np.float32)


def _between(values: Real, weights: Real) -> Real:
    """Along the last axis, a value between each two frames, and that of each frame but the outer two."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(1, 1)], "edge")
    interleaved = values.repeat(2, axis=-1)[..., 2:-1].astype(float)
    interleaved[..., ::2] = sliding_window_view(padded, 4, axis=-1) @ weights
    return interleaved


def _noise(start: int, count: int) -> Real:
    """±1 from a hash of each sample's number, so that any stretch can be made alone."""
    mixed = np.arange(start, start + count).astype(np.uint32)
    for _ in range(3):
        mixed = (mixed ^ mixed >> 16) * np.uint32(0x45D9F3B)
    noise: Real = 1 - 2 * (mixed >> 31).astype(np.float32)
    return noise
