"""What a file holds beside its samples: timecode, markers, track names and tags.

All of it is kept as the chunks of a Broadcast WAV file (EBU Tech 3285), so between WAV files even a recorder's private
chunks pass unchanged. `tags.py` converts to and from the other formats.
"""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

LARGEST_CHUNK = 2**26
_TIME_REFERENCE = slice(338, 346)
_BEXT_BYTES = 602
_CUE_POINT = struct.Struct("<II4sIII")
_IXML_TIME = re.compile(rb"(<(?:TIMESTAMP_SAMPLES_SINCE_MIDNIGHT|BWF_TIME_REFERENCE)_(LO|LOW|HI|HIGH)>)\d*")
_IXML_RATE = re.compile(rb"(<(?:FILE|TIMESTAMP)_SAMPLE_RATE>)\d*")
_DAY_S = 86_400


class Chunk(NamedTuple):
    name: bytes
    body: bytes

    @property
    def kind(self) -> bytes:
        """The name, or for a list the four letters that say what it lists."""
        return self.body[:4] if self.name == b"LIST" else self.name

    def __bytes__(self) -> bytes:
        return self.name + struct.pack("<I", len(self.body)) + self.body + bytes(len(self.body) % 2)


class Marker(NamedTuple):
    sample: int
    name: str


def chunks_in(data: bytes) -> Iterator[Chunk]:
    """The chunks that lie end to end in these bytes, up to the first thing that is none."""
    start = 0
    while True:
        start += not data[start : start + 1].isalpha() and start > 0  # the pad byte, which some writers leave out
        name, size = data[start : start + 4], int.from_bytes(data[start + 4 : start + 8], "little")
        if not re.fullmatch(rb"[ -~]{4}", name) or start + 8 + size > len(data):
            return
        yield Chunk(name, data[start + 8 : start + 8 + size])
        start += 8 + size


def listed(kind: bytes, chunks: Iterable[Chunk]) -> Chunk:
    return Chunk(b"LIST", kind + b"".join(map(bytes, chunks)))


@dataclass(frozen=True)
class Metadata:
    chunks: tuple[Chunk, ...] = ()
    channel_mask: int = 0
    """The loudspeaker of each channel, as WAVE_FORMAT_EXTENSIBLE has them. 0 names none."""

    def __bytes__(self) -> bytes:
        mask = [Chunk(b"mask", struct.pack("<I", self.channel_mask))] if self.channel_mask else []
        return b"".join(map(bytes, [*mask, *self.chunks]))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Metadata":
        whole = cls(tuple(chunks_in(data)))
        return cls(whole.without(b"mask").chunks, int.from_bytes(whole.body(b"mask")[:4], "little"))

    def body(self, kind: bytes) -> bytes:
        """That of the first chunk of this kind; empty if there is none."""
        return next((chunk.body for chunk in self.chunks if chunk.kind == kind), b"")

    def without(self, *kinds: bytes) -> "Metadata":
        return replace(self, chunks=tuple(chunk for chunk in self.chunks if chunk.kind not in kinds))

    def plus(self, *chunks: Chunk) -> "Metadata":
        return replace(self, chunks=self.chunks + chunks)

    @property
    def time_reference(self) -> int | None:
        """The timecode: samples from midnight to the file's first."""
        field = self.body(b"bext")[_TIME_REFERENCE]
        return int.from_bytes(field, "little") if len(field) == 8 else None

    def with_time_reference(self, samples: int) -> "Metadata":
        bext = bytearray(self.body(b"bext").ljust(_BEXT_BYTES, b"\0"))
        bext[_TIME_REFERENCE] = struct.pack("<Q", samples % 2**64)
        return replace(self, chunks=(Chunk(b"bext", bytes(bext)), *self.without(b"bext").chunks))

    @property
    def markers(self) -> list[Marker]:
        labels = {
            int.from_bytes(body[:4], "little"): body[4:].split(b"\0")[0].decode(errors="replace")
            for name, body in chunks_in(self.body(b"adtl")[4:])
            if name == b"labl"
        }
        return sorted(Marker(point[-1], labels.get(point[0], "")) for point in _cue_points(self.body(b"cue ")))

    def with_markers(self, markers: Sequence[Marker]) -> "Metadata":
        numbered = list(enumerate(markers, 1))
        cue = _cue([(number, sample, b"data", 0, 0, sample) for number, (sample, _) in numbered])
        labels = (Chunk(b"labl", struct.pack("<I", number) + name.encode() + b"\0") for number, (_, name) in numbered)
        return self.without(b"cue ", b"adtl").plus(Chunk(b"cue ", cue), listed(b"adtl", labels))

    def track_names(self, channels: int) -> list[str]:
        """Each channel's name in iXML, or an empty one."""
        names = {channel: track.findtext("NAME", "").strip() for channel, track in _tracks(self._ixml())}
        return [names.get(channel, "") for channel in range(channels)]

    def for_channels(self, chosen: Sequence[int]) -> "Metadata":
        """For a file that holds these channels of the original and no others, or with none for other sound."""
        if (root := self._ixml()) is None or (track_list := root.find("TRACK_LIST")) is None:
            return Metadata(self.chunks).without(b"chna")
        from xml.etree.ElementTree import SubElement, tostring

        tracks = dict(_tracks(root))
        track_list.clear()
        SubElement(track_list, "TRACK_COUNT").text = str(len(tracks.keys() & set(chosen)))
        for place, channel in enumerate(chosen, 1):
            if channel in tracks:
                for index in tracks[channel].iter("INTERLEAVE_INDEX"):
                    index.text = str(place)
                track_list.append(tracks[channel])
        ixml = Chunk(b"iXML", tostring(root, "UTF-8", xml_declaration=True))
        return Metadata(self.chunks).without(b"chna", b"iXML").plus(ixml)

    def retimed(self, rate: int, new_rate: int, place: Callable[[int], float] | None = None) -> "Metadata":
        """For the same sound at another rate or on another timeline: `place` gives each sample's new position."""
        if rate == new_rate and place is None:
            return self
        move = place or (lambda sample: sample * new_rate / rate)

        def moved(sample: int) -> int:
            return min(max(0, round(move(sample))), 2**32 - 1)

        def retime(chunk: Chunk) -> Chunk:
            if chunk.name == b"cue ":
                points = [
                    (*point[:1], moved(point[5]), *point[2:5], moved(point[5])) for point in _cue_points(chunk.body)
                ]
                return Chunk(chunk.name, _cue(points))
            if chunk.kind == b"adtl":
                return listed(b"adtl", map(retime, chunks_in(chunk.body[4:])))
            if chunk.name == b"ltxt":  # a region's length
                length = min(int.from_bytes(chunk.body[4:8], "little") * new_rate // rate, 2**32 - 1)
                return Chunk(chunk.name, chunk.body[:4] + struct.pack("<I", length) + chunk.body[8:])
            if chunk.name == b"iXML" and start is not None:
                return Chunk(chunk.name, _restamped(chunk.body, start, new_rate))
            return chunk

        start = self.time_reference
        if start is not None:
            start = round(start * new_rate / rate - move(0)) % (_DAY_S * new_rate)
        metadata = replace(self, chunks=tuple(map(retime, self.chunks)))
        return metadata if start is None else metadata.with_time_reference(start)

    def _ixml(self) -> "Element | None":
        if not (text := self.body(b"iXML").strip(b"\0 \r\n")):
            return None
        from xml.etree.ElementTree import ParseError, fromstring

        try:
            return fromstring(text)
        except (ParseError, LookupError, ValueError):  # the last two: an encoding that the parser lacks
            return None


def _cue_points(body: bytes) -> list[tuple[int, int, bytes, int, int, int]]:
    count = min(int.from_bytes(body[:4], "little"), max(0, len(body) - 4) // _CUE_POINT.size)
    return list(_CUE_POINT.iter_unpack(body[4 : 4 + count * _CUE_POINT.size]))


def _cue(points: Sequence[tuple[object, ...]]) -> bytes:
    return struct.pack("<I", len(points)) + b"".join(_CUE_POINT.pack(*point) for point in points)


def _tracks(root: "Element | None") -> Iterator[tuple[int, "Element"]]:
    """iXML's description of each channel."""
    for place, track in enumerate([] if root is None else root.findall("TRACK_LIST/TRACK")):
        index = track.findtext("INTERLEAVE_INDEX", "").strip()[:9]
        yield int(index) - 1 if index.isdecimal() else place, track


def _restamped(ixml: bytes, start: int, rate: int) -> bytes:
    """iXML repeats the timecode, as two halves of 32 bits."""
    ixml = _IXML_TIME.sub(lambda tag: tag[1] + b"%d" % divmod(start, 2**32)[tag[2].startswith(b"L")], ixml)
    return _IXML_RATE.sub(lambda tag: tag[1] + b"%d" % rate, ixml)
