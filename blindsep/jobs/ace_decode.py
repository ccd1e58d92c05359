"""Turns an .ace file back into audio."""

from contextlib import ExitStack

from blindsep.codec.container import read_contents
from blindsep.errors import InputError
from blindsep.io.inputs import PathLike, name_of, open_seekable
from blindsep.io.metadata import Metadata
from blindsep.io.pcm import ENCODINGS
from blindsep.io.writer import Track
from blindsep.jobs.ace_models import model_for
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result
from blindsep.jobs.threads import one_blas_thread
from blindsep.words import counted, describe_audio

MOST_FAULTS_NAMED = 5


@one_blas_thread()
def ace_decode(
    path: PathLike, output: Output | PathLike | None = None, *, model: PathLike | None = None, salvage: bool = False
) -> Result:
    """With `salvage`, a damaged file gives its intact chunks in their places, with silence between them."""
    delivery, name = Delivery("ace-decode", output, [path, *filter(None, [model])], "decoded"), name_of(path)
    with ExitStack() as unless_decoded:
        file = unless_decoded.enter_context(open_seekable(path))
        contents = read_contents(file, name)
        header, faults = contents.header, contents.faults
        if faults and not (salvage and contents.places):
            cure = "--salvage recovers the intact parts." if contents.places else "No part of it is intact."
            raise InputError(f"{name} is {faults[0]}. {cure}")
        tables = model_for(header.model, model, name)

        from blindsep.codec.decoder import Decoded

        signal = Decoded(file, name, contents, tables, salvage)
        unless_decoded.pop_all()
    summary = f"{counted(signal.channels, 'channel')}, {describe_audio(signal.length, signal.rate)}"
    notes = faults[:MOST_FAULTS_NAMED]
    if faults:
        notes += (f"salvaged {len(contents.places)} of {counted(header.packets, 'packet')}",)
    evidence = {"tune": header.shaping.tune, "model": header.model.hex(), "damage": list(faults)}
    track = Track.whole(signal, ENCODINGS[header.sample_format], Metadata.from_bytes(contents.metadata))
    return delivery.audio(Result(summary, evidence, notes, signal=signal), track)
