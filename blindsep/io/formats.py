"""The kinds of audio file that can be written, and what each can hold."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from blindsep.errors import OutputError
from blindsep.io.inputs import PathLike, name_of
from blindsep.io.pcm import ENCODINGS, Encoding
from blindsep.limits import MAX_CHANNELS, MAX_RATE
from blindsep.words import counted


@dataclass(frozen=True)
class Format:
    name: str
    encodings: tuple[str, ...]
    """The finest comes last."""
    channels: Container[int] = range(MAX_CHANNELS + 1)
    rates: Container[int] = range(MAX_RATE + 1)
    most_bytes: float = float("inf")
    is_lossy: bool = False

    def nearest(self, wanted: Encoding) -> Encoding:
        return wanted if wanted.name in self.encodings else ENCODINGS[self.encodings[-1]]


_AIFF = Format("AIFF", ("pcm16", "pcm24", "pcm32"), most_bytes=2**31 - 2**20)  # its sizes are signed
FORMATS = {
    ".wav": Format("WAV", tuple(ENCODINGS)),
    ".flac": Format("FLAC", ("pcm16", "pcm24"), range(9)),
    ".aiff": _AIFF,
    ".aif": _AIFF,
    # Vorbis takes the last of six channels for a subwoofer's, and keeps only its bass.
    ".ogg": Format("Ogg", ("pcm16",), set(range(MAX_CHANNELS + 1)) - {6}, range(200_001), is_lossy=True),
    ".mp3": Format(
        "MP3", ("pcm16",), range(3), (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000), is_lossy=True
    ),
}
AUDIO_ENDINGS = {*FORMATS, ".aifc", ".bwf", ".rf64", ".w64", ".caf", ".au", ".wv", ".ape", ".tta", ".amr", ".wma"}
AUDIO_ENDINGS |= {".oga", ".opus", ".aac", ".ac3", ".m4a", ".m4b", ".mka", ".3gp"}
AUDIO_ENDINGS |= {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".flv", ".mts", ".mxf"}
"""Those of recordings, with or without a picture."""


def format_of(path: PathLike) -> Format:
    """The kind of audio file that a name asks for. A stream is WAV."""
    return FORMATS.get(Path(path).suffix.lower(), FORMATS[".wav"])


def lossless_ending(path: PathLike, encoding: str, channels: int) -> str:
    """The file's own ending if such a file holds these samples exactly, and otherwise .wav."""
    form = FORMATS.get((ending := Path(path).suffix).lower())
    return ending if form and not form.is_lossy and encoding in form.encodings and channels in form.channels else ".wav"


def check_holds(path: PathLike, rate: int, channels: int, length: int, encoding: Encoding) -> None:
    form = format_of(path)
    if channels not in form.channels:
        too_much = counted(channels, "channel")
    elif rate not in form.rates:
        too_much = f"audio at {rate} Hz"
    elif channels * length * form.nearest(encoding).size > form.most_bytes:
        too_much = f"over {form.most_bytes / 2**30:.0f} GiB"
    else:
        return
    raise OutputError(f"{name_of(path)}: {form.name} cannot hold {too_much}. Use .wav.")
