"""Learns an ACE model, for coding or for scoring, from any number of recordings."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import IO

from blindsep.anomaly.scoring import ScoringModel
from blindsep.anomaly.training import ScorerTrainer
from blindsep.choices import PURPOSES
from blindsep.codec.model import CodingModel
from blindsep.dsp.parallel import Progress
from blindsep.errors import InputError, OptionError
from blindsep.io.destination import is_folder
from blindsep.io.inputs import PathLike, name_of
from blindsep.io.recording import Audio, Recording, open_recording, paths_of
from blindsep.io.text import read_labels
from blindsep.jobs.ace_encode import check_codable
from blindsep.jobs.ace_models import AceModel, read_coding_model, write_ace_model
from blindsep.jobs.ace_score import conformed
from blindsep.jobs.checks import check_choice, check_range
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.limits import MAX_KBPS, MAX_SCORING_CHANNELS, MIN_KBPS
from blindsep.words import counted


@one_blas_thread()
def ace_train(
    audio: Audio,
    output: Output | PathLike,
    *,
    rate: int | None = None,
    purpose: str | None = None,
    labels: PathLike | Sequence[PathLike] = (),
    bitrate: float | None = None,
    from_scratch: bool = False,
) -> Result:
    """Each file is a recording of its own. `purpose` is coding, or scoring if there are `labels`: a file for each."""
    label_files, paths = paths_of(labels), paths_of(audio)
    purpose = purpose or PURPOSES[bool(label_files)]
    sources: Sequence[Audio] = [*paths] or [audio]
    check_choice("--for", purpose, PURPOSES)
    check_range("--bitrate", bitrate, MIN_KBPS, MAX_KBPS, " kbit/s")
    if purpose == "coding" and label_files:
        raise OptionError("--labels belongs to --for scoring.")
    if purpose == "scoring" and (bitrate or from_scratch):
        raise OptionError(f"{'--bitrate' if bitrate else '--from-scratch'} belongs to --for coding.")
    if label_files and len(label_files) != len(sources):
        raise OptionError(f"Give --labels once for each input, in the same order: there are {len(sources)}.")
    delivery = Delivery("ace-train", output, [*paths, *label_files])
    if not delivery.output.path or is_folder(delivery.output.path):
        raise OptionError("Name the model's file, as in -o model.npz.")
    notes: list[str] = []
    lengths: list[float] = []

    def recordings() -> Iterator[Recording]:
        for source in sources:
            recording = open_recording(source, rate)
            check_codable(recording)
            notes.extend(recording.notes)
            lengths.append(recording.seconds)
            yield recording

    model: AceModel
    if purpose == "coding":
        model = _for_coding(recordings(), len(sources), bitrate, from_scratch, delivery.output.progress)
        facts: dict[str, object] = {"model": model.hash.hex()}
    else:
        model = _for_scoring(recordings(), label_files)
        facts = {"labels": [name for name in model.names if name]}
    summary = f"a model for {purpose}, from {sum(lengths):.1f} s in {counted(len(lengths), 'recording')}"

    def write(file: IO[bytes]) -> Result:
        write_ace_model(file, model, summary)
        return Result(summary, {"for": purpose, "seconds": sum(lengths), **facts}, tuple(notes))

    return delivery.file(write)


def _for_coding(
    recordings: Iterator[Recording], count: int, kbps: float | None, from_scratch: bool, progress: Progress | None
) -> CodingModel:
    from blindsep.codec.training import train
    from blindsep.codec.training_set import choose_training_set

    clips = choose_training_set(recordings, count, kbps, thorough=from_scratch)
    if not clips:
        raise InputError("The recordings are silent.")
    return train(clips, None if from_scratch else read_coding_model(None), progress=progress)


def _for_scoring(recordings: Iterator[Recording], label_files: Sequence[PathLike]) -> ScoringModel:
    first = next(recordings)
    if first.channels > MAX_SCORING_CHANNELS:
        raise InputError(f"{first.name} has {first.channels} channels, and scoring takes up to {MAX_SCORING_CHANNELS}.")
    trainer = ScorerTrainer(first.rate, first.channels)
    for recording, path in zip(chain([first], recordings), label_files or repeat(None), strict=False):
        signal = conformed(recording, first.rate, first.channels, first.name)
        trainer.listen(signal, [] if path is None else _labels(path, recording))
    return trainer.model()


def _labels(path: PathLike, recording: Recording) -> list[tuple[float, float, str]]:
    labels = read_labels(path)
    if late := [label.start_s for label in labels if label.start_s >= recording.seconds]:
        raise InputError(f"{name_of(path)} has a label at {late[0]:g} s, and {recording.name} ends before that.")
    if not any(label.text for label in labels):
        raise InputError(f"{name_of(path)} has no label with a name.")
    return [(label.start_s, label.end_s, label.text) for label in labels]
