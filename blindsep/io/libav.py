"""Opens files with PyAV. Import this only when it is needed: loading FFmpeg's libraries takes 70 ms."""

import os
from typing import IO

import av
from av.container import InputContainer, OutputContainer

# Containers only: a playlist would make FFmpeg open other files, or the network.
CONTAINERS = (
    "mov,matroska,ogg,mp3,aac,ac3,eac3,dts,amr,asf,avi,flv,mpeg,mpegts,mxf,wav,w64,aiff,caf,flac,wv,ape,tta,"
    "au,nistsphere,voc,ircam,avr,iff,pvf"
)


_LOUDSPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR".split()  # noqa: SIM905


def open_input(file: IO[bytes]) -> InputContainer:
    """Reads through the descriptor: PyAV's callbacks into a Python file would swallow Ctrl-C."""
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    options = {"fd": str(file.fileno()), "format_whitelist": CONTAINERS, "protocol_whitelist": "fd"}
    return av.open("fd:", container_options=options)


def open_output(file: IO[bytes], form: str, **options: str) -> OutputContainer:
    """The file will hold no version number and no random one."""
    return av.open("fd:", "w", form, container_options={"fd": str(file.fileno()), "fflags": "+bitexact", **options})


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
