"""A player and a spectrogram for each channel of one short stretch, so that the page stays small."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soundfile
import soxr

from blindsep.dsp.arrays import Real, power
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.signal import Samples, Signal
from blindsep.dsp.stft import Stft
from blindsep.report.drawing import canvas, encoded, on_the_clock

SECONDS = 12
MOST_CHANNELS = 8
MP3_RATES = 16000, 32000  # MP3 has only some rates, and higher ones would swell the page
TOP_HZ = 8000  # speech has little above it
RANGE_DB = 70


@dataclass(frozen=True)
class Clip:
    label: str
    mp3: bytes
    jpeg: bytes
    start_s: float
    seconds: float


def clips_of(signals: Sequence[tuple[Signal, Sequence[str]]], start_s: float | None = None) -> list[list[Clip]]:
    """The same seconds of each signal, whose channels have these labels. By default, a lively stretch of the first."""
    first = signals[0][0]
    start = choose_stretches(first, SECONDS, SECONDS)[0][0] if start_s is None else round(max(0, start_s) * first.rate)
    stop = min(start + SECONDS * first.rate, max(first.length, first.rate // 10))
    stretches = [signal.read(start, stop)[:MOST_CHANNELS] for signal, _ in signals]
    peak = max(float(np.abs(stretch).max()) for stretch in stretches) or 1
    start_s, seconds = start / first.rate, (stop - start) / first.rate
    return [
        [
            Clip(label, _mp3(channel, first.rate), _spectrogram(channel, first.rate, start_s), start_s, seconds)
            for label, channel in zip(labels, (0.9 / peak * stretch).astype(np.float32), strict=False)
        ]
        for stretch, (_, labels) in zip(stretches, signals, strict=True)
    ]


def _mp3(samples: Real, rate: int) -> bytes:
    file, new_rate = io.BytesIO(), MP3_RATES[rate > MP3_RATES[0]]
    soundfile.write(file, soxr.resample(samples, rate, new_rate), new_rate, format="MP3")
    return file.getvalue()


def _spectrogram(samples: Real, rate: int, start_s: float) -> bytes:
    stft = Stft.lasting(0.04, rate, overlap=4)
    bins = stft.bins_under(TOP_HZ, rate)
    levels = 10 * np.log10(power(stft.analyse(Samples(samples[None], rate), bins=bins)[:, 0]) * 16000 / rate + 1e-20)
    with canvas(7, 1.9) as figure:
        axes = figure.subplots()
        extent = start_s, start_s + len(samples) / rate, 0, (bins - 1) * rate / stft.size / 1000
        axes.imshow(levels, "magma", vmin=-RANGE_DB, vmax=0, origin="lower", aspect="auto", extent=extent)
        axes.set_ylabel("kHz")
        axes.xaxis.set_major_formatter(lambda seconds, _: on_the_clock(seconds))
        axes.locator_params("x", integer=True)
        return encoded(figure, "jpeg")
