"""Guesses when a second recorder started, from the moments at which sounds begin in each band."""

import numpy as np

from blindsep.dsp.arrays import TINY, Real, fast_length, power
from blindsep.dsp.parallel import spread
from blindsep.dsp.signal import Signal
from blindsep.dsp.stft import Stft
from blindsep.limits import MAX_OFFSET_S

HOP_S = 0.016
BAND_EDGES_HZ = 150, 350, 600, 900, 1300, 1800, 2400, 3100, 3900
PROBE_S = 60
PROBES = 3
FRAMES_AT_ONCE = 1024


def likely_starts(first: Signal, second: Signal) -> list[tuple[float, float]]:
    """A few guesses: the first's sample at which the second started, and the sample around which that holds."""
    stft = Stft.lasting(2 * HOP_S, first.rate)
    hop, probe = stft.hop, round(PROBE_S / HOP_S)
    # Whichever started later, the two overlap within this stretch.
    searched = round((MAX_OFFSET_S + PROBES * PROBE_S) * first.rate)
    ours, theirs = (_onsets(signal, stft, min(signal.length, searched) // hop) for signal in (first, second))
    short, long, sign = (theirs, ours, 1) if theirs.shape[1] <= ours.shape[1] else (ours, theirs, -1)
    size = fast_length(long.shape[1] + probe)
    spectrum = np.fft.rfft(long, size)
    guesses = []
    for begin in np.unique(np.linspace(0, max(0, short.shape[1] - probe), PROBES).astype(int)).tolist():
        piece = short[:, begin : begin + probe]
        found = int(np.fft.irfft((spectrum * np.fft.rfft(piece, size).conj()).sum(0), size).argmax())
        found -= size * (found >= long.shape[1])
        guesses.append(
            (float(sign * (found - begin) * hop), ((found if sign > 0 else begin) + piece.shape[1] / 2) * hop)
        )
    return guesses


def _onsets(signal: Signal, stft: Stft, frames: int) -> Real:
    """(band, frame): the change of level, which does not depend on how loud a recorder hears a talker."""
    edges = np.unique(np.minimum(np.array(BAND_EDGES_HZ) * stft.size // signal.rate, stft.bins))

    def levels(first: int) -> Real:
        spectra = stft.analyse(signal, range(first, min(first + FRAMES_AT_ONCE, frames)), int(edges[-1]))
        return np.add.reduceat(power(spectra[:, 0]), edges[:-1])

    bands = np.concatenate(spread(levels, range(0, frames, FRAMES_AT_ONCE)), axis=1)
    rises = np.diff(np.log(bands + 1e-5 * bands.mean(1, keepdims=True) + TINY), prepend=0)[:, 2:].clip(0, 2)
    return np.pad(rises - rises.mean(1, keepdims=True), [(0, 0), (2, 0)])
