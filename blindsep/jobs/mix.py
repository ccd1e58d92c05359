"""Mixes sources into a recording whose truth is known."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from blindsep import limits
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Span
from blindsep.errors import InputError, OptionError
from blindsep.io.inputs import PathLike
from blindsep.io.recording import Audio, Recording, open_recording, paths_of, resampled
from blindsep.io.text import parse_matrix, read_matrix
from blindsep.io.writer import Track
from blindsep.jobs.checks import check_range
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.models.base import Model
from blindsep.models.compound import Chain, SideBySide
from blindsep.models.matrix import Matrix
from blindsep.models.taps import Taps
from blindsep.simulation.noise import Noisy
from blindsep.simulation.paths import delayed, padded_together, random_matrix, room_responses
from blindsep.words import counted, describe_audio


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
    snr: float | None = None,
) -> Result:
    """Every channel of `sources` is a source. The options are those of `blindsep mix`; times are in ms."""
    delays, ir = np.ravel(delay).tolist(), paths_of(ir)
    echo = [(time, gain) for time, gain in np.reshape(echo, (-1, 2)).tolist()]
    _check(mics, seed, delays, echo, ir, room, snr)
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
    named = [matrix] if isinstance(matrix, str | os.PathLike) else []
    delivery = Delivery("mix", output, [*paths_of(sources), *ir, *named], "mix" if mics > 1 else ["mix"])

    if room is not None:
        responses = room_responses(mics, count, room, recording.rate, rng)
    if gains is None:
        gains = random_matrix(mics, count, rng) if responses is None else np.ones((mics, count))
    stages = _paths(gains, responses, _delays(delays, mics, count) * per_ms)
    if echo:
        times, strengths = np.array([(0, 1), *echo]).T[:, None, None]
        stages.append(SideBySide((delayed(strengths, times * per_ms),) * mics))
    model = Chain(tuple(stages))
    signal = model.applied_to(Span(recording, 0, recording.length + model.reach - model.lookahead))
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


def _paths(gains: Real, responses: Real | None, delays: Real) -> list[Model]:
    if responses is not None:
        return [Taps(responses * gains[..., None])]
    if not delays.any():
        return [Matrix(gains)]
    if delays.size * delays.max() > limits.MAX_MIX_TAPS:
        raise OptionError(f"--delay on this many paths needs over {limits.MAX_MIX_TAPS} taps, the limit.")
    return [delayed(gains[..., None], delays[..., None])]
