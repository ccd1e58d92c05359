"""Puts a deconvolution into words and JSON values."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from blindsep.jobs.result import Result
from blindsep.pipeline.deconvolution.choose import LOWEST_RATE
from blindsep.pipeline.deconvolution.result import Deconvolution, FoundEcho, Unchanged
from blindsep.words import counted

MOST_NAMED = 8  # echoes on one line
REASONS = {
    Unchanged.TOO_SHORT: "too short to learn from",
    Unchanged.RATE_TOO_LOW: f"sampled at under {LOWEST_RATE} Hz, too slowly for sound",
    Unchanged.SILENT: "silent",
    Unchanged.NO_ECHO: "no echo found",
    Unchanged.NO_ECHO_OR_ROOM: "no echo or reverberation found",
    Unchanged.ECHO_TOO_LOUD_TO_STREAM: "the echo is too loud",
}
MUSIC = "held notes look like reverberation, so none was removed; --method room insists"
LOUD_ECHO = "an echo louder than the sound can be removed only from a whole recording, without --live"


def describe_deconvolution(fit: Deconvolution, seconds: float) -> Result:
    """What the fit found in a recording of this length."""
    notes = [MUSIC] if fit.is_music else []
    if fit.unchanged is Unchanged.ECHO_TOO_LOUD_TO_STREAM:
        notes.append(LOUD_ECHO)
    return Result.of(fit, _summary(fit, seconds), _evidence(fit), tuple(notes))


def _summary(fit: Deconvolution, seconds: float) -> str:
    if fit.unchanged:
        return f"{REASONS[fit.unchanged]}: left unchanged"
    if fit.causal_taps:
        return f"whitened by a causal filter of {counted(fit.causal_taps, 'tap')}"
    by_channel = {channel: _removed([*own], seconds) for channel, own in groupby(fit.echoes, lambda echo: echo.channel)}
    lines = [f"channel {channel + 1}: {line}" for channel, line in by_channel.items()]
    if len(by_channel) == fit.model.inputs and len(set(by_channel.values())) == 1:
        lines = [by_channel[0]]
    if fit.dereverberated:
        lines.append("removed the room's reverberation")
    return "\n".join(lines)


def _removed(echoes: Sequence[FoundEcho], seconds: float) -> str:
    named = [_named(echo, seconds) for echo in echoes[:MOST_NAMED]] + (["..."] if echoes[MOST_NAMED:] else [])
    return f"removed {counted(len(echoes), 'echo', 'echoes')}: {', '.join(named)}"


def _named(echo: FoundEcho, seconds: float) -> str:
    words = f"{1000 * echo.delay_s:.1f} ms at {echo.gain_db:.1f} dB{' repeating' if echo.repeats else ''}"
    match echo.spans_s:
        case [(start, stop)] if stop - start < seconds - 0.02:
            return f"{words} from {start:.1f} to {stop:.1f} s"
        case [_, _, *_]:
            return f"{words} in {len(echo.spans_s)} parts"
    return words


def _evidence(fit: Deconvolution) -> dict[str, Any]:
    used = {"echo": fit.echoes, "room": fit.dereverberated, "infomax": fit.causal_taps}
    echoes = [
        {
            "channel": echo.channel + 1,
            "delay_ms": round(1000 * echo.delay_s, 3),
            "gain_db": round(echo.gain_db, 2),
            "repeats": echo.repeats,
            "spans_s": [[round(start, 2), round(stop, 2)] for start, stop in echo.spans_s],
        }
        for echo in fit.echoes
    ]
    evidence = {"method": "+".join(name for name in used if used[name]) or "none", "echoes": echoes}
    late_db = None if fit.late_db is None else round(fit.late_db, 1)
    optional = {"taps": fit.causal_taps, "late_db": late_db, "learnt_from_s": fit.learnt_from_s}
    return evidence | {key: value for key, value in optional.items() if value is not None}
