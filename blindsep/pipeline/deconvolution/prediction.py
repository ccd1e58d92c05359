"""Sets WPE up for a recording: its frames, its length and its floors. About the first 50 ms of the room are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.linear_prediction import LinearPrediction
from blindsep.dereverb.wpe import Dereverberation, wpe
from blindsep.dsp.arrays import TINY, Complex, Integers, power
from blindsep.dsp.signal import Signal
from blindsep.dsp.stft import Stft

TOP_HZ = 8000  # above, a room dies quickly, and a sway of 5 mm changes it
FRAMES_PER_TAP = 6  # with fewer frames for each unknown, prediction would fit the source as well as the room
ENOUGH_FRAMES = 10  # for each unknown: the frames in between would add under 0.05 dB
SPAN_HZ, SPAN_SHARES = (2000, 8000), (1, 0.4)  # air and walls absorb the treble, so less of its past predicts
DIGITAL_SILENCE = 1e-10  # of the mean frame's power


class WpeSettings(NamedTuple):
    hop_s: float
    overlap: int
    span_s: float
    """How much of the past predicts."""
    floors: tuple[float, ...]
    """One for each iteration: see `wpe`."""

    @classmethod
    def suiting(cls, microphones: int) -> "WpeSettings":
        """More microphones need less of the past. The figures were tuned on measured rooms."""
        if microphones == 1:
            return cls(0.012, 4, 0.72, (3e-2, 1e-2, 1e-4, 1e-5))
        if microphones == 2:
            return cls(0.012, 4, 0.39, (1e-2, 1e-3, 1e-4))
        floor = 2e-3 / microphones**1.5
        return cls(0.015, 3, 0.68 / microphones**0.8, (1e-2, floor, floor))


@dataclass(frozen=True)
class WpeFrames:
    """Some stretches of a signal as one run of frames."""

    settings: WpeSettings
    stft: Stft
    runs: Sequence[range]
    """The frames of each stretch, with the past that predicts the first of them."""
    scale: float
    """What the spectra were divided by."""
    prediction: LinearPrediction
    taps: Integers
    """For each bin."""

    @classmethod
    def of(
        cls, signal: Signal, stretches: Sequence[tuple[int, int]], settings: WpeSettings, top_hz: float = TOP_HZ
    ) -> "WpeFrames":
        stft = Stft.lasting(settings.overlap * settings.hop_s, signal.rate, settings.overlap)
        frames = sum(stop - start for start, stop in stretches) // stft.hop
        taps = max(1, min(round(settings.span_s / settings.hop_s), frames // (FRAMES_PER_TAP * signal.channels)))
        delay = settings.overlap + 1  # so that no frame overlaps those that predict it
        past = delay + taps - 1
        runs = [range(start // stft.hop - past, stop // stft.hop) for start, stop in stretches]
        spectra = stft.analyse_runs(signal, runs, stft.bins_under(top_hz, signal.rate))
        scale = float(np.abs(spectra).max()) + TINY
        spectra *= 1 / scale
        # What lies before a stretch may be another stretch, joined on.
        usable = np.concatenate([np.arange(len(run)) >= past * (1 + (run.start > 0)) for run in runs])
        loudness = power(spectra[2 :: 1 + len(spectra) // 32]).sum((0, 1))
        usable &= loudness > DIGITAL_SILENCE * loudness.mean()
        shares = np.interp(np.arange(len(spectra)) * signal.rate / stft.size, SPAN_HZ, SPAN_SHARES)
        lengths = np.minimum(taps, np.ceil(shares * settings.span_s / settings.hop_s)).astype(int)
        return cls(settings, stft, runs, scale, LinearPrediction(spectra, delay, taps, usable[past:]), lengths)

    def spectra_of(self, other: Signal) -> Complex:
        """Another signal's spectra in the frames that are predicted."""
        spectra = self.stft.analyse_runs(other, self.runs, len(self.prediction.padded))
        return spectra[..., self.prediction.past :] / self.scale

    def dereverberate(self, targets: Complex | None = None) -> Dereverberation:
        """Predicts the reverberation of `targets`, or by default the signal's own."""
        prediction = self.prediction
        return wpe(
            prediction.padded,
            taps=self.taps,
            delay=prediction.delay,
            iterations=len(self.settings.floors),
            floors=self.settings.floors,
            favour_loud=prediction.padded.shape[1] == 1,
            enough_frames=ENOUGH_FRAMES,
            history=prediction.past,
            usable=prediction.usable,
            targets=targets,
        )
