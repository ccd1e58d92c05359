"""The excerpt that a room is learnt from, and the STFTs in which it is looked at."""

import numpy as np

from blindsep.bss.fir_refinement import FRAME_S
from blindsep.dsp.arrays import Complex, fast_length
from blindsep.dsp.excerpt import Excerpt
from blindsep.dsp.signal import Samples, Signal
from blindsep.dsp.stft import Stft

EXCERPT_S, PER_CHANNEL_S = 30, 8  # the longer of the two, so that each talker is heard for some sentences
PART, LONGEST_S = 1 / 8, 90  # a long recording can afford more
STRETCH_S = 5, 10  # each join between stretches misleads the fit, so they grow with the recording
MOST_VALUES = 2**24  # bounds the memory
DENSE_VALUES = 2**21  # up to here, twice as many frames are affordable
WINDOW_UNITS = 8  # half a second, about a room's reverberation time
LEAST_WINDOWS = 15  # with fewer in a recording, the order of the bins cannot be told


def room_excerpt(signal: Signal, copies: int = 1) -> Excerpt:
    """`copies` is for work whose memory is that many times the excerpt's."""
    affordable_s = MOST_VALUES / (signal.rate * signal.channels * copies)
    seconds = min(max(EXCERPT_S, PER_CHANNEL_S * signal.channels, min(LONGEST_S, PART * signal.seconds)), affordable_s)
    stretch_s = float(np.clip(PART * signal.seconds / 5, *STRETCH_S))
    return Excerpt.of(signal, seconds, min(stretch_s, seconds / signal.channels))


def unit_of(excerpt: Excerpt) -> int:
    """The frame of `refine_fir`. Every window is a whole number of these, so that their spectra share a grid."""
    return 2 * fast_length(max(1, round(excerpt.rate * min(FRAME_S, excerpt.seconds / 2 / LEAST_WINDOWS) / 2)))


def longest_stft(
    excerpt: Excerpt, overlap: int, least_windows: int = LEAST_WINDOWS, most_units: int = WINDOW_UNITS
) -> Stft:
    """The longest window that leaves enough frames."""
    unit = unit_of(excerpt)
    size = unit * int(np.clip(excerpt.samples.shape[1] // (least_windows * unit), 2, most_units))
    return Stft(size, size // overlap)


def demixing_stft(excerpt: Excerpt, sources: int) -> Stft:
    """Up to twice as long where each source has frames enough. Frames overlap more where they are few."""
    units = excerpt.samples.shape[1] // (LEAST_WINDOWS * sources * unit_of(excerpt))
    overlap = 4 if excerpt.samples.size <= DENSE_VALUES else 2
    return longest_stft(excerpt, overlap, most_units=int(np.clip(units, WINDOW_UNITS, 2 * WINDOW_UNITS)))


def spectra_of(excerpt: Excerpt, stft: Stft, top_hz: float = np.inf) -> Complex:
    signal = Samples(excerpt.samples, excerpt.rate)
    return stft.analyse_runs(signal, [stft.frames_over(0, signal.length)], stft.bins_under(top_hz, excerpt.rate))
