"""All of `deconvolve` for a whole recording: hum, echoes, the room and noise, each stage on what the last has left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import median

import numpy as np

from blindsep.bleed.echo import SHORTEST_S, find_untidy_echo
from blindsep.bleed.echo_model import CancelledEcho, Deecho
from blindsep.dereverb.model import MOST_MICROPHONES, Dried, Pauses
from blindsep.dsp.excerpt import choose_stretches
from blindsep.dsp.narrow import Narrowed
from blindsep.dsp.parallel import Progress, spread
from blindsep.dsp.repetition import Repetition
from blindsep.dsp.signal import Signal
from blindsep.pipeline.deconvolution.choose import exact_echoes, joined, obstacle, room
from blindsep.pipeline.deconvolution.overview import Overview
from blindsep.pipeline.deconvolution.result import Deconvolution, FoundEcho, Unchanged, untouched
from blindsep.pipeline.mains import without_hum

SURVEY_RATE = 8000  # the trial of the canceller works below 4 kHz
STRETCH_S = 15  # holds a turn of each talker
SURVEY_S = 30, 90  # a tenth of the recording, within these
TURN_S = 20  # an echo that comes and goes this quickly follows a talker
ONE_ECHO_S = 0.1  # the canceller follows one echo, with what comes this soon after it
FAINT_DB = 6  # an echo this far under the loudest does not count as a second one


@dataclass(frozen=True)
class Restoring:
    method: str
    """auto, echo or room."""
    max_delay_ms: float
    limit_db: float | None = None
    denoise: bool = False


def restore(signal: Signal, options: Restoring, progress: Progress | None = None) -> tuple[Deconvolution, Signal]:
    """What was found, and the output."""
    if reason := obstacle(signal):
        return untouched(signal.channels, reason), signal
    overview, stages = Overview.of(signal), list[Deconvolution]()
    if options.denoise and (hum := without_hum(signal)):
        stages, signal = [Deconvolution(hum.model, hum_hz=hum.hertz, hum_db=hum.level_db)], hum.signal
    if options.method != "room":
        stage, signal = _without_echoes(signal, overview, options, progress)
        stages.append(stage)
    stage = untouched(signal.channels, Unchanged.NO_ECHO)
    if options.method != "echo":
        stage = room(signal, overview, forced=options.method == "room")
    if options.denoise or (stage.dereverberated and options.limit_db != 0 and signal.channels <= MOST_MICROPHONES):
        stage, signal = _suppressed(stage, signal, options, progress)
    else:
        signal = stage.output(signal)
    return joined([*stages, stage]), signal


def _without_echoes(
    signal: Signal, overview: Overview, options: Restoring, progress: Progress | None
) -> tuple[Deconvolution, Signal]:
    """By the inverse of exact echoes, unless the canceller does better."""
    exact = exact_echoes(signal, overview, options.max_delay_ms)
    rest = exact.output(signal)
    if not _is_untidy(signal, rest, exact.echoes, options.max_delay_ms / 1000):
        return exact, rest
    model = Deecho(signal.rate, tuple(range(signal.channels)), options.limit_db, False, options.max_delay_ms / 1000)
    done, echoes = model.run(signal, progress), []
    found = sorted(each for each in done.findings if isinstance(each, CancelledEcho))
    for channel, group in groupby(found, lambda each: each.channel):
        own, spans = list(group), list[tuple[float, float]]()
        for each in own:
            spans.append((spans.pop()[0] if spans and spans[-1][1] >= each.start_s else each.start_s, each.stop_s))
        delay_s, level_db = median(each.delay_s for each in own), median(each.level_db for each in own)
        echoes.append(FoundEcho(channel, delay_s, level_db, False, tuple(spans), (done.gains_db or ())[channel]))
    return (Deconvolution(model, echoes=tuple(echoes)), done.signal) if echoes else (exact, rest)


def _is_untidy(signal: Signal, rest: Signal, exact: Sequence[FoundEcho], longest_s: float) -> bool:
    """Whether talk has one echo that comes and goes with a talker, or that shows in `rest` after the exact filter."""
    delays_s = [echo.delay_s for echo in exact if echo.gain_db > max(each.gain_db for each in exact) - FAINT_DB]
    spans_s = [stop - start for echo in exact for start, stop in echo.spans_s]
    are_several = sum(span_s > 0.9 * signal.seconds for span_s in spans_s) > 2 * signal.channels
    if exact and (are_several or min(delays_s) < SHORTEST_S or max(delays_s) - min(delays_s) > ONE_ECHO_S):
        return False
    comes_and_goes = len(spans_s) > 2 * signal.channels and median(spans_s) < min(TURN_S, signal.seconds / 3)
    narrow = Narrowed(signal if comes_and_goes else rest, SURVEY_RATE)

    def shows_one(stretch: tuple[int, int]) -> bool:
        rows = narrow.read(*(end // narrow.factor for end in stretch))
        for row in rows if len(rows) <= 2 else rows[[rows.var(1).argmax()]]:  # the stretches show each channel in turn
            found_s = find_untidy_echo(row, narrow.rate, longest_s)
            if found_s is not None and not Repetition.of(row, narrow.rate, [found_s.mean()]).is_music:
                return True
        return False

    seconds = STRETCH_S * round(np.clip(signal.seconds / 10, *SURVEY_S) / STRETCH_S)
    return any(spread(shows_one, choose_stretches(signal, seconds, STRETCH_S)))


def _suppressed(
    fit: Deconvolution, signal: Signal, options: Restoring, progress: Progress | None
) -> tuple[Deconvolution, Signal]:
    model = Dried(signal.rate, tuple(range(signal.channels)), options.limit_db, options.denoise, fit.model)
    done = model.run(signal, progress)
    quieter_db = median([each.quieter_db for each in done.findings if isinstance(each, Pauses)] or [0])
    is_estimated = fit.dereverberated and signal.channels <= MOST_MICROPHONES
    found = replace(fit, model=model, unchanged=None, quality_db=done.gains_db or () if is_estimated else ())
    return replace(found, quieter_db=quieter_db) if options.denoise else found, done.signal
