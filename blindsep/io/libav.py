"""Opens files with PyAV. Import this only when it is needed: loading FFmpeg's libraries takes 70 ms."""

import os
import sys
from io import FileIO
from typing import IO

import av
from av.container import InputContainer, OutputContainer

# Containers only: a playlist would make FFmpeg open other files, or the network.
CONTAINERS = (
    "mov,matroska,ogg,mp3,aac,ac3,eac3,dts,amr,asf,avi,flv,mpeg,mpegts,mxf,wav,w64,aiff,caf,flac,wv,ape,tta,"
    "au,nistsphere,voc,ircam,avr,iff,pvf"
)


_LOUDSPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR".split()  # noqa: SIM905


def _for_ffmpeg(file: IO[bytes], mode: str) -> tuple[str | FileIO, dict[str, str]]:
    """The file and its options, such that FFmpeg calls no Python code: PyAV would swallow a Ctrl-C raised there."""
    if sys.platform == "win32":  # FFmpeg has a C library of its own there, which does not know our descriptors
        return FileIO(file.fileno(), mode, closefd=False), {}
    return "fd:", {"fd": str(file.fileno())}


def open_input(file: IO[bytes]) -> InputContainer:
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    source, options = _for_ffmpeg(file, "r")
    return av.open(
        source, "r", container_options=options | {"format_whitelist": CONTAINERS, "protocol_whitelist": "fd"}
    )


def open_output(file: IO[bytes], form: str, **options: str) -> OutputContainer:
    """The file will hold no version number and no random one."""
    target, own = _for_ffmpeg(file, "w")
    return av.open(target, "w", form, container_options={"fflags": "+bitexact", **own, **options})


def channel_mask(layout: av.AudioLayout) -> int:
    """Mono, stereo, and channels that are no loudspeakers of WAV's, have none."""
    names = [channel.name for channel in layout.channels]
    if layout.name in ("mono", "stereo") or not set(names) <= set(_LOUDSPEAKERS):
        return 0
    return sum(1 << _LOUDSPEAKERS.index(name) for name in set(names))


def layout_of(channels: int, mask: int) -> av.AudioLayout:
    names = [name for bit, name in enumerate(_LOUDSPEAKERS) if mask >> bit & 1]
    unnamed = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
    return av.AudioLayout("+".join(names) if len(names) == channels > 2 else unnamed)
