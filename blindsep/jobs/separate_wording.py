"""Puts a separation, or its failure, into words and JSON values. `numbers` are what the user calls each channel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from blindsep.errors import BlindsepError, InputError, OptionError
from blindsep.jobs.result import Result
from blindsep.limits import MAX_ROOM_CHANNELS, MAX_SOURCES
from blindsep.pipeline.prepare import Redundancy
from blindsep.pipeline.separation.matrix import SUREST_DB
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Doubt, InseparableError, Obstacle, Separation
from blindsep.words import counted

NEEDS_TWO = "Separation needs at least two microphones that recorded at the same time."
DOUBTS = {
    Doubt.DELAYS: "the channels differ by delays, as in a room; leave out --method matrix",
    Doubt.GAUSSIAN_SOURCES: "two or more sources are steady white Gaussian noise, which no method can tell apart",
    Doubt.SUB_GAUSSIAN_SOURCE: (
        "a source is flatter than Gaussian, which this sigmoid cannot unmix; try --nonlinearity extended"
    ),
    Doubt.SAME_SOUNDS: "the outputs hold the same sounds, as the two sides of a finished song do",
    Doubt.MUCH_LEAKAGE: "there are more than {sources} sources (see --sources), or there is much noise",
    Doubt.NOT_CONVERGED: "the fit did not settle; a longer recording may help",
    Doubt.TOO_LITTLE_SOUND: "{seconds:.1f} s is too little to learn a room from",
    Doubt.TOO_MUCH_OVERLAP: "there are more sources than microphones, and they overlap too much",
    Doubt.STEADY_NOISE: "there is much steady noise, or there are more than {sources} sources (see --sources)",
    Doubt.UNEXPLAINED: "the sources move, share one direction, or are more than {sources} (see --sources)",
}


def describe_separation(fit: Separation, numbers: Sequence[int]) -> Result:
    """What the fit found. The job adds what it knows of the recording."""
    if fit.method == "none":
        return Result.of(fit, "nothing learnt yet, so the microphones are passed through", {"sources": 0})
    return Result.of(fit, _summary(fit), _evidence(fit, numbers), tuple(_notes(fit, numbers)))


def describe_improvement(gains_db: Sequence[float | None]) -> str:
    """A further line for the summary, or nothing."""
    if len(gains_db) < 2 or all(gain is None for gain in gains_db):
        return ""
    figures = ("-" if gain is None else f"{gain:.0f}{'+' if gain == SUREST_DB else ''}" for gain in gains_db)
    return f"\nestimated improvement: {', '.join(figures)} dB"


@contextmanager
def explaining_obstacles(name: str, rate: int, numbers: Sequence[int], options: SeparationOptions) -> Iterator[None]:
    try:
        yield
    except InseparableError as error:
        raise _refusal(error, name, rate, numbers, options) from error


def _summary(fit: Separation) -> str:
    sources = counted(fit.sources, "source")
    if fit.method == "infomax":
        found = f"a plain mixture of {sources}, by the paper's rule"
    elif fit.method == "matrix":
        found = f"a plain mixture of {sources}"
    elif fit.panned:
        found = f"a panned mix of {sources}"
    elif len(fit.microphones) == 1:
        found = f"{sources} in a room, so there is nothing to separate"
    else:
        found = f"{sources} in a room"
    return f"{found}, dereverberated" if fit.dereverberated else found


def _evidence(fit: Separation, numbers: Sequence[int]) -> dict[str, Any]:
    evidence = {
        "method": fit.method,
        "sources": fit.sources,
        "microphones": [numbers[channel] for channel in fit.microphones],
        "quality_db": list(fit.quality_db),
        "converged": fit.converged,
    }
    if fit.method == "room":
        evidence["window_ms"] = round(1000 * fit.window_s)
    if fit.changes_s:
        evidence["changes_s"] = [round(time, 1) for time in fit.changes_s]
    if fit.dereverberated is not None:
        evidence["dereverberated"] = fit.dereverberated
    if fit.late_db is not None:
        evidence["late_db"] = round(fit.late_db, 1)
    return evidence


def _notes(fit: Separation, numbers: Sequence[int]) -> Iterator[str]:
    yield from _redundant(fit.redundancy, numbers)
    if fit.doubt:
        yield "the separation is poor: " + DOUBTS[fit.doubt].format(sources=fit.sources, seconds=fit.learnt_from_s)
    if fit.changes_s:
        yield f"followed a talker or microphone that moved, at {', '.join(f'{time:.1f}' for time in fit.changes_s)} s"
    if fit.dereverberated is False:
        yield "there was no reverberation to remove"
    if fit.unseparated_s:
        spans = ", ".join(f"{start:.1f} to {stop:.1f} s" for start, stop in fit.unseparated_s)
        yield f"not separated from {spans}: too little was recorded together there"


def _redundant(redundancy: Redundancy | None, numbers: Sequence[int]) -> Iterator[str]:
    if redundancy:
        yield from (f"channel {numbers[channel]} is silent" for channel in redundancy.dead)
        for copy, original in sorted(redundancy.copies.items()):
            yield f"channel {numbers[copy]} is a copy of channel {numbers[original]}"


def _refusal(
    error: InseparableError, name: str, rate: int, numbers: Sequence[int], options: SeparationOptions
) -> BlindsepError:
    match error.obstacle:
        case Obstacle.TOO_SHORT:
            return InputError(
                f"{name} is too short: {counted(error.count, 'sample')}. "
                f"Separation needs at least {error.needed / rate:.2f} s, and does better with several seconds."
            )
        case Obstacle.SILENT:
            return InputError(f"{name} is silent: there is nothing to separate.")
        case Obstacle.ONE_CHANNEL:
            reasons = "; ".join(_redundant(error.redundancy, numbers))
            return InputError(f"{name} is one channel in effect: {reasons}. {NEEDS_TWO}")
        case Obstacle.SILENT_REFERENCE:
            return OptionError(f"--reference {numbers[options.reference or 0]} is a silent channel. Choose another.")
        case Obstacle.MORE_SOURCES_THAN_CHANNELS if options.method in ("matrix", "infomax"):
            return OptionError(
                f"--method {options.method} finds at most as many sources as microphones: {error.count} here."
            )
        case Obstacle.MORE_SOURCES_THAN_CHANNELS:
            return OptionError(f"--tracks gives each source a track of its own, and there are only {error.count}.")
        case Obstacle.TOO_MANY_SOURCES:
            return InputError(f"{name} holds {error.count} sources, and the limit is {MAX_SOURCES}. Give --sources.")
        case Obstacle.TOO_MANY_MICROPHONES:
            return InputError(
                f"{name} has {error.count} microphones in a room, and the limit is {MAX_ROOM_CHANNELS}. "
                "Choose some with --channels."
            )
