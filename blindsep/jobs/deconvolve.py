"""Removes echoes and reverberation from one recording."""

from dataclasses import replace
from functools import partial

from blindsep.choices import DECONVOLUTION_METHODS
from blindsep.dereverb.cepstrum import SHORTEST_S
from blindsep.errors import OptionError
from blindsep.io.inputs import PathLike
from blindsep.io.recording import Audio, open_recording, paths_of
from blindsep.io.writer import Track
from blindsep.jobs.checks import check_choice, check_range, check_suppression
from blindsep.jobs.deconvolve_wording import REASONS, describe_deconvolution
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.nonlinearity import parse_nonlinearity
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.limits import MAX_DELAY_MS, MAX_TAPS
from blindsep.pipeline.deconvolution.choose import DEFAULT_DELAY_MS, TAPS, fit_deconvolution
from blindsep.pipeline.deconvolution.restore import Restoring, restore
from blindsep.pipeline.deconvolution.result import Deconvolution


@one_blas_thread()
def deconvolve(
    audio: Audio,
    output: Output | PathLike | None = None,
    *,
    rate: int | None = None,
    method: str = "auto",
    max_delay: float | None = None,
    taps: int | None = None,
    nonlinearity: str | None = None,
    suppress: float | None = None,
    denoise: bool = False,
    live: bool = False,
) -> Result:
    """The channels of `audio` are microphones. The options are those of `blindsep deconvolve`, with delays in ms."""
    check_choice("--method", method, DECONVOLUTION_METHODS)
    check_range("--max-delay", max_delay, 1000 * SHORTEST_S, MAX_DELAY_MS, " ms")
    check_range("--taps", taps, 1, MAX_TAPS)
    if method != "infomax" and (taps or nonlinearity):
        raise OptionError(f"{'--taps' if taps else '--nonlinearity'} belongs to --method infomax.")
    if max_delay and method not in ("auto", "echo"):
        raise OptionError(f"--max-delay limits the search for echoes, and --method {method} makes none.")
    limit_db = check_suppression(suppress, denoise)
    if (suppress or denoise) and method == "infomax":
        raise OptionError("--method infomax has no suppressor, for --suppress or --denoise.")
    max_delay, sigmoid = max_delay or DEFAULT_DELAY_MS, parse_nonlinearity(nonlinearity or "logistic")
    learn = partial(fit_deconvolution, method=method, max_delay_ms=max_delay, taps=taps or TAPS, nonlinearity=sigmoid)
    if live:
        from blindsep.jobs.live import run_live
        from blindsep.pipeline.deconvolution.live import LiveDeconvolution

        engine = LiveDeconvolution(learn, method, max_delay, bool(suppress or denoise), limit_db, denoise)
        describe = partial(_describe_live, engine.memory_s, denoise)
        return run_live(audio, output, lambda stream: (engine.begin(stream.channels, stream.rate), describe))

    delivery = Delivery("deconvolve", output, paths_of(audio), "deconvolved")
    recording = open_recording(audio, rate)
    delivery.check_holds(recording, recording.channels, recording.encoding)
    if method == "infomax":
        fit = learn(recording)
        dry = fit.model.applied_to(recording)
    else:
        fit, dry = restore(recording, Restoring(method, max_delay, limit_db, denoise), delivery.output.progress)
    found = describe_deconvolution(fit, recording.seconds)
    evidence = {**found.evidence, "rate": recording.rate, "seconds": recording.seconds}
    result = replace(found, evidence=evidence, notes=recording.notes + recording.conversions + found.notes, signal=dry)

    def page(result: Result) -> str:
        from blindsep.jobs.pages import filter_page

        names = recording.channel_titles
        return filter_page("deconvolve", recording.title, recording, names, result, names)

    return delivery.audio(result, Track.whole(dry, recording.encoding, recording.metadata), page)


def _describe_live(seconds: float, denoise: bool, fit: Deconvolution) -> Result:
    found = describe_deconvolution(fit, seconds)
    return Result.of(fit, REASONS[fit.unchanged], found.evidence, found.notes) if denoise and fit.unchanged else found
