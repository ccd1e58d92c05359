"""Puts a separation, or its failure, into words and JSON values. `numbers` are what the user calls each channel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from blindsep.errors import BlindsepError, InputError, OptionError
from blindsep.jobs.result import Result
from blindsep.limits import MAX_ROOM_CHANNELS, MAX_SOURCES
from blindsep.pipeline.faults import Fault
from blindsep.pipeline.prepare import Redundancy
from blindsep.pipeline.separation.matrix import SUREST_DB
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Doubt, Filter, InseparableError, Obstacle, Separation
from blindsep.words import counted, describe_hum

if TYPE_CHECKING:
    from blindsep.bleed.model import FoundLeak

NEEDS_TWO = "Separation needs at least two microphones that recorded at the same time."
LEARNS_ON = (
    "--fit-on chose only the kind of filter and who is where. This one goes on learning from the whole recording"
)
LATE_MS = 30  # sound crosses a room sooner
MUTED = (
    "is silent for a time while others sound. "
    "If it was off while its own source went on, that stays in them, and the estimate leaves it out"
)
FAULTS = {
    Fault.CLIPPED_COPY: "it is a clipped copy of another",
    Fault.BROKEN: "its level does not rise and fall with the others'",
}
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
MISCOUNTS = {  # by name, so that other mixtures need not load the diarisation
    "NEIGHBOURS": "two nearby voices may be two people, or one who moved. Give --sources if {sources} is wrong",
    "FEWER": "fewer than {sources} people seem to take turns. Try without --sources",
    "MORE": "more than {sources} people seem to take turns. Try without --sources",
}


def describe_separation(fit: Separation, numbers: Sequence[int], tracks: Sequence[str] | None = None) -> Result:
    """What the fit found. `tracks` has the track of each channel. The job adds what it knows of the recording."""
    if fit.method == "none":
        return Result.of(fit, "nothing learnt yet, so the microphones are passed through", {"sources": 0})
    evidence, notes = _evidence(fit, numbers), list(_notes(fit, tracks or _called(numbers)))
    found = cast("Sequence[FoundLeak]", fit.findings if fit.filter is Filter.FOLLOWING else ())
    notes += [
        f"{tracks[muted] if tracks else f'channel {numbers[fit.microphones[muted]]}'} {MUTED}"
        for muted in sorted({leak.target for leak in found if leak.is_interrupted})
    ]
    if tracks is None or fit.filter is not Filter.FOLLOWING:
        return Result.of(fit, _summary(fit), evidence, tuple(notes))
    delays: dict[tuple[int, int], list[float]] = {}
    for leak in found:
        delays.setdefault((leak.source, leak.target), []).append(leak.delay_s)
    leaks = {pair: 1000 * sorted(each)[len(each) // 2] for pair, each in sorted(delays.items())}
    evidence["leaks"] = [
        {"from": numbers[a], "to": numbers[b], "delay_ms": round(ms, 1)} for (a, b), ms in leaks.items()
    ]
    notes += [f"{tracks[a]} is heard in {tracks[b]} {ms:.0f} ms later" for (a, b), ms in leaks.items() if ms > LATE_MS]
    is_changed = any(fit.quality_db) or fit.dereverberated or fit.hum_hz
    if leaks:
        summary = f"bleed in {counted(len({target for _, target in leaks}), 'track')}"
    else:
        summary = "no bleed found" + ", so the tracks are as they were" * (not is_changed)
    return Result.of(fit, summary + ", dereverberated" * bool(fit.dereverberated), evidence, tuple(notes))


def describe_improvement(fit: Separation, names: Sequence[str]) -> str:
    """A further line for the summary, or nothing."""
    if all(gain is None for gain in fit.quality_db):
        return ""
    if not any(fit.quality_db) and (len(fit.quality_db) < 2 or fit.filter is Filter.FOLLOWING):
        return ""
    figures = (
        f"{name} {'unknown' if gain is None else f'{min(gain, SUREST_DB):.0f}' + '+' * (gain >= SUREST_DB) + ' dB'}"
        for name, gain in zip(names, fit.quality_db, strict=True)
    )
    return f"\nestimated improvement: {', '.join(figures)}"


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
    elif fit.filter is Filter.BEAMFORMER:
        found = f"{sources} in a room, with the microphones combined against the noise"
    elif fit.takes_turns:
        found = f"{sources} that take turns"
    else:
        found = f"{sources} in a room"
    return f"{found}, dereverberated" if fit.dereverberated else found


def _evidence(fit: Separation, numbers: Sequence[int]) -> dict[str, Any]:
    evidence = {
        "method": fit.method,
        "filter": fit.filter.name.lower(),
        "sources": fit.sources,
        "microphones": [numbers[channel] for channel in fit.microphones],
        "quality_db": list(fit.quality_db),
        "converged": fit.converged,
    }
    if fit.window_s:
        evidence["window_ms"] = round(1000 * fit.window_s)
    if fit.changes_s:
        evidence["changes_s"] = [round(time, 1) for time in fit.changes_s]
    if fit.dereverberated is not None:
        evidence["dereverberated"] = fit.dereverberated
    figures = {"late_db": fit.late_db, "hum_hz": fit.hum_hz, "hum_db": fit.hum_db}
    return evidence | {key: round(value, 1) for key, value in figures.items() if value is not None}


def _called(numbers: Sequence[int]) -> list[str]:
    return [f"channel {number}" for number in numbers]


def _notes(fit: Separation, names: Sequence[str]) -> Iterator[str]:
    yield from _redundant(fit.redundancy, names)
    yield from (f"{names[channel]} is a mix of other tracks" for channel in sorted(fit.mixdowns))
    if fit.doubt:
        yield "the separation is poor: " + DOUBTS[fit.doubt].format(sources=fit.sources, seconds=fit.learnt_from_s)
    if fit.miscount:
        reason = MISCOUNTS[fit.miscount.name].format(sources=fit.sources)
        yield f"the count is doubtful, so there is no estimate: {reason}"
    if fit.changes_s:
        yield f"followed a talker or microphone that moved, at {', '.join(f'{time:.1f}' for time in fit.changes_s)} s"
    if fit.hum_hz is not None and fit.hum_db is not None:
        yield describe_hum(fit.hum_hz, fit.hum_db)
    if fit.dereverberated is False:
        yield "there was no reverberation to remove"
    if fit.unseparated_s:
        spans = ", ".join(f"{start:.1f} to {stop:.1f} s" for start, stop in fit.unseparated_s)
        yield f"not separated from {spans}: too little was recorded together there"


def _redundant(redundancy: Redundancy | None, names: Sequence[str]) -> Iterator[str]:
    if redundancy:
        yield from (f"{names[channel]} is silent" for channel in redundancy.dead)
        for copy, original in sorted(redundancy.copies.items()):
            yield f"{names[copy]} is a copy of {names[original]}"
        yield from (f"{names[k]} is left out: {FAULTS[fault]}" for k, fault in redundancy.faulty.items())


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
            reasons = "; ".join(_redundant(error.redundancy, _called(numbers)))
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
