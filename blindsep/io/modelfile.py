"""Model files: an .npz of arrays with a JSON header. They never hold a pickle."""

import json
import math
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import IO, Any

import numpy as np

from blindsep.dsp.arrays import Real
from blindsep.dsp.stft import Stft
from blindsep.errors import InputError
from blindsep.io.inputs import PathLike, name_of, open_seekable
from blindsep.limits import MAX_CHANNELS, MAX_MODEL_BYTES, MAX_RATE, MAX_REACH
from blindsep.models.base import Model
from blindsep.models.compound import Chain, Schedule, SideBySide
from blindsep.models.echoes import EchoFilter
from blindsep.models.matrix import Centring, Matrix
from blindsep.models.taps import Taps
from blindsep.models.treble import Treble
from blindsep.models.wiener import Wiener

VERSION = 2
FILTER = "filter"
# These names, and those of the classes' fields, are the file format.
PARTS: dict[str, Any] = {
    "centring": Centring,
    "chain": Chain,
    "echoes": EchoFilter,
    "matrix": Matrix,
    "schedule": Schedule,
    "side-by-side": SideBySide,
    "stft": Stft,
    "taps": Taps,
    "treble": Treble,
    "wiener": Wiener,
}
# These are imported only for a file that holds one, which spares other jobs the time.
LEARNING_PARTS = {
    "debleed": "blindsep.bleed.model.Debleed",
    "deecho": "blindsep.bleed.echo_model.Deecho",
    "dehum": "blindsep.suppression.hum_model.Dehum",
    "dried": "blindsep.dereverb.model.Dried",
    "meeting": "blindsep.meeting.model.Meeting",
    "suppressed": "blindsep.suppression.model.Suppressed",
}


def write_archive(file: IO[bytes], kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": "blindsep-model", "version": VERSION, "kind": kind, **header})
    np.savez_compressed(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def parsing(name: str) -> Iterator[None]:
    """Reports anything that goes wrong while a model is built from a file as damage to the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, numpy and json each have their own
        raise InputError(f"{name} is not a blindsep model, or is damaged.") from error


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, Real]]:
    """The header, which has a "kind", and the arrays."""
    with open_seekable(path) as file:
        return parse_archive(file, name_of(path))


def parse_archive(file: IO[bytes], name: str) -> tuple[dict[str, Any], dict[str, Real]]:
    import zipfile

    with parsing(name), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_MODEL_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_MODEL_BYTES >> 20} MB, the limit for a model.")
        # Other methods unpack all that they can at once, whatever size the archive states.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("not packed as NumPy packs")
        arrays = {}
        for member in members:
            with archive.open(member) as stored:
                arrays[member.filename.removesuffix(".npy")] = _read_array(stored, member.file_size)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != "blindsep-model" or not isinstance(header["kind"], str):
            raise ValueError("another program's archive")
        if header["version"] > VERSION:
            raise InputError(f"{name} is a model from a newer blindsep. Upgrade to read it.")
    return header, arrays


def _read_array(stored: IO[bytes], size: int) -> Real:
    """`numpy.load` would allocate whatever the header claims before it reads."""
    np.lib.format.read_magic(stored)
    shape, column_major, kind = np.lib.format.read_array_header_1_0(stored)
    values = np.frombuffer(stored.read(size), kind)
    if kind.kind not in "biufc" or len(values) != math.prod(shape):
        raise ValueError("the array is not what its header says")
    return values.reshape(shape, order="F" if column_major else "C")


def write_model(file: IO[bytes], model: Model, rate: int, summary: str) -> None:
    arrays: dict[str, Real] = {}
    write_archive(file, FILTER, {"rate": rate, "summary": summary, "model": _describe(model, arrays)}, arrays)


def read_model(path: PathLike) -> tuple[Model, int, str]:
    """A model that `apply` runs, the rate at which it was fitted, and what its fit found."""
    return build_model(*read_archive(path), name_of(path))


def build_model(header: Mapping[str, Any], arrays: Mapping[str, Real], name: str) -> tuple[Model, int, str]:
    if header["kind"] != FILTER:
        raise InputError(f"{name} is a model for the ace- commands, not one from separate or deconvolve.")
    with parsing(name):
        model, rate = _build(header["model"], arrays), header["rate"]
        if not (isinstance(model, Model) and isinstance(rate, int) and 1 <= rate <= MAX_RATE):
            raise ValueError("no model")
        if (
            max(model.inputs, model.outputs) > MAX_CHANNELS
            or not isinstance(model.reach + model.lookahead, int)
            or model.reach > MAX_REACH
        ):
            raise ValueError("past the limits")
        return model, rate, str(header["summary"])


def _describe(value: Any, arrays: dict[str, Real]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[key := f"array{len(arrays)}"] = value
        return {"array": key}
    if isinstance(value, tuple):
        return [_describe(item, arrays) for item in value]
    for part, kind in (PARTS | LEARNING_PARTS).items():
        if kind in (type(value), f"{type(value).__module__}.{type(value).__name__}"):
            return {"part": part} | {
                field.name: _describe(getattr(value, field.name), arrays) for field in fields(value)
            }
    return value.item() if isinstance(value, np.generic) else value


def _build(described: Any, arrays: Mapping[str, Real]) -> Any:
    match described:
        case {"array": key}:
            return arrays[key]
        case {"part": part, **values}:
            kind = PARTS.get(part) or pkgutil.resolve_name(LEARNING_PARTS[part])
            return kind(**{str(key): _build(value, arrays) for key, value in values.items()})
        case list():
            return tuple(_build(item, arrays) for item in described)
    return described
