"""`blindsep separate`"""

from typing import Any

import click

from blindsep.choices import SEPARATION_METHODS
from blindsep.cli.options import (
    SPAN,
    Shared,
    channels_option,
    denoise_option,
    each_option,
    live_option,
    method_option,
    nonlinearity_option,
    shared_options,
    suppress_option,
)


@click.command(
    "separate",
    epilog="""\b
Examples:
  blindsep separate mix*.wav
  blindsep separate --tracks host.wav guest.wav -o clean
  blindsep separate --each takes/*.wav --skip-existing""",
)
@click.option("--sources", type=int, metavar="N", help="How many sources there are. [default: counted]")
@click.option("--reference", type=int, metavar="K", help="Every source as microphone K hears it.")
@method_option(SEPARATION_METHODS)
@nonlinearity_option
@click.option("--tracks", is_flag=True, help="Take the bleed out of each track, and keep its name and timing.")
@channels_option
@click.option("--fit-on", type=SPAN, help="Learn from these seconds only.")
@click.option("--dereverb", is_flag=True, help="Remove the room's reverberation too.")
@suppress_option
@denoise_option
@live_option
@each_option
@shared_options("output", "format", "save_model", "report", "turns", "batch")
def command(shared: Shared, each: bool, **options: Any) -> None:
    """Pull apart sources that several microphones recorded.

    Every channel of every INPUT is a microphone. Each source comes out as its nearest microphone hears it, in
    separated/source1.wav, source2.wav, ...
    """
    from blindsep.cli.run import run_recordings
    from blindsep.jobs.separate import separate

    run_recordings(shared, separate, each, "separated", **options)
