"""Finds the stretches of a recording that do not fit a model, or names them by its labels."""

from dataclasses import asdict, dataclass, replace
from typing import IO

import numpy as np

from blindsep.anomaly.scoring import UNUSUAL, Scores, ScoringModel, Stretch
from blindsep.dsp.resample import resampled
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError
from blindsep.io.inputs import PathLike, name_of
from blindsep.io.recording import Audio, Recording, open_recording, paths_of
from blindsep.jobs.ace_models import mixed_down, read_scoring_model
from blindsep.jobs.checks import check_range
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.words import as_table, counted, describe_audio


@dataclass(frozen=True)
class Scored(Result):
    curve: Scores | None = None
    stretches: tuple[Stretch, ...] = ()


@one_blas_thread()
def ace_score(
    audio: Audio,
    output: Output | PathLike | None = None,
    *,
    model: PathLike,
    rate: int | None = None,
    threshold: float = 1.0,
) -> Scored:
    """The stretches go to `output` as Audacity labels, or without one into the result's table."""
    check_range("--threshold", threshold, 0, 1e9)
    delivery = Delivery("ace-score", output, [*paths_of(audio), model])
    scorer = read_scoring_model(model)
    recording = open_recording(audio, rate)
    signal = conformed(recording, scorer.rate, scorer.channels, f"the model {name_of(model)}")
    if signal.length < scorer.bands.span:
        raise InputError(f"{recording.name} is too short to score: it takes {scorer.bands.span / scorer.rate:.2f} s.")
    curve = scorer.score(signal)
    stretches = tuple(scorer.stretches(curve, recording.seconds, threshold))
    evidence = {
        "seconds": recording.seconds,
        "threshold": threshold,
        "median_score": float(np.median(curve.scores)),
        "highest_score": float(curve.scores.max()),
        "stretches": [asdict(stretch) for stretch in stretches],
    }
    summary = f"{describe_audio(recording.length, recording.rate)}: {_findings(scorer, stretches)}"
    result = Scored(summary, evidence, recording.notes, curve=curve, stretches=stretches)

    rows = _rows(recording.name, stretches)

    def page(result: Result) -> str:
        from blindsep.jobs.ace_pages import scoring_page

        return scoring_page(recording, result, scorer, curve, [row[1:] for row in rows], stretches)

    def write(file: IO[bytes]) -> Result:
        file.writelines(f"{one.start_s:.6f}\t{one.end_s:.6f}\t{_on_one_line(one)}\n".encode() for one in stretches)
        return result

    if delivery.output.path is not None:
        return replace(result, written=delivery.file(write, page).written)
    return replace(result, table=as_table(rows, text_columns=2), written=delivery.extras(result, page).written)


def conformed(recording: Recording, rate: int, channels: int, standard: str) -> Signal:
    """The recording at another's rate and channels, where that makes nothing up."""
    if recording.rate < rate:
        raise InputError(
            f"{recording.name} is at {recording.rate} Hz, and lacks the top of what {standard} has at {rate} Hz. "
            "Train on recordings at the lower rate."
        )
    if recording.channels == channels:
        return resampled(recording, rate)
    if channels != 1:
        raise InputError(f"{recording.name} has {counted(recording.channels, 'channel')}, and {standard} {channels}.")
    return resampled(mixed_down(recording), rate)


def _on_one_line(stretch: Stretch) -> str:
    """Its name, whatever the model file holds."""
    return "".join(letter if letter.isprintable() else " " for letter in stretch.name)


def _findings(scorer: ScoringModel, stretches: tuple[Stretch, ...]) -> str:
    unusual = [one.end_s - one.start_s for one in stretches if one.name == UNUSUAL]
    found = f"{counted(len(unusual), 'unusual stretch', 'unusual stretches')}, {sum(unusual):.1f} s in all"
    named = f"{counted(len(stretches) - len(unusual), 'stretch', 'stretches')} named, " * any(scorer.names)
    return named + (found if unusual else "nothing unusual")


def _rows(name: str, stretches: tuple[Stretch, ...]) -> list[list[str]]:
    rows = [
        [name, _on_one_line(one), f"{one.start_s:.2f}", f"{one.end_s:.2f}", f"{one.score:.2f}"] for one in stretches
    ]
    return [["file", "name", "start_s", "end_s", "score"], *rows] if rows else []
