"""Decodes all that is not plain WAV, with PyAV: each stream whole, at its own rate, and placed by its timestamps."""

from collections import deque
from dataclasses import dataclass, replace
from typing import IO, Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.resample import resampled_blocks
from blindsep.dsp.scratch import no_room, scratch_file
from blindsep.errors import InputError
from blindsep.io import flac, ogg
from blindsep.io.audiofile import AudioFile, RawFile, check_layout
from blindsep.io.libav import channel_mask, open_input
from blindsep.io.mark import unmarked
from blindsep.io.metadata import Metadata
from blindsep.io.pcm import ENCODINGS, Encoding, finest
from blindsep.io.tags import Tags
from blindsep.limits import MAX_GAP_S

LEAST_GAP_S = 0.015
"""Under one packet of AAC or Opus, and well over rounding."""
ROUNDING_S = 0.001
"""Matroska's timestamps are whole milliseconds."""
SETTLING_FRAMES = 25
"""A live capture's timestamps jitter. Only lateness that lasts for this many frames is a gap."""
MISSING_S = 0.1
"""A stream may fall this far short of its stated length, which can count a coder's padding."""
_STATE_LENGTH = "mov", "matroska", "flac", "aiff", "caf", "w64", "wv", "ape", "tta"
# FFmpeg's interleaved sample formats. Decoders put fewer bits at the top of these.
_STORED = {"u8": Encoding(8), "s16": Encoding(16), "s32": Encoding(32), "flt": Encoding(32, True)}
_STORED |= {"s64": Encoding(64), "dbl": Encoding(64, True)}


@dataclass
class _Part:
    """A run of frames with one rate and layout, in a temporary file. Joined files may have several."""

    file: IO[bytes]
    rate: int
    channels: int
    stored: Encoding

    def opened(self, name: str) -> AudioFile:
        self.file.flush()
        return RawFile(self.file, name, self.rate, self.channels, self.stored, range(self.file.tell()))


class _Track:
    """Gathers the frames of one stream."""

    def __init__(self, stream: av.AudioStream, name: str, origin_s: float | None) -> None:
        """`origin_s` is the container's start. A stream that is alone has none, and starts with its first sample."""
        self.stream, self.name, self._origin_s = stream, name, origin_s
        self.parts: list[_Part] = []
        self.seconds, self.gaps_s = 0.0, list[tuple[float, float]]()
        self.damaged_at_s: float | None = None
        self.ends_in_part = False
        self._waiting, self._lateness = deque[av.AudioFrame](), deque[float]()
        self.start_s, self._decoded_s, self._late_s = 0.0, 0.0, 0.0

    def take(self, packet: "av.Packet[Any]") -> None:
        try:
            frames = self.stream.decode(packet)
        except av.FFmpegError:
            frames = []
            self.note_damage()
        if packet.size:
            self.ends_in_part = packet.is_corrupt
        for frame in frames:
            time_s = frame.time
            self._origin_s = (time_s or 0) if self._origin_s is None else self._origin_s
            self._lateness.append(self._late_s if time_s is None else time_s - self._origin_s - self._decoded_s)
            self._waiting.append(frame)
            self._decoded_s += frame.samples / frame.rate
            if len(self._waiting) > SETTLING_FRAMES:
                self._place_next()

    def note_damage(self) -> None:
        if self.damaged_at_s is None:
            self.damaged_at_s = self._decoded_s

    def finish(self) -> None:
        while self._waiting:
            self._place_next()

    def _place_next(self) -> None:
        """Writes the oldest frame, after silence for any gap. A step back in time is a join, and drops nothing."""
        late_s = min(self._lateness) if self.parts else self._lateness[0]
        gap_s, self._late_s = late_s - self._late_s, late_s
        frame, _ = self._waiting.popleft(), self._lateness.popleft()
        part = self._part_for(frame)
        samples = _interleaved(frame, part)
        if not self.seconds and abs(gap_s) <= MAX_GAP_S:  # the stream's start is exact; before 0 lies only priming
            gap_s *= abs(gap_s) > ROUNDING_S
            self._add_silence(part, gap_s)
            self.start_s = self.seconds
            samples = samples[max(0, round(-gap_s * part.rate)) :]
        elif LEAST_GAP_S < gap_s <= MAX_GAP_S:
            self.gaps_s.append((self.seconds, gap_s))
            self._add_silence(part, gap_s)
        part.file.write(samples.data)
        self.seconds += len(samples) / part.rate

    def _add_silence(self, part: _Part, seconds: float) -> None:
        count = max(0, round(seconds * part.rate))
        silence = (b"\x80" if part.stored.bits == 8 else bytes(part.stored.size)) * part.channels
        part.file.writelines(silence * min(part.rate, count - done) for done in range(0, count, part.rate))
        self.seconds += count / part.rate

    def _part_for(self, frame: av.AudioFrame) -> _Part:
        form = frame.rate, frame.layout.nb_channels, _STORED[frame.format.packed.name]
        if not self.parts or form != (self.parts[-1].rate, self.parts[-1].channels, self.parts[-1].stored):
            check_layout(self.name, *form[:2])
            with scratch_file() as file:
                self.parts.append(_Part(file, *form))
        return self.parts[-1]


def _interleaved(frame: av.AudioFrame, part: _Part) -> Integers:
    """(sample, channel). A frame has one plane, or one for each channel."""
    planes, samples = frame.planes, np.empty((frame.samples, part.channels), f"u{part.stored.size}")
    for column, plane in zip(samples.reshape(-1, len(planes)).T, planes, strict=True):
        column[:] = np.frombuffer(memoryview(plane), samples.dtype, len(column))
    return samples


def decode(file: IO[bytes], name: str, chunks: Metadata | None = None) -> list[AudioFile]:
    """`chunks` are those of a compressed WAV."""
    links = [_decode_link(link, name, chunks) for link in ogg.links(file)]
    if len(links) == 1:
        return links[0]
    return [
        _joined([streams[index] for streams in links if index < len(streams)]) for index in range(max(map(len, links)))
    ]


def _decode_link(file: IO[bytes], name: str, chunks: Metadata | None) -> list[AudioFile]:
    unreadable = InputError(f"{name} is not audio in a form that blindsep can read, or it is damaged.")
    is_cut, riff = ogg.is_cut(file), flac.read_chunks(file)
    try:
        container = open_input(file)
    except av.FFmpegError as error:
        raise unreadable from error
    with container:
        streams = [s for s in container.streams.audio if s.codec_context and s.codec_context.sample_rate]
        if not streams:
            raise unreadable if container.streams.audio else InputError(f"{name} has no audio track.")
        tags = {stream.index: Tags.in_container(container, stream) for stream in streams}
        tracks, end_s = _read_tracks(container, streams, name)
        if not tracks:
            raise unreadable
        is_cut = is_cut or _stated_s(container) > end_s + MISSING_S
        files = [_as_file(track) for track in tracks]
        for audio, track in zip(files, tracks, strict=True):
            metadata = chunks or tags[track.stream.index].added_to(unmarked(riff))
            audio.metadata = replace(metadata, channel_mask=channel_mask(track.stream.cctx.layout))
            audio.notes += _faults(track, is_cut or track.ends_in_part)
        if unread := len(container.streams.audio) - len(tracks):
            files[0].notes += (f"{name}: left out {unread} of its audio tracks, which cannot be decoded",)
        return files


def _read_tracks(container: InputContainer, streams: list[av.AudioStream], name: str) -> tuple[list[_Track], float]:
    """The tracks that hold sound, and the time at which the last stream of any kind ends."""
    others = [stream for stream in container.streams if not stream.disposition & Disposition.attached_pic]
    origin_s = max(0, (container.start_time or 0) / av.time_base)
    names = [name] if len(streams) == 1 else [f"{name} (track {number + 1})" for number in range(len(streams))]
    tracks = {
        stream.index: _Track(stream, own, origin_s if len(others) > 1 else None)
        for stream, own in zip(streams, names, strict=True)
    }
    end_s = 0.0
    with no_room():
        try:
            for packet in container.demux():
                if packet.stream and packet.stream.index in tracks:
                    tracks[packet.stream.index].take(packet)
                if packet.pts is not None and (tick := packet.time_base):
                    end_s = max(end_s, (packet.pts + (packet.duration or 0)) * tick.numerator / tick.denominator)
        except av.FFmpegError:
            for track in tracks.values():
                track.note_damage()
        for track in tracks.values():
            track.finish()
    sounding = [track for track in tracks.values() if track.parts]
    return sounding, max([end_s - origin_s, *(track.seconds for track in sounding)]) + origin_s


def _stated_s(container: InputContainer) -> float:
    """0 where FFmpeg only guesses the length from the bit rate. An MP3 that states it also states a coder's delay."""
    form = container.format.name.split(",")[0]
    is_stated = form in _STATE_LENGTH or (form == "mp3" and container.start_time)
    return (container.duration or 0) / av.time_base if is_stated else 0


def _as_file(track: _Track) -> AudioFile:
    with no_room():
        audio = _joined([part.opened(track.name) for part in track.parts])
    codec = track.stream.codec_context.codec
    audio.form = f"{track.stream.container.format.name.split(',')[0].upper()}, {codec.canonical_name}"
    audio.encoding = ENCODINGS["pcm16"] if codec.lossy and not codec.lossless else _true_depth(audio)
    audio.start_s = track.start_s
    audio.title = track.stream.metadata.get("title") or track.stream.metadata.get("name", "")
    return audio


def _joined(parts: list[AudioFile]) -> AudioFile:
    """End to end, at the highest rate. A mono part goes to every channel."""
    if len(parts) == 1:
        return parts[0]
    first, rate, channels = parts[0], max(part.rate for part in parts), max(part.channels for part in parts)
    stored = ENCODINGS["float"]
    with scratch_file() as file:
        for part in parts:
            spread = np.ones((channels, 1)) if part.channels == 1 else np.eye(channels, part.channels)
            file.writelines(stored.encode(spread @ block) for block in resampled_blocks(part, rate))
    audio = _Part(file, rate, channels, stored).opened(first.name)
    audio.form, audio.encoding = first.form, finest(part.encoding for part in parts)
    audio.metadata = first.metadata.retimed(first.rate, rate)
    audio.notes = tuple(note for part in parts for note in part.notes)
    if len({(part.rate, part.channels) for part in parts}) > 1:
        audio.notes += (f"{first.name} changes its rate or its channels on the way: using the highest",)
    return audio


def _true_depth(audio: AudioFile) -> Encoding:
    """Decoders hand out 24 bits as 32, and only the samples tell."""
    is_padded = audio.encoding.name == "pcm32" and all(audio.map_blocks(_fits_24_bits))
    return ENCODINGS["pcm24"] if is_padded else audio.encoding


def _fits_24_bits(block: Real) -> bool:
    scaled = block * 2.0**23
    return bool((scaled == np.rint(scaled)).all())


def _faults(track: _Track, is_short: bool) -> tuple[str, ...]:
    notes = []
    if track.gaps_s:
        (first_s, _), total_s = track.gaps_s[0], sum(seconds for _, seconds in track.gaps_s)
        notes.append(f"has {total_s:.2f} s missing or damaged, from {first_s:.1f} s on: filled with silence")
    elif track.damaged_at_s is not None and not is_short:
        notes.append(f"is damaged near {track.damaged_at_s:.1f} s: using what can be decoded")
    if is_short:
        notes.append(f"is cut short or damaged: using the {track.seconds:.1f} s that it holds")
    return tuple(f"{track.name} {note}" for note in notes)
