"""Runs a model on a stream as it arrives: what `--live` does in every command."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from blindsep.errors import InputError, OptionError
from blindsep.io.inputs import PathLike
from blindsep.io.interrupts import uninterrupted
from blindsep.io.recording import Audio, paths_of
from blindsep.io.stream import InputStream
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result
from blindsep.limits import MAX_ROOM_CHANNELS
from blindsep.models.base import Fit, Model
from blindsep.models.live import AnyFit, Follower, Running
from blindsep.words import describe_audio

Beginning = Callable[[InputStream], tuple[Running[AnyFit], Callable[[AnyFit], Result]]]
"""Given the stream's rate and channels: what is to play it, and how to put a fit into words."""


def player_of(model: Model, rate: int) -> Running[Any]:
    """For a saved model. The canceller holds no taps, so the running one serves if each channel is a track."""
    if not model.is_fixed:  # spares the others the import
        from blindsep.bleed.model import Debleed
        from blindsep.pipeline.separation.live import LiveTracks

        if isinstance(model, Debleed) and len(model.tracks) == model.inputs <= MAX_ROOM_CHANNELS:
            return LiveTracks(rate, model.inputs, model.limit_db, model.denoise)
    return Follower(Fit(model.for_stream()), rate)


def run_live(
    audio: Audio, output: Output | PathLike | None, begin: Beginning[AnyFit], others: Sequence[PathLike] = ()
) -> Result:
    """`others` are further inputs, which must not be overwritten."""
    paths = paths_of(audio)
    if len(paths) != 1:
        raise OptionError("--live takes one input that holds all channels, such as - for standard input.")
    delivery, stream = Delivery("live", output, [*paths, *others], "live"), InputStream(paths[0])
    follower, describe = begin(stream)

    def conclude() -> Result:
        found, delay_ms = describe(follower.fit), 1000 * (follower.delay + follower.block) / stream.rate
        heard = f"{describe_audio(stream.length, stream.rate)}, live with a delay of {delay_ms:.0f} ms"
        return replace(found, summary=f"{heard}: {found.summary}", evidence={**found.evidence, "delay_ms": delay_ms})

    with uninterrupted() as hold:  # Ctrl-C is how a live recording ends, so it ends only the input
        blocks = follower.follow(stream.blocks(follower.block, hold))
        result = delivery.stream(blocks, stream, follower.fit.model.outputs, hold, conclude)
    if stream.fault:
        raise InputError(f"{stream.fault} The {stream.length / stream.rate:.1f} s before that were kept.")
    return result
