"""Opens an audio file of any form. Plain WAV is read in place, and PyAV decodes all else into temporary files."""

import os
from typing import IO

from blindsep.errors import InputError
from blindsep.io import wav
from blindsep.io.audiofile import AudioFile, RawFile
from blindsep.io.inputs import PathLike, name_of, open_seekable
from blindsep.io.mark import unmarked
from blindsep.io.metadata import LARGEST_CHUNK, Metadata, chunks_in
from blindsep.io.pcm import Encoding


def open_streams(path: PathLike) -> list[AudioFile]:
    """Every stream of audio in a file. Only a container such as a video has more than one."""
    return read_streams(open_seekable(path), name_of(path))


def read_streams(file: IO[bytes], name: str) -> list[AudioFile]:
    """Takes over the file, which is open at its start."""
    header, metadata = wav.read_header(file.read), None
    if header:
        where, note = _extent(file, header)
        metadata = unmarked(header.metadata.plus(*_trailer(file, where, name).chunks))
        if header.encoding:
            stored = _with_padding_found(file, where, header.encoding)
            audio = RawFile(file, name, header.rate, header.channels, stored, where)
            audio.metadata, audio.notes = metadata, (note.format(name, audio.seconds),) * bool(note)
            return [audio]
    from blindsep.io.decoder import decode

    with file:
        return decode(file, name, metadata)


def _extent(file: IO[bytes], header: wav.Header) -> tuple[range, str]:
    """The bytes that really hold samples and, if the header says otherwise, a note to fill with name and seconds."""
    start, end = header.data_offset, file.seek(0, os.SEEK_END)
    if header.data_bytes is None:
        return range(start, end), ""
    if start + header.data_bytes > end:
        return range(start, end), "{} is cut short: using the {:.1f} s that it holds"
    stop = start + header.data_bytes
    stop += (end - stop) // 2**32 * 2**32  # some writers let the size wrap round at 4 GiB
    file.seek(stop)
    if wav.samples_go_on(header, file.read(wav.TRAILER_BYTES)):
        return range(start, end), "{} has an unfinished header: using all of its {:.1f} s"
    return range(start, stop), ""


def _trailer(file: IO[bytes], where: range, name: str) -> Metadata:
    """The chunks after the samples."""
    file.seek(where.stop)
    data = file.read(LARGEST_CHUNK)
    chunks = tuple(chunks_in(data if data[:1].isalpha() else data[1:]))
    rest = data[sum(8 + len(chunk.body) for chunk in chunks if chunk.name not in wav.SIGNATURES) :][:64]
    if any(signature in rest for signature in wav.SIGNATURES) and b"WAVE" in rest:
        file.close()
        raise InputError(
            f"{name} is several WAV files end to end. Join them with an editor, or: sox a.wav b.wav ab.wav"
        )
    return Metadata(wav.descriptive(chunks))


def _with_padding_found(file: IO[bytes], where: range, stored: Encoding) -> Encoding:
    """For 24 bits in 4 bytes: the first samples that are not silent show which byte is the padding."""
    file.seek(where.start)
    while stored.width and file.tell() < where.stop:
        if (data := file.read(min(2**16, where.stop - file.tell()))).strip(b"\0"):
            return stored.as_in(data)
    return stored
