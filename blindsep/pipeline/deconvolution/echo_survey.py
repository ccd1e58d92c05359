"""Looks for echoes all along a recording, so that one which comes late, or changes, is found too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blindsep.dereverb.cepstrum import SHORTEST_S, Cepstrum, Peak
from blindsep.dereverb.echo_estimation import EchoEstimate, estimate_echoes
from blindsep.dereverb.echo_shapes import gain_of
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import slices, spread
from blindsep.dsp.signal import Channels, Signal
from blindsep.models.echoes import Echo

WINDOW_S = 5  # holds an echo of the default 2 s, and is short enough to place one that comes and goes
FITTED_S = 16  # bounds the cost of one estimate
MOST_PATHS = 24  # each is tried on the whole recording
MANY_WINDOWS, GLANCE = 36, 3  # past three minutes, every third window is read first, and the rest only after a peak
ALIKE = 0.6  # a window whose peak is this part of another's has the same echo, with a pause in it


class Window(NamedTuple):
    start: int
    stop: int
    level: float
    peaks: list[Peak]

    def size_at(self, delay: float, rate: int) -> float:
        return max((abs(peak.gain) for peak in self.peaks if abs(peak.delay - delay) < SHORTEST_S * rate), default=0)


class EchoPath(NamedTuple):
    """The echoes that one channel has for a time, and the stretch in which they were found."""

    estimate: EchoEstimate
    start: int
    stop: int

    @property
    def echoes(self) -> tuple[Echo, ...]:
        return self.estimate.echoes


def survey_echoes(narrow: Narrowed, longest: int) -> list[list[EchoPath]]:
    """Each channel's echo paths, with delays of up to `longest` samples."""

    def look(part: slice) -> list[Window]:
        return [
            Window(part.start, part.stop, float(row.std(dtype=float)), Cepstrum(row, narrow.rate, longest).peaks[:4])
            for row in narrow.read(part.start, part.stop)
        ]

    parts = slices(narrow.length, max(WINDOW_S * narrow.rate, 5 * longest // 2))
    seen = dict(zip(range(0, len(parts), GLANCE), spread(look, parts[::GLANCE]), strict=True))
    peaks = (peak for windows in seen.values() for window in windows for peak in window.peaks)
    if len(parts) > MANY_WINDOWS and not any(peak.convincing for peak in peaks):
        return [[] for _ in range(narrow.channels)]
    by_time = spread(lambda index: seen.get(index) or look(parts[index]), range(len(parts)))
    by_channel = list(zip(*by_time, strict=True))
    return spread(lambda k: _paths(one_channel(narrow, k), by_channel[k], longest), range(narrow.channels))


def one_channel(narrow: Narrowed, channel: int) -> Narrowed:
    """Without the cost of narrowing the others."""
    return Narrowed(Channels(narrow.signal, [channel]))


def fitted_length(rate: int, longest: int) -> int:
    """The samples for one estimate: several times the longest delay."""
    return max(FITTED_S * rate, 5 * longest)


def _paths(channel: Signal, windows: Sequence[Window], longest: int) -> list[EchoPath]:
    """Fits the run of windows round each convincing peak that no path explains yet, the most prominent first."""
    rate, paths, refused = channel.rate, list[EchoPath](), list[float]()
    count = fitted_length(rate, longest) // windows[0].stop

    def fit(run: range) -> EchoPath:
        start, stop = windows[run[0]].start, windows[run[-1]].stop
        return EchoPath(estimate_echoes(channel.read(start, stop)[0], rate, max_delay=longest), start, stop)

    # Music's beat makes peaks too, so the fits that come to nothing are counted.
    patience = 2 + round(channel.seconds / 60) ** 0.5
    seeds = [index for index, window in enumerate(windows) if window.peaks and window.peaks[0].convincing]
    tried: list[range] = []
    for seed in sorted(seeds, key=lambda index: -windows[index].peaks[0].prominence):
        window, peak = windows[seed], windows[seed].peaks[0]
        if len(refused) >= patience or len(paths) == MOST_PATHS:
            break
        if _explained(window, paths, rate) or any(abs(peak.delay - delay) < 1 for delay in refused):
            continue
        alike = [other.size_at(peak.delay, rate) > ALIKE * abs(peak.gain) for other in windows]
        if (run := _run_around(seed, alike, count)) in tried:
            continue
        tried.append(run)
        path = fit(run)
        if path.echoes and not any(_same(path, other) for other in paths):
            paths.append(path)
        else:
            refused.append(peak.delay)
    # A faint echo may show only in a longer stretch.
    levels = np.convolve([window.level**0.5 for window in windows], np.ones(min(count, len(windows))), "valid")
    run = range(len(windows))[int(levels.argmax()) :][:count]
    if not paths and len(run) > 1 and run not in tried and levels.any() and (path := fit(run)).echoes:
        paths.append(path)
    return paths


def _run_around(seed: int, alike: Sequence[bool], count: int) -> range:
    """Up to `count` neighbouring windows that are alike."""
    first = last = seed
    while last - first + 1 < count and first > 0 and alike[first - 1]:
        first -= 1
    while last - first + 1 < count and last + 1 < len(alike) and alike[last + 1]:
        last += 1
    return range(first, last + 1)


def _explained(window: Window, paths: Sequence[EchoPath], rate: int) -> bool:
    """Whether a known echo makes one of the window's highest peaks, at about its own size."""
    highest = abs(window.peaks[0].gain)
    return any(
        0.7 * highest < window.size_at(echo.peak, rate) < 1.5 * gain_of(echo, rate) and _has_delay(window, echo)
        for path in paths
        for echo in path.echoes
    )


def _has_delay(window: Window, echo: Echo) -> bool:
    """To within a sample, which an echo that drifts soon leaves."""
    return any(abs(peak.delay - echo.delay) < 0.5 + len(echo.shape) / 2 for peak in window.peaks)


def _same(path: EchoPath, other: EchoPath) -> bool:
    return len(path.echoes) == len(other.echoes) and all(
        abs(one.delay - two.delay) < 0.1 and abs(one.shape.sum() - two.shape.sum()) < 0.05
        for one, two in zip(path.echoes, other.echoes, strict=True)
    )
