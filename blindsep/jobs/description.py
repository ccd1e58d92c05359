"""A file's metadata, as `info` shows it."""

from typing import Any

from blindsep.io.metadata import Metadata
from blindsep.words import clock_time


def describe_metadata(metadata: Metadata, rate: int, channels: int) -> dict[str, Any]:
    """Only what is there."""
    facts: dict[str, Any] = {}
    if (start := metadata.time_reference) is not None:
        facts["timecode"] = clock_time(start, rate)
        facts["time_reference"] = start
    if any(names := metadata.track_names(channels)):
        facts["track_names"] = names
    if metadata.channel_mask:
        facts["channel_mask"] = hex(metadata.channel_mask)
    if markers := metadata.markers:
        facts["markers"] = [{"time_s": round(sample / rate, 3), "name": name} for sample, name in markers]
    if metadata.chunks:
        from blindsep.io.tags import Tags

        tags = Tags.in_chunks(metadata)
        if text := {key: value for key, value in tags.text.items() if key != "time_reference"}:
            facts["tags"] = text
        if tags.pictures:
            facts["pictures"] = len(tags.pictures)
    return facts
