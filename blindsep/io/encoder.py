"""Writes the formats other than WAV: with PyAV, or for Ogg with libsndfile, since PyAV's wheels have no libvorbis."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

import av
import numpy as np

from blindsep.dsp.arrays import Integers
from blindsep.io import flac, wav
from blindsep.io.libav import layout_of, open_output
from blindsep.io.mark import mark_in, unmarked
from blindsep.io.metadata import Metadata
from blindsep.io.pcm import Encoding
from blindsep.io.tags import Tags
from blindsep.words import clock_time

Write = Callable[[Integers], None]
"""Takes (sample, channel) integers of 32 bits."""
_VORBIS_AT_ONCE = 8192  # one large write crashes libsndfile
_VORBIS_TAGS = {name: name for name in ("title", "artist", "album", "date", "genre", "comment", "copyright")}
_VORBIS_TAGS |= {"track": "tracknumber", "license": "license", "blindsep": "software"}
_MP3_OPTIONS = {"flags": "+qscale", "global_quality": "236"}  # LAME's -V2


@contextmanager
def encoding_to(
    file: IO[bytes], form: str, rate: int, channels: int, length: int, encoding: Encoding, metadata: Metadata
) -> Iterator[Write]:
    tags = Tags.in_chunks(metadata)
    tags = replace(tags, text={key: _as_unicode(value) for key, value in tags.text.items()})
    if mark := mark_in(metadata):
        tags = replace(tags, text={**tags.text, "blindsep": str(mark)})
    if form == "Ogg":
        with _vorbis(file, rate, channels, tags) as write:
            yield write
        return
    blocks = b""
    if form == "FLAC":
        tags = replace(tags, text={**tags.text, **_chapter_comments(tags, rate)})
        if unmarked(metadata).chunks:
            blocks = flac.riff_blocks(wav.make_header(rate, channels, encoding, length, unmarked(metadata)))
    codec = {"FLAC": "flac", "MP3": "libmp3lame"}.get(form, f"pcm_s{encoding.bits}be")
    layout = layout_of(channels, metadata.channel_mask)
    options = {"FLAC": {"metadata_header_padding": str(max(0, len(blocks) - 4))}, "AIFF": {"write_id3v2": "1"}}
    with open_output(file, form.lower(), **options.get(form, {})) as container:
        stream = container.add_stream(codec, rate, _MP3_OPTIONS if form == "MP3" else {}, layout=layout)
        assert isinstance(stream, av.AudioStream)
        if form == "FLAC":
            stream.cctx.format = "s16" if encoding.bits == 16 else "s32"
        tags.begin(container, rate, length)

        def encode(frame: av.AudioFrame | None) -> None:
            for packet in stream.encode(frame):
                _state_whole_delay(packet, stream.cctx.initial_padding)
                container.mux(packet)

        def write(values: Integers) -> None:
            frame = av.AudioFrame.from_ndarray(values.reshape(1, -1), "s32", layout.name)
            frame.rate = rate
            encode(frame)

        yield write
        encode(None)
    if blocks:
        flac.fill_padding(file, blocks)


def _as_unicode(text: str) -> str:
    """These formats' tags are UTF-8. A WAV's state no coding, and those that are not UTF-8 are mostly Latin-1."""
    stored = text.encode(errors="surrogateescape")
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored.decode("latin-1")


def _state_whole_delay(packet: "av.Packet[av.AudioStream]", delay: int) -> None:
    """Under 32 kHz an MP3's delay spans two packets, and FFmpeg would put only one's share in the header."""
    if packet.has_sidedata("skip_samples") and any((stated := bytes(skip := packet.get_sidedata("skip_samples")))[:4]):
        skip.update(delay.to_bytes(4, "little") + stated[4:])
        packet.set_sidedata(skip)


def _chapter_comments(tags: Tags, rate: int) -> dict[str, str]:
    """Markers as Xiph's chapter extension has them, which FFmpeg reads from FLAC and does not write."""
    comments = {}
    for number, (sample, name) in enumerate(tags.markers[:1000]):
        comments[f"CHAPTER{number:03}"] = clock_time(sample, rate)
        comments[f"CHAPTER{number:03}NAME"] = name
    return comments


@contextmanager
def _vorbis(file: IO[bytes], rate: int, channels: int, tags: Tags) -> Iterator[Write]:
    import soundfile

    order = _vorbis_order(channels)

    def write(values: Integers) -> None:
        for start in range(0, len(values), _VORBIS_AT_ONCE):
            sound.write(np.ascontiguousarray(values[start : start + _VORBIS_AT_ONCE, order]))

    try:
        with soundfile.SoundFile(os.dup(file.fileno()), "w", rate, channels, format="OGG") as sound:
            for key in sorted(tags.text.keys() & _VORBIS_TAGS.keys()):
                setattr(sound, _VORBIS_TAGS[key], tags.text[key] or " ")
            yield write
    except (soundfile.LibsndfileError, AssertionError) as error:
        _probe_for_room(file)
        raise OSError(0, "the Vorbis encoder failed") from error
    _probe_for_room(file)


def _vorbis_order(channels: int) -> list[int]:
    """Vorbis stores loudspeakers in an order of its own, which FFmpeg and oggdec undo (Vorbis I, 4.3.9)."""
    orders = {3: "021", 5: "02134", 7: "0215643", 8: "02167453"}
    return [int(digit) for digit in orders[channels]] if channels in orders else list(range(channels))


def _probe_for_room(file: IO[bytes]) -> None:
    """libsndfile hides why a write failed, and misses a failure as it closes. One write more raises the real error."""
    end = file.seek(0, os.SEEK_END)
    file.write(bytes(2**14))
    file.flush()
    file.truncate(end)
