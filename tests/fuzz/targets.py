"""What the fuzzer calls. Any bytes must give a result or a `BlindsepError`, quickly and in little memory.

Random changes would nearly all stop at a checksum, so most of the targets wrap the bytes in valid ones.
"""

import io
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np

from blindsep.anomaly.training import ScorerTrainer
from blindsep.codec.container import SPEECH, Header, file_of, read_contents
from blindsep.codec.decoder import Decoded
from blindsep.codec.model import CodingModel
from blindsep.codec.shaping import Shaping
from blindsep.codec.speech.model import SHAPE
from blindsep.codec.speech.packet import Balance, Packet, frames_of
from blindsep.codec.speech.vocoder import vocoder_at
from blindsep.dsp.signal import Samples
from blindsep.errors import BlindsepError
from blindsep.io.modelfile import parse_archive
from blindsep.jobs.ace_models import (
    SCORING,
    build_ace_model,
    describe_ace_file,
    read_coding_model,
    speech_model,
    write_ace_model,
)

REFERENCES = sorted((Path(__file__).parents[1] / "ace" / "reference").glob("*.ace"))
RATES = (1000, 4000, 8000, 11025, 16000, 48000, 96000, 384000)
NOISE = np.random.default_rng(0).standard_normal((1, 48000))


def container(data, model=None):
    """The bytes as a whole file."""
    with suppress(BlindsepError):
        describe_ace_file(io.BytesIO(data), "it")
        contents = read_contents(file := io.BytesIO(data), "it")
        if contents.places:
            tables = speech_model() if contents.header.mode == SPEECH else model or read_coding_model(None)
            signal = Decoded(file, "it", contents, tables, salvage=True)
            assert np.isfinite(signal.read(0, min(signal.length, 20000))).all()


def payload(data):
    """The bytes as the fields of a header and one packet, with their checksums made right."""
    rate, channels, length, *shaping = data[:9].ljust(9, b"\0")
    header = Header(1 + channels % 2, RATES[rate % len(RATES)], 1 + 37 * length, b"", Shaping(*shaping))
    container(header.to_bytes() + header.framed(0, data[9:]))


def speech(data):
    """The bytes as the rate, the length and the packet of a file in the speech mode."""
    header = _speech_header(data)
    container(b"".join(file_of(header, b"", [data[2:]])))


def voice(data):
    """The bytes as the values of such a packet, so that any of them reaches the vocoder."""
    header, values = _speech_header(data), np.frombuffer(data[2:] or b"\0", np.uint8).astype(int)
    frames, bands = len(frames_of(header, 0)), vocoder_at(header.coded_rate).bands
    balance = Balance(int(values[0]) - 128, np.resize(values, bands) % 32)
    events = [np.resize(values[::-1], (frames // span, len(edges) - 1)) - 1 for span, edges in SHAPE]
    container(b"".join(file_of(header, b"", [Packet(balance, np.resize(values, frames) % 105, events).to_bytes()])))


def _speech_header(data):
    rate, length = data[:2].ljust(2, b"\0")
    return Header(1, RATES[rate % len(RATES)], 1 + RATES[rate % len(RATES)] * length // 128, b"", mode=SPEECH)


def archive(data):
    """The bytes as a model file."""
    with suppress(BlindsepError):
        _use(build_ace_model(*parse_archive(io.BytesIO(data), "it"), "it"))


def tables(data):
    """The bytes as changes to the arrays of a sound model: five for each."""
    header, arrays = parse_archive(io.BytesIO(_models()[len(data) % 2]), "it")
    for which, how, high, low, value in (
        np.frombuffer(data[: len(data) // 5 * 5][:100], np.uint8).reshape(-1, 5).tolist()
    ):
        name = sorted(arrays)[which % len(arrays)]
        array = np.atleast_1d(arrays[name]).copy()
        if how % 8 == 0:
            array = (array[: value % 4], array[..., : value % 4], array.T, array[None], array.ravel())[low % 5]
        elif how % 8 == 1:
            with np.errstate(all="ignore"):
                array = array.astype(
                    (bool, "i1", ">i2", "u8", "f2", "c8")[value % 6] if array.dtype.kind != "c" else "c16"
                )
        elif array.size:
            array.reshape(-1).view(np.uint8)[(how << 16 | high << 8 | low) % array.nbytes] = value
        arrays[name] = array
    with suppress(BlindsepError):
        _use(build_ace_model(header, arrays, "it"))


def _use(model):
    if isinstance(model, CodingModel):
        container((REFERENCES[0].parent / "speech.ace").read_bytes(), model)
    else:
        scores = model.score(Samples(NOISE[:, : model.bands.span + 2000].repeat(model.channels, 0), model.rate))
        model.stretches(scores, 1.0)


@cache
def _models():
    trainer = ScorerTrainer(8000)
    trainer.listen(Samples(NOISE, 8000))
    files = io.BytesIO(), io.BytesIO()
    for file, model in zip(files, (read_coding_model(None), trainer.model()), strict=True):
        write_ace_model(file, model, SCORING)
    return [file.getvalue() for file in files]


def seeds(target):
    files = [path.read_bytes() for path in REFERENCES]
    if target is payload:
        return [_as_payload(path.read_bytes()) for path in REFERENCES if "speech-mode" not in path.name]
    if target in (speech, voice):
        wide = (REFERENCES[0].parent / "speech-mode-wide.ace").read_bytes()
        offset, length = read_contents(io.BytesIO(wide), "it").places[0]
        return [bytes([RATES.index(48000), 128]) + wide[offset : offset + length]]
    return {container: files, archive: _models(), tables: [bytes(range(10, 20)), bytes(range(10, 25))]}[target]


def _as_payload(data):
    contents = read_contents(io.BytesIO(data), "it")
    header, (offset, length) = contents.header, contents.places[0]
    fields = [RATES.index(header.rate), header.channels > 1, min(header.length // 37, 255)]
    return bytes(fields) + bytes(astuple(header.shaping)) + data[offset : offset + length]


TARGETS = {target.__name__: target for target in (container, payload, speech, voice, archive, tables)}
