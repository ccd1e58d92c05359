"""`blindsep apply`"""

from functools import partial
from typing import Any

import click

from blindsep.cli.options import PATH, Shared, channels_option, each_option, live_option, shared_options


@click.command(
    "apply",
    epilog="""\b
Examples:
  blindsep apply studio.npz take2.wav -o take2.flac
  blindsep apply studio.npz --each takes/*.wav
  arecord -f dat | blindsep apply studio.npz --live - | aplay""",
)
@click.argument("model", type=PATH)
@channels_option
@live_option
@each_option
@shared_options("output", "format", "batch")
def command(shared: Shared, model: str, each: bool, **options: Any) -> None:
    """Run a saved model on another recording.

    MODEL comes from --save-model of separate or deconvolve. Every channel of every INPUT is a microphone, in the same
    order and place as when it was saved. Writes separated/source1.wav, source2.wav, ...
    """
    from blindsep.cli.run import run_recordings
    from blindsep.jobs.apply import apply

    run_recordings(shared, partial(apply, model), each, "separated", **options)
