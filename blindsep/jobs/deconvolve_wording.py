"""Puts a deconvolution into words and JSON values."""

from collections.abc import Sequence
from itertools import groupby
from statistics import median
from typing import Any

from blindsep.bleed.echo import APART_S
from blindsep.jobs.result import Result
from blindsep.pipeline.deconvolution.choose import LOWEST_RATE
from blindsep.pipeline.deconvolution.result import Deconvolution, FoundEcho, Unchanged
from blindsep.words import counted, describe_hum

AUDIBLE_DB = 1.0  # about the least change of level that is heard
MOST_NAMED = 8  # echoes on one line
REASONS = {
    Unchanged.TOO_SHORT: "too short to learn from",
    Unchanged.RATE_TOO_LOW: f"sampled at under {LOWEST_RATE} Hz, too slowly for sound",
    Unchanged.SILENT: "silent",
    Unchanged.NO_ECHO: "no echo found",
    Unchanged.NO_ECHO_OR_ROOM: "no echo or reverberation found",
    Unchanged.ECHO_TOO_LOUD_TO_STREAM: "the echo is too loud",
}
MUSIC = "this may be music, whose notes look like reverberation, so none was removed; --method room insists"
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
        lines.append(_dried(fit))
    if fit.hum_hz is not None and fit.hum_db is not None:
        lines.append(describe_hum(fit.hum_hz, fit.hum_db))
    if fit.quieter_db is not None:
        is_lower = fit.quieter_db >= AUDIBLE_DB
        lines.append(f"the pauses are {fit.quieter_db:.0f} dB quieter" if is_lower else "the pauses are no quieter")
    return "\n".join(lines)


def _dried(fit: Deconvolution) -> str:
    if not fit.quality_db:
        level = f"{abs(fit.removed_db or 0):.0f} dB {'over' if (fit.removed_db or 0) > 0 else 'under'}"
        return f"took out reverberation that lay {level} the sound"
    what = "the room's reverberation" if fit.quieter_db is None else "reverberation and noise"
    gain_db = median([gain for gain in fit.quality_db if gain] or [0])
    return f"lowered {what} by about {gain_db:.0f} dB" if gain_db >= AUDIBLE_DB else f"hardly lowered {what}"


def _removed(echoes: Sequence[FoundEcho], seconds: float) -> str:
    if (lowered_db := echoes[0].lowered_db) is not None:
        about = "at least" if echoes[0].delay_s < APART_S else "about"  # there the estimate is up to 14 dB too low
        amount = f" by {about} {lowered_db:.0f} dB" if lowered_db >= AUDIBLE_DB else " slightly"
        return f"lowered an uneven echo{amount}: {_named(echoes[0], seconds)}"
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
            "lowered_db": echo.lowered_db,
        }
        for echo in fit.echoes
    ]
    evidence: dict[str, Any] = {"method": "+".join(name for name in used if used[name]) or "none", "echoes": echoes}
    figures = {key: getattr(fit, key) for key in ("late_db", "removed_db", "quieter_db", "hum_hz", "hum_db")}
    optional = {"taps": fit.causal_taps, "learnt_from_s": fit.learnt_from_s, "quality_db": list(fit.quality_db) or None}
    evidence |= {key: round(value, 1) for key, value in figures.items() if value is not None}
    return evidence | {key: value for key, value in optional.items() if value is not None}
