"""From the first estimate to the final taps: cuts the spectrum into ranges, and refines each on its own."""

from collections.abc import Callable

import numpy as np

from blindsep.bss.fir_descent import Descent, as_heard, restrained
from blindsep.bss.microphones import Seats
from blindsep.bss.subbands import Subbands
from blindsep.dsp.arrays import Complex, Integers, Real, fast_length, power
from blindsep.dsp.parallel import spread
from blindsep.models.taps import Taps
from blindsep.pipeline.separation.room_frames import Study

SEGMENT_S = 13
GAP_UNITS = 10  # of silence, so that the end of a segment does not ring into its start
TAP_UNITS, FEWER_TAP_UNITS = 40, 24
MANY_FILTERS = 25  # from here on, the filters' length decides how much memory applying them takes
RANGE_BANDS, MARGIN_BANDS = 64, 2
OFFSET_POINTS = 3
SWEEPS = 6
ROUNDS_FROM = (1e-6, 1e-3)
"""A range gets one round for each of these parts of the loudest range's power that it reaches."""


def fit_taps(study: Study, first: Complex, seats: Seats) -> tuple[Taps, tuple[float, ...]]:
    """`first` is a square unmixing, as (row, channel, bin). Also returns the log-likelihood at each sweep."""
    spectrum, step = _long_spectrum(study)
    subbands, seconds = Subbands(step), step * study.unit / study.rate
    bins = 2 * (first.shape[2] - 1) // study.unit
    tap_units = min(step, TAP_UNITS if len(seats.voices) * len(first) < MANY_FILTERS else FEWER_TAP_UNITS)
    kept = RANGE_BANDS - 2 * MARGIN_BANDS
    starts = range(-MARGIN_BANDS, study.unit // 2 - MARGIN_BANDS + 1, kept)
    levels = np.array([np.median(power(_cut(spectrum, start, step)[..., ::7])) for start in starts])

    def refine(index: int) -> tuple[Complex, list[float]]:
        heard, likelihoods = _cut(spectrum, starts[index], step), []
        unmixing = _regrid(_cut(first, starts[index], bins), RANGE_BANDS * step, _hann_overlap)
        for turn in range(np.searchsorted(np.multiply(ROUNDS_FROM, levels.max()), levels[index])):
            descent = Descent(as_heard(unmixing, heard) if turn else unmixing, heard, subbands, seconds)
            likelihoods += descent.run(_moves(seats.owned, len(heard), with_spare=turn > 0), SWEEPS)
            unmixing = descent.unmixing
        filters = restrained(seats.filters(unmixing), heard, seats.microphones, 1 / len(seats.owned))
        filters = _regrid(filters, RANGE_BANDS * tap_units, _flat_top)
        return filters[..., MARGIN_BANDS * tap_units : -MARGIN_BANDS * tap_units], likelihoods

    ranges, histories = zip(*spread(refine, range(len(starts))), strict=True)
    count = tap_units * study.unit
    responses = _passing_offsets(np.concatenate(ranges, axis=2), seats)
    taps = np.fft.irfft(responses, count, norm="ortho")
    taps *= (study.gains[seats.microphones, None] / study.gains / count**0.5)[..., None]
    longest = max(map(len, histories))
    objective = np.mean([history for history in histories if len(history) == longest], axis=0)
    return Taps(np.roll(taps, count // 2, axis=2), count // 2), tuple(objective.tolist())


def _passing_offsets(responses: Complex, seats: Seats) -> Complex:
    """The excerpt was centred, so nothing was learnt of an offset, which the filters might otherwise amplify."""
    plain = seats.share * np.eye(responses.shape[1])[seats.microphones, :, None]
    lowest = responses[..., :OFFSET_POINTS]
    lowest += (plain - lowest) * np.linspace(1, 0, OFFSET_POINTS, endpoint=False)
    return responses


def _long_spectrum(study: Study) -> tuple[Complex, int]:
    """(channel, segment, point), and the segments' length in units, which is also the points to a band."""
    channels, length = study.samples.shape
    count = int(np.ceil(study.seconds / SEGMENT_S))
    size = length // count
    step = fast_length(size // study.unit + GAP_UNITS)
    spectrum = np.empty((channels, count, step * study.unit // 2 + 1), np.complex64)

    def fill(channel: int) -> None:
        segments = study.samples[channel, : count * size].reshape(count, size)
        spectrum[channel] = np.fft.rfft(segments, step * study.unit, norm="ortho")

    spread(fill, range(channels))
    return spectrum, step


def _cut(spectrum: Complex, band: int, points: int) -> Complex:
    """The range from `band` on, at `points` to a band. A real signal's spectrum is mirrored beyond both ends."""
    last = spectrum.shape[-1] - 1
    places = np.arange(band * points, (band + RANGE_BANDS) * points) % (2 * last)
    values: Complex = spectrum.take(np.minimum(places, 2 * last - places), axis=-1)
    np.conjugate(values, out=values, where=places > last)
    return values


def _moves(owned: Integers, channels: int, with_spare: bool) -> list[tuple[int, Integers]]:
    """Spare rows are cleaned of the sources. Only then can they serve to clean the sources of noise."""
    spare = np.setdiff1d(np.arange(channels), owned)
    helpers = np.arange(channels) if with_spare and len(owned) > 1 else owned
    moves = [(row, owned) for row in spare.tolist()] + [(row, helpers[helpers != row]) for row in owned.tolist()]
    return [(row, others) for row, others in moves if len(others)]


def _regrid(responses: Complex, points: int, taper: Callable[[Real], Real]) -> Complex:
    """The same responses on another number of points. The lags that both grids hold are weighted by `taper`."""
    lags = np.fft.ifft(responses, norm="ortho")
    half = min(points, lags.shape[-1]) // 2
    common = np.arange(-half, half)
    weights = taper(np.abs(common) / half) * (points / lags.shape[-1]) ** 0.5
    moved = np.zeros((*lags.shape[:-1], points), np.complex64)
    moved[..., common] = lags[..., common] * weights.astype(np.float32)
    return np.fft.fft(moved, norm="ortho")


def _hann_overlap(lag: Real) -> Real:
    """How much of each lag, as a part of half a window, a product in an STFT really applies."""
    overlap: Real = (2 + np.cos(np.pi * lag)) / 3 * (1 - lag / 2) + np.sin(np.pi * lag) / (2 * np.pi)
    return overlap


def _flat_top(lag: Real) -> Real:
    taper: Real = np.sin(np.pi / 2 * np.minimum(1, 3 * (1 - lag))) ** 2
    return taper
