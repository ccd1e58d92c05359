"""`blindsep ace-encode`"""

from typing import Any

import click

from blindsep.choices import TUNES
from blindsep.cli.options import PATH, Shared, shared_options


@click.command(
    "ace-encode",
    epilog="""\b
Examples:
  blindsep ace-encode talk.wav
  blindsep ace-encode talk.wav --bitrate 1.2 -o tiny.ace
  blindsep ace-encode nights/*.flac --tune waveform -o archive/""",
)
@click.option(
    "--bitrate", type=float, metavar="KBPS", help="A ceiling on the whole file. [default: 24 at 16 kHz, 96 for CD]"
)
@click.option(
    "--tune",
    type=click.Choice(TUNES),
    default="listening",
    metavar="TUNE",
    help="listening, or waveform for analysis. [default: listening]",
)
@click.option("--model", type=PATH, metavar="FILE", help="From ace-train. Decoding will need it too.")
@click.option("--codes", type=PATH, metavar="FILE", help="Also write the tree's tokens, as .npz or .csv.")
@shared_options("output", "report", "batch")
def command(shared: Shared, **options: Any) -> None:
    """Compress audio into a small .ace file.

    Each INPUT becomes NAME.ace beside it. The coding is lossy; length and timing come back exact. From 0.5 to 3 kbit/s,
    mono speech goes through a vocoder.
    """
    from blindsep.cli.ace_notices import show_notices
    from blindsep.cli.run import run_each
    from blindsep.jobs.ace_encode import ace_encode

    show_notices(shared)
    is_batch = options["codes"] and len(shared.inputs) > 1
    run_each(shared, _with_own_codes if is_batch else ace_encode, ".ace", **options)


def _with_own_codes(source: str, output: Any, codes: str, **options: Any) -> Any:
    from blindsep.cli.run import own_file
    from blindsep.jobs.ace_encode import ace_encode

    return ace_encode(source, output, codes=own_file(source, codes), **options)
