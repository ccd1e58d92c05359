"""Separates the sources of one recording."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from blindsep.choices import SEPARATION_METHODS
from blindsep.dsp.signal import Signal, Span
from blindsep.errors import InputError, OptionError
from blindsep.io.inputs import PathLike
from blindsep.io.recording import Audio, files_of_recording, open_recording, paths_of, with_channels
from blindsep.io.stream import InputStream
from blindsep.io.writer import Track
from blindsep.jobs.checks import check_choice, check_range
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.live import run_live
from blindsep.jobs.nonlinearity import parse_nonlinearity
from blindsep.jobs.result import Output, Result
from blindsep.jobs.separate_wording import NEEDS_TWO, describe_improvement, describe_separation, explaining_obstacles
from blindsep.jobs.threads import one_blas_thread
from blindsep.jobs.timeline import align
from blindsep.jobs.tracks import find_tracks, returned
from blindsep.limits import MAX_SOURCES, MIN_SEPARATION_S
from blindsep.models.live import Learning
from blindsep.pipeline.separation.absences import fit_around_absences
from blindsep.pipeline.separation.choose import fit_separation
from blindsep.pipeline.separation.live import begin_separation
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.result import Separation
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
    sigmoid = parse_nonlinearity(nonlinearity or "logistic")

    def options_for(name: str, numbers: list[int]) -> SeparationOptions:
        _check_against_channels(name, numbers, reference, sources if tracks else None)
        place = None if reference is None else numbers.index(reference)
        return SeparationOptions(method, sources, place, tracks, sigmoid, dereverb=dereverb)

    if live:
        return run_live(audio, output, partial(_begin_live, options_for))

    audio = files_of_recording(audio)
    delivery = None if tracks else Delivery("separate", output, paths_of(audio), "source")
    recording = open_recording(audio, rate)
    timeline = align(recording)
    signal, numbers = with_channels(timeline.signal, channels)
    origins = find_tracks(recording, paths_of(audio), [number - 1 for number in numbers]) if tracks else []
    delivery = delivery or Delivery("separate", output, paths_of(audio), [origin.name for origin in origins])
    delivery.check_holds(signal, signal.channels if tracks else sources or 1, recording.encoding)

    options = replace(options_for(recording.name, numbers), band=timeline.band, follow_movement=not fit_on)
    with explaining_obstacles(recording.name, signal.rate, numbers, options):
        if fit_on:
            fit = fit_separation(Span(signal, *_chosen_span(signal, fit_on)), options)
        else:
            fit = fit_around_absences(signal, [timeline.spans[number - 1] for number in numbers], options)

    separated, found = fit.model.applied_to(signal), describe_separation(fit, numbers)
    heard = f"{counted(signal.channels, 'microphone')}, {describe_audio(signal.length, signal.rate)}"
    result = replace(
        found,
        summary=f"{heard}: {found.summary}{describe_improvement(fit.quality_db)}",
        evidence={**found.evidence, "rate": signal.rate, "seconds": signal.seconds, "recorders": timeline.recorders},
        notes=recording.notes + recording.conversions + timeline.notes + found.notes,
        signal=separated,
    )

    def page(result: Result) -> str:
        from blindsep.jobs.pages import filter_page

        names = [recording.channel_titles[number - 1] for number in numbers]
        outputs = names if tracks else [f"source {number}" for number in range(1, separated.channels + 1)]
        return filter_page("separate", recording.title, signal, names, result, outputs)

    metadata = recording.metadata if tracks and channels is None else recording.metadata.for_channels([])
    apart = [returned(origin, signal, separated) for origin in origins if delivery.fills_folder]
    return delivery.audio(result, Track.whole(separated, recording.encoding, metadata), page, apart)


def _begin_live(
    options_for: Callable[[str, list[int]], SeparationOptions], stream: InputStream
) -> tuple[Separation, Learning[Separation], Callable[[Separation], Result]]:
    numbers = list(range(1, stream.channels + 1))
    options = options_for(stream.name, numbers)
    check_range("--sources", options.sources, 1, stream.channels, ", the microphones, with --live")
    if options.reference is not None:
        options = replace(options, sources=options.sources or stream.channels)
    return *begin_separation(stream.rate, stream.channels, options), partial(describe_separation, numbers=numbers)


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
