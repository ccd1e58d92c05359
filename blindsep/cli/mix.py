"""`blindsep mix`"""

from typing import Any

import click

from blindsep.cli.options import PATH, Parsed, Shared, shared_options


def _echo(text: str) -> tuple[float, float]:
    milliseconds, gain = text.split(":")
    return float(milliseconds), float(gain)


@click.command(
    "mix",
    epilog="""\b
Examples:
  blindsep mix a.wav b.wav --matrix "1 .6; .5 1"
  blindsep mix a.wav b.wav --room 0.3 --mics 4 --snr 40 -o room.wav
  blindsep mix host.wav guest.wav --close 20 --sway 2 -o podcast.wav
  blindsep mix a.wav --echo 120:0.5 -o - | blindsep deconvolve - -o dry.wav""",
)
@click.option("--mics", type=int, metavar="M", help="How many microphones. [default: as many as sources]")
@click.option("--matrix", metavar="TEXT|FILE", help="A row for each microphone. [default: random]")
@click.option("--seed", type=int, default=0, metavar="N", help="For the matrix, the room and the noise. [default: 0]")
@click.option(
    "--delay",
    type=float,
    multiple=True,
    metavar="MS",
    help="Once: from each microphone to the next. Or repeat it for each microphone, or for each matrix entry.",
)
@click.option("--echo", type=Parsed("MS:GAIN", _echo, "120:0.5"), multiple=True, help="Add an echo. May be repeated.")
@click.option("--ir", type=PATH, multiple=True, metavar="FILE", help="An impulse response. Repeat it for each source.")
@click.option("--room", type=float, metavar="RT60", help="Simulate a room that rings this many seconds.")
@click.option("--close", type=float, metavar="CM", help="Give each source a microphone of its own, this far away.")
@click.option("--sway", type=float, metavar="CM", help="Let each source move by about this much, as a head does.")
@click.option("--snr", type=float, metavar="DB", help="Add white noise this far below the mixture.")
@shared_options("output", "format", inputs="SOURCE...")
def command(shared: Shared, **options: Any) -> None:
    """Make a mixture whose sources are known.

    Every channel of every SOURCE is a source. Writes mix1.wav, mix2.wav, ..., one for each microphone, with the whole
    tail of any echo or room.
    """
    from blindsep.cli.run import run_together
    from blindsep.jobs.mix import mix

    run_together(shared, mix, ".", **options)
