"""The files of ACE models, built in or the user's own, and what `info` says of them and of .ace files."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from blindsep.anomaly.scoring import ScoringModel
from blindsep.codec.container import SPEECH, Header, read_contents, read_header
from blindsep.codec.model import CodingModel
from blindsep.codec.speech.model import SpeechModel
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError
from blindsep.io.inputs import PathLike, name_of, open_stream
from blindsep.io.mark import Mark
from blindsep.io.metadata import Metadata
from blindsep.io.modelfile import parsing, read_archive, write_archive
from blindsep.jobs.description import describe_metadata
from blindsep.models.matrix import Matrix

CODING, SCORING = "ace-coding", "ace-scoring"
MARK = struct.Struct("<II")
BUILT_IN, BUILT_IN_SPEECH = ("general-1",), ("speech-1",)
"""The newest comes first. Files name their model, so none may ever be changed or dropped."""
_FOLDER = Path(__file__).parents[1] / "codec" / "models"
_MADE_BY = {CODING: "ace-train --for coding", SCORING: "ace-train --for scoring"}

AceModel = CodingModel | ScoringModel


def write_ace_model(file: IO[bytes], model: AceModel, summary: str) -> None:
    if isinstance(model, CodingModel):
        write_archive(file, CODING, {"summary": summary}, model.tables)
    else:
        write_archive(file, SCORING, {"summary": summary, "rate": model.rate, "names": model.names}, model.arrays())


def build_ace_model(header: Mapping[str, Any], arrays: Mapping[str, Real], name: str) -> AceModel:
    with parsing(name):
        if header["kind"] == CODING:
            return CodingModel(arrays)
        if header["kind"] != SCORING:
            raise ValueError("an unknown kind")
        return ScoringModel.from_arrays(header["rate"], header["names"], arrays)


def _read(path: PathLike, kind: str) -> Any:
    header, arrays = read_archive(path)
    if header["kind"] != kind:
        raise InputError(f"{name_of(path)} is another kind of model. This needs one from `{_MADE_BY[kind]}`.")
    return build_ace_model(header, arrays, name_of(path))


@cache
def _built_in(name: str) -> CodingModel:
    return read_coding_model(_FOLDER / f"{name}.npz")


def read_coding_model(path: PathLike | None) -> CodingModel:
    """Without a path, the newest that is built in."""
    model: CodingModel = _built_in(BUILT_IN[0]) if path is None else _read(path, CODING)
    return model


@cache
def speech_model(name: str = BUILT_IN_SPEECH[0]) -> SpeechModel:
    return SpeechModel(read_archive(_FOLDER / f"{name}.npz")[1])


def read_scoring_model(path: PathLike) -> ScoringModel:
    model: ScoringModel = _read(path, SCORING)
    return model


def built_in_name(header: Header) -> str | None:
    """The name of a file's model, if that is built in."""
    if header.mode == SPEECH:
        return next((name for name in BUILT_IN_SPEECH if speech_model(name).hash == header.model), None)
    return next((name for name in BUILT_IN if _built_in(name).hash == header.model), None)


def model_for(header: Header, path: PathLike | None, name: str) -> CodingModel | SpeechModel:
    """The model that a file names. A batch may mix files of the user's model with files of a built-in one."""
    is_speech = header.mode == SPEECH
    if path is not None and (model := read_coding_model(path)).hash == header.model and not is_speech:
        return model
    if built_in := built_in_name(header):
        return speech_model(built_in) if is_speech else _built_in(built_in)
    own = "Name it with --model." if path is None else f"{name_of(path)} is another."
    cure = "Upgrade blindsep to read it." if is_speech else own
    raise InputError(f"{name} was made with the model {header.model.hex()}, which is not built in. {cure}")


def mixed_down(signal: Signal) -> Signal:
    """For a model that hears one channel."""
    count = signal.channels
    return signal if count == 1 else Matrix(np.full((1, count), 1 / count)).applied_to(signal)


def describe_ace_model(header: Mapping[str, Any], arrays: Mapping[str, Real], name: str) -> dict[str, Any]:
    model = build_ace_model(header, arrays, name)
    facts = {"version": header["version"], "found": str(header.get("summary", ""))}
    if isinstance(model, CodingModel):
        return {"kind": "coding model", **facts, "hash": model.hash.hex()}
    return {"kind": "scoring model", **facts, "rate": model.rate, "channels": model.channels, "labels": model.names}


def describe_ace_file(file: IO[bytes], name: str) -> dict[str, Any]:
    """It checks every packet, and needs no model."""
    contents = read_contents(file, name)
    header = contents.header
    return {
        "kind": "ace",
        "version": header.version,
        "rate": header.rate,
        "channels": header.channels,
        "samples": header.length,
        "seconds": header.length / header.rate,
        "kbps": round(contents.size * 8 * header.rate / header.length / 1000, 3),
        "mode": header.mode,
        "tune": header.tune,
        "model": built_in_name(header) or header.model.hex(),
        "damage": list(contents.faults),
        **describe_metadata(Metadata.from_bytes(contents.metadata), header.rate, header.channels),
    }


def mark_of_ace_file(path: PathLike) -> Mark | None:
    with suppress(InputError), open_stream(path) as file:
        header = read_header(file, "")
        return Mark("ace-encode", *MARK.unpack(header.mark)) if header.version > 1 else None
    return None
