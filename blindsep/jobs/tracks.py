"""The tracks of a recording, and how each goes back where it came from: its own name, rate, length and metadata."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from blindsep.alignment.clock import Clock
from blindsep.alignment.retiming import Retiming
from blindsep.dsp.resample import resampled
from blindsep.dsp.signal import Channels, Signal, Span, Stack
from blindsep.io.audiofile import AudioFile
from blindsep.io.inputs import PathLike, folded, is_stream, name_of
from blindsep.io.metadata import Metadata
from blindsep.io.recording import Recording
from blindsep.io.writer import Track
from blindsep.models.matrix import Matrix

LONGEST_LABEL = 48  # in letters, which may take 4 bytes each of a file name's 255


@dataclass(frozen=True)
class Origin:
    """Where one track came from."""

    name: str
    """For its file in a folder."""
    file: AudioFile
    own_channels: list[int]
    """In that file."""
    channels: list[int]
    """Among those that are processed."""

    @property
    def metadata(self) -> Metadata:
        is_whole = self.own_channels == list(range(self.file.channels))
        return self.file.metadata if is_whole else self.file.metadata.for_channels(self.own_channels)


def find_tracks(recording: Recording, paths: Sequence[PathLike], chosen: Sequence[int]) -> list[Origin]:
    """A track is a file, a stream of a container, or a channel where there is only one file. `chosen` are channels."""
    stems = ["track" if is_stream(path) else Path(path).stem for path in paths]
    stems = _distinct(stems or ["track"] * len(recording.streams))
    if len(recording.files) == 1:
        (file,) = recording.files
        labels = file.metadata.track_names(file.channels)
        return [
            Origin(_numbered(stems[0], channel, labels), file, [channel], [place])
            for place, channel in enumerate(chosen)
        ]
    names = [
        stem if len(streams) == 1 else _numbered(stem, number, [stream.title for stream in streams])
        for stem, streams in zip(stems, recording.streams, strict=True)
        for number in range(len(streams))
    ]
    firsts = accumulate((file.channels for file in recording.files), initial=0)
    origins = []
    for name, file, first in zip(_distinct(names), recording.files, firsts, strict=False):
        if places := [place for place, channel in enumerate(chosen) if 0 <= channel - first < file.channels]:
            origins.append(Origin(name, file, [chosen[place] - first for place in places], places))
    return origins


def channel_names(origins: Sequence[Origin]) -> list[str]:
    """Each channel's track, with the channel's number where that has several."""
    names = {
        place: origin.name + f":{own + 1}" * (len(origin.channels) > 1)
        for origin in origins
        for place, own in zip(origin.channels, origin.own_channels, strict=True)
    }
    return [name_of(names[place]) for place in sorted(names)]


def returned(origin: Origin, before: Signal, after: Signal, retiming: Retiming) -> Track:
    """One track of the result `after`, on its file's own timeline. `retiming` had put that file into `before`."""
    file = origin.file
    if file.rate == after.rate and retiming.clock == Clock() and not retiming.start_s:
        return Track(after, origin.channels, file.length, file.encoding, origin.metadata)
    # Only the change is converted, so what was left alone comes back as it was.
    same = np.eye(len(origin.channels))
    both = Stack([Channels(after, origin.channels), Channels(before, origin.channels)])
    change = retiming.moved_back(Matrix(np.hstack([same, -same])).applied_to(both))
    changed = Matrix(np.hstack([same, same])).applied_to(Stack([Channels(file, origin.own_channels), change]))
    return Track.whole(Span(changed, 0, file.length), file.encoding, origin.metadata)


def side_by_side(origins: Sequence[Origin], tracks: Sequence[Track], rate: int) -> Signal:
    """All tracks as one signal, each on its own timeline."""
    signals = [resampled(Span(Channels(track.signal, track.channels), 0, track.length), rate) for track in tracks]
    return Channels(Stack(signals), np.argsort([place for origin in origins for place in origin.channels]).tolist())


def _numbered(stem: str, index: int, labels: Sequence[str]) -> str:
    """A label comes from inside a file, so it keeps nothing that means something in a path."""
    label = re.sub(r"[^\w-]+", "_", labels[index]).strip("_")[:LONGEST_LABEL]
    return f"{stem}.{index + 1:0{len(str(len(labels)))}}" + f".{label}" * bool(label)


def _distinct(names: Sequence[str]) -> list[str]:
    """Names that occur twice get their place as a number. If that makes two alike again, all do."""
    uses = Counter(folded(name) for name in names)
    numbered = [f"{name}.{place}" for place, name in enumerate(names, 1)]
    fewest = [new if uses[folded(name)] > 1 else name for name, new in zip(names, numbered, strict=True)]
    return fewest if len({folded(name) for name in fewest}) == len(names) else numbered
