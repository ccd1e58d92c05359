"""`blindsep sync`"""

from typing import Any

import click

from blindsep.cli.options import Shared, each_option, shared_options


@click.command(
    "sync",
    epilog="""\b
Examples:
  blindsep sync host.wav guest.wav
  blindsep sync call.m4a host.wav guest.wav --keep-all
  blindsep sync --each episodes/*/""",
)
@click.option("--keep-all", is_flag=True, help="Pad every file to the earliest start, so that nothing is left out.")
@each_option
@shared_options("output", "format", "batch")
def command(shared: Shared, each: bool, **options: Any) -> None:
    """Line up the files of separate recorders.

    Each INPUT goes into synced/ under its own name, on the first one's timeline. Late starts, drifting clocks, lost
    samples and pauses are mended by the sound that the files share.
    """
    from blindsep.cli.run import run_recordings
    from blindsep.jobs.sync import sync

    run_recordings(shared, sync, each, "synced", **options)
