"""Mixes sources into a recording whose truth is known."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from blindsep import limits
from blindsep.dsp.arrays import Real
from blindsep.dsp.resample import resampled
from blindsep.dsp.signal import Signal, Span
from blindsep.errors import InputError, OptionError
from blindsep.io.inputs import PathLike
from blindsep.io.recording import Audio, Recording, open_recording, paths_of
from blindsep.io.text import parse_matrix, read_matrix
from blindsep.io.writer import Track
from blindsep.jobs.checks import check_range
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.models.base import Model
from blindsep.models.compound import SideBySide
from blindsep.models.matrix import Matrix
from blindsep.models.taps import Taps
from blindsep.simulation.layout import Layout
from blindsep.simulation.noise import Noisy
from blindsep.simulation.paths import delayed, padded_together, random_matrix
from blindsep.simulation.sway import REFLECTION_DIRECTIONS
from blindsep.words import counted, describe_audio

USUAL_RT60_S = 0.3  # a furnished room


@one_blas_thread()
def mix(
    sources: Audio,
    output: Output | PathLike | None = None,
    *,
    rate: int | None = None,
    mics: int | None = None,
    matrix: ArrayLike | PathLike | None = None,
    seed: int = 0,
    delay: ArrayLike = (),
    echo: Sequence[tuple[float, float]] = (),
    ir: PathLike | Sequence[PathLike] = (),
    room: float | None = None,
    close: float | None = None,
    sway: float | None = None,
    snr: float | None = None,
) -> Result:
    """Every channel of `sources` is a source. The options are those of `blindsep mix`, in ms and cm."""
    delays, ir = np.ravel(delay).tolist(), paths_of(ir)
    echo = [(time, gain) for time, gain in np.reshape(echo, (-1, 2)).tolist()]
    _check(mics, seed, delays, echo, ir, room, snr)
    _check_places(close, sway, delays, ir)
    room = USUAL_RT60_S if room is None and (close or sway is not None) and not ir else room
    recording, rng = open_recording(sources, rate), np.random.default_rng(seed)
    if not recording.length:
        raise InputError(f"{recording.name} holds no audio.")
    count, per_ms = recording.channels, recording.rate / 1000
    gains = None if matrix is None else _read_gains(matrix, count)
    responses = _measured_responses(ir, recording) if ir else None
    stated = {len(given) for given in (gains, responses) if given is not None} | ({mics} if mics else set())
    if len(stated) > 1:
        raise OptionError("--mics, the rows of --matrix and the channels of --ir disagree on the microphones.")
    mics = stated.pop() if stated else count
    if close and mics != count:
        raise OptionError(f"--close gives each source a microphone, so there are {count}.")
    named = [matrix] if isinstance(matrix, str | os.PathLike) else []
    delivery = Delivery("mix", output, [*paths_of(sources), *ir, *named], "mix" if mics > 1 else ["mix"])

    layout: Layout | None
    if room is not None:
        _check_taps("--room", mics * count * room * recording.rate)
        layout = Layout.in_a_room(mics, count, room, recording.rate, rng, close and close / 100)
    else:
        layout = None if responses is None else Layout.measured(responses, rng)
    if gains is None:
        gains = np.ones((mics, count)) if layout else random_matrix(mics, count, rng)
    paths = _paths(gains, layout, _delays(delays, mics, count) * per_ms)
    times, strengths = np.array([(0, 1), *echo]).T[:, None, None]
    echoes = delayed(strengths, times * per_ms)
    tail = sum(model.reach - model.lookahead for model in (paths, echoes))
    signal: Signal = Span(recording, 0, recording.length + tail)
    if layout and sway:
        _check_taps("--sway", layout.responses.size * (mics + REFLECTION_DIRECTIONS))
        signal = layout.with_sway(signal, gains, sway / 100, rng)
    else:
        signal = paths.applied_to(signal)
    if echo:
        signal = SideBySide((echoes,) * mics).applied_to(signal)
    if snr is not None:
        signal = Noisy(signal, snr, seed)

    summary = (
        f"{counted(count, 'source')} on {counted(mics, 'microphone')}, {describe_audio(signal.length, signal.rate)}"
    )
    if (gains != 1).any():
        summary += '\nmatrix "' + "; ".join(" ".join(f"{gain:g}" for gain in row) for row in gains) + '"'
    notes = recording.notes + recording.conversions
    evidence = {"sources": count, "microphones": mics, "matrix": gains.tolist(), "seed": seed}
    return delivery.audio(Result(summary, evidence, notes, signal=signal), Track.whole(signal, recording.encoding))


def _check(
    mics: int | None,
    seed: int,
    delay: Sequence[float],
    echo: Sequence[tuple[float, float]],
    ir: Sequence[PathLike],
    room: float | None,
    snr: float | None,
) -> None:
    check_range("--mics", mics, 1, limits.MAX_CHANNELS)
    check_range("--seed", seed, 0, 2**32 - 1)
    check_range("--room", room, limits.MIN_RT60_S, limits.MAX_RT60_S, " s")
    check_range("--snr", snr, -60, 200, " dB")
    for milliseconds in delay:
        check_range("--delay", milliseconds, 0, limits.MAX_DELAY_MS, " ms")
    for milliseconds, gain in echo:
        check_range("--echo", milliseconds, 0, limits.MAX_DELAY_MS, " ms")
        check_range("--echo gain", gain, -10, 10)
    if sum(map(bool, (delay, ir, room))) > 1:
        raise OptionError("--delay, --ir and --room each describe the paths to the microphones. Give one of them.")


def _read_gains(matrix: ArrayLike | PathLike, sources: int) -> Real:
    """From numbers, from text, or from the file that the text names."""
    if isinstance(matrix, str) and not os.path.exists(matrix) and not set(matrix) - set("0123456789eE+-−.,;[] \t\r\n"):  # noqa: PTH110
        gains = parse_matrix(matrix)
    else:
        gains = read_matrix(matrix) if isinstance(matrix, str | os.PathLike) else np.array(matrix, float, ndmin=2)
    if gains.ndim != 2 or gains.shape[1] != sources or len(gains) > limits.MAX_CHANNELS:
        raise OptionError(
            f"--matrix is {' by '.join(map(str, gains.shape))}, for {counted(sources, 'source')}. "
            f"It needs a column for each source, and a row for each of up to {limits.MAX_CHANNELS} microphones."
        )
    check_range("--matrix entry", np.abs(gains).max(), 0, 1e6)
    return gains


def _measured_responses(files: Sequence[PathLike], sources: Recording) -> Real:
    if len(files) != sources.channels:
        raise OptionError(f"--ir is given {counted(len(files), 'time')}. Give it once for each of {sources.channels}.")
    responses = [open_recording(file) for file in files]
    for response in responses:
        if not 0 < response.seconds <= limits.MAX_DELAY_MS / 1000 or response.channels != responses[0].channels:
            raise InputError(
                f"{response.name}: every --ir has a channel for each microphone, "
                f"and lasts up to {limits.MAX_DELAY_MS / 1000:g} s."
            )
    return padded_together([resampled(h, sources.rate).whole() * (h.rate / sources.rate) for h in responses])


def _delays(given: Sequence[float], mics: int, sources: int) -> Real:
    """(microphone, source) from a delay for each path, one for each microphone, or one step between microphones."""
    if len(given) == mics * sources:
        return np.reshape(given, (mics, sources))
    if len(given) not in (0, 1, mics):
        raise OptionError(
            f"Give --delay once, once for each of {mics} microphones, or for each of {mics * sources} paths."
        )
    each = np.array(given) if len(given) == mics else np.arange(mics) * sum(given)
    return np.repeat(each[:, None], sources, axis=1)


def _check_places(close: float | None, sway: float | None, delay: Sequence[float], ir: Sequence[PathLike]) -> None:
    check_range("--close", close, limits.MIN_CLOSE_CM, limits.MAX_CLOSE_CM, " cm")
    check_range("--sway", sway, 0, limits.MAX_SWAY_CM, " cm")
    if close and (delay or ir):
        raise OptionError("--close places the microphones in a simulated room. Leave out --delay and --ir.")
    if sway is not None and delay:
        raise OptionError("--sway needs a room, simulated or from --ir. Leave out --delay.")


def _check_taps(option: str, count: float) -> None:
    if count > limits.MAX_MIX_TAPS:
        raise OptionError(f"{option} on this many paths needs over {limits.MAX_MIX_TAPS} taps, the limit.")


def _paths(gains: Real, layout: Layout | None, delays: Real) -> Model:
    if layout:
        return Taps(layout.responses * gains[..., None])
    if not delays.any():
        return Matrix(gains)
    _check_taps("--delay", delays.size * delays.max())
    return delayed(gains[..., None], delays[..., None])
