"""What the fuzzer calls. Any bytes must give a result or a `BlindsepError`, quickly and in little memory.

Random changes would nearly all stop at a checksum, so two of the targets wrap the bytes in valid ones.
"""

import io
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np

from blindsep.anomaly.training import ScorerTrainer
from blindsep.codec.container import Header, read_contents
from blindsep.codec.decoder import Decoded
from blindsep.codec.model import CodingModel
from blindsep.codec.shaping import Shaping
from blindsep.dsp.signal import Samples
from blindsep.errors import BlindsepError
from blindsep.io.modelfile import parse_archive
from blindsep.jobs.ace_models import SCORING, build_ace_model, describe_ace_file, read_coding_model, write_ace_model

REFERENCES = sorted((Path(__file__).parents[1] / "ace" / "reference").glob("*.ace"))
RATES = (1000, 4000, 8000, 11025, 16000, 48000, 96000, 384000)
NOISE = np.random.default_rng(0).standard_normal((1, 48000))


def container(data, model=None):
    """The bytes as a whole file."""
    with suppress(BlindsepError):
        describe_ace_file(io.BytesIO(data), "it")
        contents = read_contents(file := io.BytesIO(data), "it")
        if contents.places:
            signal = Decoded(file, "it", contents, model or read_coding_model(None), salvage=True)
            assert np.isfinite(signal.read(0, min(signal.length, 20000))).all()


def payload(data):
    """The bytes as the fields of a header and one packet, with their checksums made right."""
    rate, channels, length, *shaping = data[:9].ljust(9, b"\0")
    header = Header(1 + channels % 2, RATES[rate % len(RATES)], 1 + 37 * length, b"", Shaping(*shaping))
    container(header.to_bytes() + header.framed(0, data[9:]))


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
        container(REFERENCES[0].read_bytes(), model)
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
        return [_as_payload(data) for data in files]
    return {container: files, archive: _models(), tables: [bytes(range(10, 20)), bytes(range(10, 25))]}[target]


def _as_payload(data):
    contents = read_contents(io.BytesIO(data), "it")
    header, (offset, length) = contents.header, contents.places[0]
    fields = [RATES.index(header.rate), header.channels > 1, min(header.length // 37, 255)]
    return bytes(fields) + bytes(astuple(header.shaping)) + data[offset : offset + length]


TARGETS = {target.__name__: target for target in (container, payload, archive, tables)}
