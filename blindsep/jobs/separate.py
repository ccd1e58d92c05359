"""Separates the sources of one recording."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from blindsep.bss.nonlinearities import parse_nonlinearity
from blindsep.choices import SEPARATION_METHODS
from blindsep.dsp.signal import Signal, Span
from blindsep.errors import OptionError
from blindsep.io.inputs import PathLike
from blindsep.io.recording import Audio, files_of_recording, open_recording, paths_of, with_channels
from blindsep.io.stream import InputStream
from blindsep.io.writer import Track
from blindsep.jobs.checks import check_choice, check_range
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.live import run_live
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.jobs.timeline import align
from blindsep.jobs.tracks import find_tracks, returned
from blindsep.limits import MAX_SOURCES, MIN_SEPARATION_S
from blindsep.models.base import Fit
from blindsep.models.live import Learning
from blindsep.pipeline.separation.absences import fit_around_absences
from blindsep.pipeline.separation.choose import check_microphones, fit_separation, with_treble
from blindsep.pipeline.separation.live import follow
from blindsep.pipeline.separation.matrix import SUREST_DB
from blindsep.pipeline.separation.options import Request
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
    request = Request("", [], method, sources, None, tracks, parse_nonlinearity(nonlinearity or "logistic"))
    if live:
        return run_live(audio, output, partial(_begin_live, request, reference))

    audio = files_of_recording(audio)
    delivery = None if tracks else Delivery("separate", output, paths_of(audio), "source")
    recording = open_recording(audio, rate)
    timeline = align(recording)
    signal, numbers = with_channels(timeline.signal, channels)
    origins = find_tracks(recording, paths_of(audio), [number - 1 for number in numbers]) if tracks else []
    delivery = delivery or Delivery("separate", output, paths_of(audio), [origin.name for origin in origins])
    delivery.check_holds(signal, signal.channels if tracks else sources or 1, recording.encoding)
    request = _completed(replace(request, band=timeline.band), recording.name, numbers, reference)

    def learn(start: int, stop: int, request: Request) -> Fit:
        if dereverb:
            from blindsep.pipeline.separation.dry_sources import fit_dry_sources

            return fit_dry_sources(Span(signal, start, stop), partial(fit_separation, request=request))
        fit = fit_separation(Span(signal, start, stop), replace(request, origin=None if fit_on else start))
        return with_treble(fit, request, signal.rate)

    if fit_on:
        fit = learn(*_chosen_span(signal, fit_on), request)
    else:
        fit = fit_around_absences(signal, [timeline.spans[number - 1] for number in numbers], request, learn)
    separated = fit.model.applied_to(signal)
    heard = f"{counted(signal.channels, 'microphone')}, {describe_audio(signal.length, signal.rate)}"
    result = Result(
        f"{heard}: {fit.summary}{_in_words(fit.evidence['quality_db'])}",
        {**fit.evidence, "rate": signal.rate, "seconds": signal.seconds, "recorders": timeline.recorders},
        recording.notes + recording.conversions + timeline.notes + fit.notes,
        signal=separated,
        fit=fit,
    )

    def page(result: Result) -> str:
        from blindsep.jobs.pages import filter_page

        names = [recording.channel_titles[number - 1] for number in numbers]
        outputs = names if tracks else [f"source {number}" for number in range(1, separated.channels + 1)]
        return filter_page("separate", recording.title, signal, names, result, outputs)

    metadata = recording.metadata if tracks and channels is None else recording.metadata.for_channels([])
    apart = [returned(origin, signal, separated) for origin in origins if delivery.fills_folder]
    return delivery.audio(result, Track.whole(separated, recording.encoding, metadata), page, apart)


def _in_words(gains_db: Sequence[float | None]) -> str:
    if len(gains_db) < 2 or all(gain is None for gain in gains_db):
        return ""
    figures = ("-" if gain is None else f"{gain:.0f}" + "+" * (gain == SUREST_DB) for gain in gains_db)
    return f"\nestimated improvement: {', '.join(figures)} dB"


def _begin_live(request: Request, reference: int | None, stream: InputStream) -> tuple[Fit, Learning]:
    check_microphones(stream.name, stream.channels)
    check_range("--sources", request.sources, 1, stream.channels, ", the microphones, with --live")
    if reference is not None:
        request = replace(request, sources=request.sources or stream.channels)
    return follow(stream.rate, _completed(request, stream.name, list(range(1, stream.channels + 1)), reference))


def _completed(request: Request, name: str, numbers: list[int], reference: int | None) -> Request:
    """The request, once the recording's channels are known."""
    if reference is not None and reference not in numbers:
        raise OptionError(
            f"--reference {reference} is none of the microphones, which are {', '.join(map(str, numbers))}."
        )
    if request.tracks and (request.sources or 0) > len(numbers):
        raise OptionError(f"--tracks gives one output for each track, so --sources is at most {len(numbers)}.")
    return replace(
        request, name=name, numbers=numbers, reference=None if reference is None else numbers.index(reference)
    )


def _chosen_span(signal: Signal, fit_on: tuple[float, float]) -> tuple[int, int]:
    check_range("--fit-on START", fit_on[0], 0, signal.seconds, " s")
    end_s = min(fit_on[1], signal.seconds)
    if not end_s - fit_on[0] >= MIN_SEPARATION_S:
        raise OptionError(f"--fit-on START:END must hold at least {MIN_SEPARATION_S} s of the recording.")
    return round(fit_on[0] * signal.rate), round(end_s * signal.rate)
