"""Refines a matrix for each STFT bin into FIR filters that are longer than any window.

In an STFT one window sets both the filter's length and the time over which a source's variance is taken as constant.
Here the filters are products in a spectrum many seconds long, so they act exactly, while the variances follow short
frames and see every gap between syllables. The objective is still AuxIVA's likelihood. The method is this project's
own, and fir_descent.py has its steps.

The spectrum is cut into ranges of bands, and each is refined alone. Matrices are (row, column, point), as there.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blindsep.bss.demixing import Demixing
from blindsep.bss.fir_descent import FirDescent
from blindsep.bss.microphones import Assignment, assign_microphones
from blindsep.bss.projection_back import projection_back
from blindsep.bss.source_model import SourceModel
from blindsep.bss.subbands import Subbands
from blindsep.dsp.arrays import SILENT_POWER, Complex, Integers, Real, fast_length, power, unit_scale
from blindsep.dsp.convergence import has_converged
from blindsep.dsp.parallel import spread
from blindsep.dsp.smoothing import moving_mean
from blindsep.dsp.stacks import invert, multiply, transform
from blindsep.models.base import check_array

NEARBY = SourceModel(bins=3, frames=3)  # nine cells estimate a variance, and still resolve pitch and syllables
FRAME_S = 0.064  # shorter than a syllable
SEGMENT_S = 13  # the samples are transformed in segments of up to this, which is long beside the filters
GAP_FRAMES = 10  # of silence, so that the end of a segment does not ring into its start
RANGE_BANDS = 64  # about a kilohertz, whose arrays are small enough to be worked on side by side
MARGIN_BANDS = 2  # at each end of a range, where the subbands are not undone exactly
OFFSET_POINTS = 3  # the lowest, about 1 Hz in all
LOUDEST = 2.0  # an output's power over its microphone's; two sources that cancel there make it a little over 1
GUARD_POINTS = 9  # that ratio is taken over this many points, so that one dip of the microphone does not set it off


@dataclass(frozen=True, eq=False)
class FirDemixing:
    taps: Real
    """(output, channel, lag), projected back"""
    lead: int
    """The index of the tap at no delay."""
    microphones: Integers
    """The channel at which each output is heard."""
    objective: tuple[float, ...]
    """The log-likelihood in each sweep, as a mean over the ranges that had the most. It may jump between rounds."""
    converged: bool


def refine_fir(
    samples: Real,
    rate: int,
    initial: Demixing,
    assignment: Assignment | None = None,
    *,
    source_model: SourceModel = NEARBY,
    iterations: int = 6,
    rounds_from: tuple[float, ...] = (1e-6, 1e-3),
    frame: int | None = None,
    filter_frames: int = 40,
    decay_s: tuple[float, float] = (0.08, 0.17),
) -> FirDemixing:
    """Turns the result of `auxiva` or `aligned_auxiva` into long filters, and improves them.

    Args:
        samples: (channel, sample), centred.
        rate: in Hz.
        initial: matrices for all bins of an STFT of these samples, in one order.
        assignment: what each output is to hold. By default, each source at the microphone where it is loudest.
        source_model: how the powers in short frames give λ.
        iterations: sweeps in each round.
        rounds_from: a range gets one round for each of these parts of the loudest range's power that it reaches.
        frame: the short frames' length in samples, an even divisor of the STFT's. By default, the nearest to 64 ms.
        filter_frames: the filters' length in such frames.
        decay_s: how fast one step dies away before and after the instant. Steps add up to longer filters.
    """
    check_array("samples", samples, 2)
    size = 2 * (len(initial.demixing) - 1)
    frame = frame or min((n for n in range(2, size + 1, 2) if size % n == 0), key=lambda n: abs(n - FRAME_S * rate))
    assignment = assignment or assign_microphones(power(initial.mixing).sum(0).T)
    square = _squared_up(initial, assignment.own_channels)
    spectrum, step = _long_spectrum(samples, rate, frame)
    subbands, filter_frames = Subbands(step), min(step, filter_frames)
    lags_s = np.fft.fftfreq(RANGE_BANDS * step, rate / (step * frame))
    taper = np.exp(-np.maximum(-lags_s / decay_s[0], lags_s / decay_s[1]).clip(max=20)).astype(np.float32)
    starts = range(-MARGIN_BANDS, frame // 2 - MARGIN_BANDS + 1, RANGE_BANDS - 2 * MARGIN_BANDS)
    levels = np.array([np.median(power(_range_of(spectrum, start, step)[..., ::7])) for start in starts])

    def refine(index: int) -> tuple[Complex, list[float]]:
        heard, likelihoods = _range_of(spectrum, starts[index], step), []
        demixing = _regrid(_range_of(square, starts[index], size // frame), RANGE_BANDS * step, _hann_overlap)
        for turn in range(np.searchsorted(np.multiply(rounds_from, levels.max()), levels[index])):
            if turn:  # each row as its own channel hears it again, since the variances' floors compare the rows
                rows = np.arange(len(demixing))
                demixing = _limited(_projected_back(demixing, rows, invert(demixing)), heard, rows, 0.5)
            descent = FirDescent(demixing, heard, subbands, taper, source_model)
            likelihoods += descent.run(_moves(assignment.own_channels, len(heard), with_spare=turn > 0), iterations)
            demixing = descent.demixing
        filters = _output_filters(demixing, assignment)
        filters = _limited(filters, heard, assignment.microphones, 1 / len(assignment.outputs))
        filters = _regrid(filters, RANGE_BANDS * filter_frames, _flat_top)
        return filters[..., MARGIN_BANDS * filter_frames : -MARGIN_BANDS * filter_frames], likelihoods

    ranges, histories = zip(*spread(refine, range(len(starts))), strict=True)
    length = filter_frames * frame
    taps = np.fft.irfft(_passing_offsets(np.concatenate(ranges, axis=2), assignment), length, norm="ortho")
    taps = np.roll(taps, length // 2, axis=2) / length**0.5
    most = max(map(len, histories))
    objective = np.mean([history for history in histories if len(history) == most], axis=0).tolist()
    return FirDemixing(taps, length // 2, assignment.microphones, tuple(objective), has_converged(objective))


def _squared_up(initial: Demixing, own_channels: Integers) -> Complex:
    """A square demixing with each source in the row of its own channel. The spare rows hold what no source explains."""
    rows: Complex = np.eye(initial.mixing.shape[1], dtype=np.complex64) - initial.mixing @ initial.demixing
    rows[:, own_channels] = projection_back(initial.demixing, own_channels, initial.mixing)
    return rows.transpose(1, 2, 0)


def _projected_back(demixing: Complex, microphones: Integers, mixing: Complex) -> Complex:
    return projection_back(demixing.transpose(2, 0, 1), microphones, mixing.transpose(2, 0, 1)).transpose(1, 2, 0)


def _output_filters(demixing: Complex, assignment: Assignment) -> Complex:
    """From a square demixing to (output, channel, point): each source, and a share of what the spare rows hold."""
    mixing, own = invert(demixing), assignment.own_channels
    filters = np.zeros((len(assignment.microphones), *demixing.shape[1:]), demixing.dtype)
    filters[assignment.outputs] = _projected_back(demixing[own], assignment.heard_at, mixing[:, own])
    if len(spare := np.setdiff1d(np.arange(len(demixing)), own)):
        filters += assignment.residual_share * multiply(mixing[np.ix_(assignment.microphones, spare)], demixing[spare])
    return filters


def _limited(filters: Complex, spectrum: Complex, microphones: Integers, share: float) -> Complex:
    """Where the sources look alike, inverting makes outputs louder than their microphones: there they get a share."""
    outputs = moving_mean(power(transform(filters[:, :, None], spectrum)).sum(1), GUARD_POINTS)
    inputs = moving_mean(power(spectrum).sum(1), GUARD_POINTS)[microphones]
    kept = np.minimum(1, LOUDEST * inputs / (outputs + SILENT_POWER))
    for microphone in np.unique(microphones):  # outputs that add up to one microphone must still do so
        kept[microphones == microphone] = kept[microphones == microphone].min(0)
    filters = filters * kept[:, None]
    filters[np.arange(len(filters)), microphones] += share * (1 - kept)
    return filters


def _passing_offsets(responses: Complex, assignment: Assignment) -> Complex:
    """The samples were centred, so nothing was learnt of an offset, which the filters might otherwise amplify."""
    plain = assignment.residual_share * np.eye(responses.shape[1])[assignment.microphones, :, None]
    lowest = responses[..., :OFFSET_POINTS]
    lowest += (plain - lowest) * np.linspace(1, 0, OFFSET_POINTS, endpoint=False)
    return responses


def _long_spectrum(samples: Real, rate: int, frame: int) -> tuple[Complex, int]:
    """(channel, segment, point) near unit level, and the segments' length in frames, which is the points to a band."""
    channels, length = samples.shape
    count = int(np.ceil(length / rate / SEGMENT_S))
    size, scale = length // count, unit_scale(samples)
    step = fast_length(size // frame + GAP_FRAMES)
    spectrum = np.empty((channels, count, step * frame // 2 + 1), np.complex64)

    def fill(channel: int) -> None:
        segments = samples[channel, : count * size].reshape(count, size)
        spectrum[channel] = np.fft.rfft(scale * segments, step * frame, norm="ortho")

    spread(fill, range(channels))
    return spectrum, step


def _range_of(spectrum: Complex, band: int, points: int) -> Complex:
    """The range from `band` on, at `points` to a band. A real signal's spectrum is mirrored beyond both ends."""
    last = spectrum.shape[-1] - 1
    places = np.arange(band * points, (band + RANGE_BANDS) * points) % (2 * last)
    values: Complex = spectrum.take(np.minimum(places, 2 * last - places), axis=-1)
    np.conjugate(values, out=values, where=places > last)
    return values


def _moves(own: Integers, channels: int, with_spare: bool) -> list[tuple[int, Integers]]:
    """Spare rows are cleaned of the sources. Only then can they serve to clean the sources of noise."""
    spare = np.setdiff1d(np.arange(channels), own)
    usable = np.arange(channels) if with_spare and len(own) > 1 else own
    moves = [(row, own) for row in spare.tolist()] + [(row, usable[usable != row]) for row in own.tolist()]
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
