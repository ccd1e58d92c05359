"""Separates the sources of one recording."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from blindsep.choices import SEPARATION_METHODS
from blindsep.dsp.meter import Metered
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError, OptionError
from blindsep.io.inputs import PathLike
from blindsep.io.recording import Audio, files_of_recording, open_recording, paths_of, with_channels
from blindsep.io.stream import InputStream
from blindsep.io.turnfile import check_turns_name
from blindsep.io.writer import Track
from blindsep.jobs.checks import check_choice, check_range, check_suppression
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.live import run_live
from blindsep.jobs.nonlinearity import parse_nonlinearity
from blindsep.jobs.result import Output, Result, as_output
from blindsep.jobs.separate_wording import (
    LEARNS_ON,
    NEEDS_TWO,
    describe_improvement,
    describe_separation,
    explaining_obstacles,
)
from blindsep.jobs.threads import one_blas_thread
from blindsep.jobs.timeline import align
from blindsep.jobs.tracks import channel_names, find_tracks, returned, side_by_side
from blindsep.jobs.turns import add_turns
from blindsep.limits import MAX_ROOM_CHANNELS, MAX_SOURCES, MIN_SEPARATION_S
from blindsep.models.live import Running
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Separation
from blindsep.pipeline.separation.run import run_separation
from blindsep.words import counted, describe_audio


@one_blas_thread()
def separate(
    audio: Audio,
    output: Output | PathLike | None = None,
    *,
    rate: int | None = None,
    sources: int | None = None,
    reference: int | None = None,
    method: str = "auto",
    nonlinearity: str | None = None,
    tracks: bool = False,
    channels: Sequence[int] | None = None,
    fit_on: tuple[float, float] | None = None,
    dereverb: bool = False,
    suppress: float | None = None,
    denoise: bool = False,
    turns: PathLike | None = None,
    live: bool = False,
) -> Result:
    """Every channel of `audio` is a microphone. The options are those of `blindsep separate`, and count from 1."""
    check_range("--sources", sources, 1, MAX_SOURCES)
    check_choice("--method", method, SEPARATION_METHODS)
    if nonlinearity and method != "infomax":
        raise OptionError("--nonlinearity belongs to --method infomax.")
    if tracks and reference is not None:
        raise OptionError("--tracks keeps each source at its own microphone. Leave out --reference.")
    if live and (fit_on or dereverb or channels is not None):
        raise OptionError("--live does not go with --fit-on, --dereverb or --channels.")
    limit_db = check_suppression(suppress, denoise)
    output = replace(as_output(output), turns=turns) if turns else as_output(output)
    if output.turns:
        check_turns_name(output.turns)
    sigmoid = parse_nonlinearity(nonlinearity or "logistic")

    def options_for(name: str, numbers: list[int]) -> SeparationOptions:
        _check_against_channels(name, numbers, reference, sources if tracks else None)
        place = None if reference is None else numbers.index(reference)
        return SeparationOptions(
            method, sources, place, tracks, sigmoid, dereverb=dereverb, limit_db=limit_db, denoise=denoise
        )

    if live:
        return run_live(audio, output, partial(_begin_live, options_for))

    audio = files_of_recording(audio)
    delivery = None if tracks else Delivery("separate", output, paths_of(audio), "source")
    recording = open_recording(audio, rate)
    numbers = with_channels(recording, channels)[1]
    if len(numbers) == 1 < recording.channels:
        raise OptionError(f"--channels chooses only one. {NEEDS_TWO}")
    origins = find_tracks(recording, paths_of(audio), [number - 1 for number in numbers]) if tracks else []
    delivery = delivery or Delivery("separate", output, paths_of(audio), [origin.name for origin in origins])
    options = options_for(recording.name, numbers)
    timeline = align(recording, tracks)
    signal = with_channels(timeline.signal, channels)[0]
    delivery.check_holds(signal, signal.channels if tracks else sources or 1, recording.encoding)

    groups = tuple(tuple(origin.channels) for origin in origins)
    options = replace(options, groups=groups, band=timeline.band)
    spans, chosen = [timeline.spans[number - 1] for number in numbers], fit_on and _chosen_span(signal, fit_on)
    with explaining_obstacles(recording.name, signal.rate, numbers, options):
        fit, separated = run_separation(signal, spans, options, chosen, delivery.output.progress)

    metered = Metered(separated)
    apart = [returned(origin, signal, metered, timeline.retiming_of(origin.file)) for origin in origins]
    if any(track.signal is not metered for track in apart):
        metered = Metered(side_by_side(origins, apart, signal.rate))
    names = channel_names(origins) if tracks else [f"source{number}" for number in range(1, metered.channels + 1)]
    found = describe_separation(fit, numbers, names if tracks else None)
    learning = (LEARNS_ON,) if fit_on and fit.filter.is_adaptive else ()
    heard = f"{counted(signal.channels, 'microphone')}, {describe_audio(metered.length, signal.rate)}"
    conversions = () if tracks and delivery.fills_folder else recording.conversions
    result = replace(
        found,
        summary=f"{heard}: {found.summary}{describe_improvement(fit, names)}",
        evidence={**found.evidence, "rate": signal.rate, "seconds": metered.seconds, "recorders": timeline.recorders},
        notes=recording.notes + conversions + timeline.notes + found.notes + learning,
        signal=metered,
    )
    speakers = {origin.name: origin.channels for origin in origins} or {name: [k] for k, name in enumerate(names)}

    def with_turns(result: Result) -> Result:
        # A mixdown holds everyone, and is nobody.
        voices = {name: [k for k in own if k not in fit.mixdowns] for name, own in speakers.items()}
        return add_turns(result, metered, voices, Path(recording.files[0].name).stem, delivery)

    def page(result: Result) -> str:
        from blindsep.jobs.pages import separation_page

        before = with_channels(recording, channels)[0] if tracks else signal
        titles = {number: recording.channel_titles[number - 1] for number in numbers}
        return separation_page(recording.title, before, titles, result, names, speakers)

    metadata = recording.metadata if tracks and channels is None else recording.metadata.for_channels([])
    return delivery.audio(result, Track.whole(metered, recording.encoding, metadata), page, apart, with_turns)


def _begin_live(
    options_for: Callable[[str, list[int]], SeparationOptions], stream: InputStream
) -> tuple[Running[Separation], Callable[[Separation], Result]]:
    from blindsep.pipeline.separation.live import LiveSources, LiveTracks

    numbers = list(range(1, stream.channels + 1))
    options = options_for(stream.name, numbers)
    check_range("--sources", options.sources, 1, stream.channels, ", the microphones, with --live")
    describe = partial(_describe_live, numbers, options.denoise)
    if options.tracks and options.method in ("auto", "room") and stream.channels <= MAX_ROOM_CHANNELS:
        return LiveTracks(stream.rate, stream.channels, options.limit_db, options.denoise), describe
    if options.reference is not None:
        options = replace(options, sources=options.sources or stream.channels)
    return LiveSources(stream.rate, stream.channels, options), describe


def _describe_live(numbers: list[int], denoise: bool, fit: Separation) -> Result:
    from blindsep.pipeline.separation.live import CancelledTracks

    if not isinstance(fit, CancelledTracks):
        found = describe_separation(fit, numbers)
        return Result.of(fit, "no filter learnt yet", found.evidence) if denoise and fit.method == "none" else found
    found = describe_separation(fit, numbers, [f"channel {number}" for number in numbers])
    if denoise and not fit.findings:  # the tracks are not as they were
        found = Result.of(fit, "no bleed found", found.evidence, found.notes)
    if fit.joined:
        pairs = ", ".join(f"{numbers[first]} and {numbers[second]}" for first, second in fit.joined)
        note = f"channels {pairs} share a sound with no delay, which stays; to unmix it, try --method matrix"
        found = replace(found, notes=(*found.notes, note))
    return found


def _check_against_channels(name: str, numbers: list[int], reference: int | None, on_tracks: int | None) -> None:
    """`on_tracks` is how many sources were asked for, if each needs a track."""
    if len(numbers) == 1:
        raise InputError(f"{name} has one channel. {NEEDS_TWO}")
    if reference is not None and reference not in numbers:
        raise OptionError(
            f"--reference {reference} is none of the microphones, which are {', '.join(map(str, numbers))}."
        )
    if (on_tracks or 0) > len(numbers):
        raise OptionError(f"--tracks gives one output for each track, so --sources is at most {len(numbers)}.")


def _chosen_span(signal: Signal, fit_on: tuple[float, float]) -> tuple[int, int]:
    check_range("--fit-on START", fit_on[0], 0, signal.seconds, " s")
    end_s = min(fit_on[1], signal.seconds)
    if not end_s - fit_on[0] >= MIN_SEPARATION_S:
        raise OptionError(f"--fit-on START:END must hold at least {MIN_SEPARATION_S} s of the recording.")
    return round(fit_on[0] * signal.rate), round(end_s * signal.rate)
