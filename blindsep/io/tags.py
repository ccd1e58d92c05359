"""Tags, chapters and cover art as FFmpeg sees them in any format, and their place among a WAV's chunks.

FFmpeg does the reading and writing of both INFO and ID3, here on files that hold no sound.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import IO, Any, NamedTuple

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from blindsep.dsp.scratch import scratch_file
from blindsep.io import wav
from blindsep.io.libav import open_input, open_output
from blindsep.io.mark import Mark
from blindsep.io.metadata import Chunk, Marker, Metadata
from blindsep.io.pcm import ENCODINGS

TAG_CHUNKS = b"INFO", b"id3 ", b"ID3 "
# These describe the coding or the container, and would be untrue of a result.
_TECHNICAL = re.compile(
    r"encoder|major_brand|minor_version|compatible_brands|handler_name|vendor_id|duration|itunsmpb|bps|number_of_.*"
    r"|_statistics.*|waveformatextensible_channel_mask",
    re.I,
)


class Picture(NamedTuple):
    codec: str
    width: int
    height: int
    data: bytes
    text: Mapping[str, str]


@dataclass(frozen=True)
class Tags:
    text: Mapping[str, str] = field(default_factory=dict)
    markers: Sequence[Marker] = ()
    pictures: Sequence[Picture] = ()

    @classmethod
    def in_container(cls, container: InputContainer, stream: av.AudioStream) -> "Tags":
        """Call it before any sound is read. The file's own tags come before the stream's."""
        text = {
            key.lower(): value
            for key, value in (*stream.metadata.items(), *container.metadata.items())
            if not (_TECHNICAL.fullmatch(key) or Mark.parse(value) or (key, value) == ("language", "und"))
        }
        markers = [
            Marker(round(chapter["start"] * (chapter["time_base"] or 0) * stream.rate), _title_of(chapter["metadata"]))
            for chapter in container.chapters()
        ]
        return cls(text, [marker for marker in markers if 0 <= marker.sample < 2**32], _pictures(container))

    @classmethod
    def in_chunks(cls, metadata: Metadata) -> "Tags":
        """FFmpeg ignores ID3 where there is INFO, so each is read alone."""
        text: dict[str, str] = {}
        pictures: list[Picture] = []
        for chunk in sorted(metadata.chunks, key=lambda chunk: chunk.kind == b"INFO"):
            if chunk.kind in TAG_CHUNKS:
                with scratch_file() as file:
                    file.write(wav.make_header(8000, 1, ENCODINGS["pcm16"], 0, Metadata((chunk,))))
                with file, suppress(av.FFmpegError), open_input(file) as container:
                    found = cls.in_container(container, container.streams.audio[0])
                    text, pictures = {**text, **found.text}, [*pictures, *found.pictures]
        if metadata.time_reference is not None:
            text["time_reference"] = str(metadata.time_reference)
        return cls(text, metadata.markers, pictures)

    def added_to(self, metadata: Metadata) -> Metadata:
        """Tags replace those in the chunks. Timecode and markers do not, since the chunks hold them more fully."""
        text = dict(self.text)
        timecode = text.pop("time_reference", "")[:18]
        if timecode.isdecimal() and metadata.time_reference is None:
            metadata = metadata.with_time_reference(int(timecode))
        if self.markers and not metadata.markers:
            metadata = metadata.with_markers(self.markers)
        held = Tags.in_chunks(metadata.without(b"bext"))
        if text.items() <= held.text.items() and list(self.pictures) in ([], held.pictures):
            return metadata
        with _silent_file("wav", "pcm_s16le", Tags(text)) as file:
            header = wav.read_header(file.read)
        info = header.metadata if header else Metadata()
        if Tags.in_chunks(info) != Tags(text, [], list(self.pictures)):  # INFO has only a dozen fields
            with _silent_file("mp3", "libmp3lame", Tags(text, (), self.pictures), write_xing="0") as file:
                info = info.plus(Chunk(b"id3 ", file.read()))
        return metadata.without(*TAG_CHUNKS).plus(*info.chunks)

    def begin(self, container: OutputContainer, rate: int, length: int) -> None:
        """Starts a file whose audio stream has been added."""
        container.metadata.update(self.text)
        ends = [*(marker.sample for marker in self.markers[1:]), length]
        chapters: list[Any] = [
            {"id": number, "start": start, "end": max(start, end), "metadata": {"title": name}}
            | {"time_base": Fraction(1, rate)}
            for number, ((start, name), end) in enumerate(zip(self.markers, ends, strict=False))
        ]
        container.set_chapters(chapters)
        packets = []
        for picture in self.pictures if container.format.name in ("mp3", "flac") else ():
            packets.append(packet := av.Packet(picture.data))
            packet.stream = container.add_mux_stream(picture.codec, width=picture.width, height=picture.height)
            packet.stream.disposition = Disposition.attached_pic
            packet.stream.metadata.update(picture.text)
        container.start_encoding()
        container.mux(packets)


def all_text(file: IO[bytes]) -> str:
    """The values of all tags of any audio file."""
    with suppress(av.FFmpegError), open_input(file) as container:
        owners = container.metadata, *(stream.metadata for stream in container.streams)
        return "\n".join(value for tags in owners for value in tags.values())
    return ""


def _title_of(tags: Mapping[str, str]) -> str:
    return next((value for key, value in tags.items() if key.lower() == "title"), "")


def _pictures(container: InputContainer) -> list[Picture]:
    """FFmpeg hands these out before any other packet."""
    streams = [stream for stream in container.streams.video if stream.disposition & Disposition.attached_pic]
    packets = zip(streams, container.demux(tuple(streams)), strict=False)
    return [
        Picture(stream.codec_context.name, stream.width, stream.height, bytes(packet), dict(stream.metadata))
        for stream, packet in packets
        if stream.codec_context and stream.codec_context.name in ("mjpeg", "png") and stream.width
    ]


@contextmanager
def _silent_file(form: str, codec: str, tags: Tags, **options: str) -> Iterator[IO[bytes]]:
    with scratch_file() as file, open_output(file, form, **options) as container:
        container.add_stream(codec, 8000, layout="mono")
        tags.begin(container, 8000, 0)
    with file:
        file.seek(0)
        yield file
