"""`blindsep ace-decode`"""

from typing import Any

import click

from blindsep.cli.options import PATH, SPAN, Shared, shared_options


@click.command(
    "ace-decode",
    epilog="""\b
Examples:
  blindsep ace-decode talk.ace
  blindsep ace-decode talk.ace -o - | aplay
  blindsep ace-decode night.ace --span 3600:3630 -o owl.wav
  blindsep ace-decode damaged.ace --salvage -o rescued.flac""",
)
@click.option("--model", type=PATH, metavar="FILE", help="The model that ace-encode was given, if any.")
@click.option("--span", type=SPAN, help="Only these seconds, such as 90:120 or 90:.")
@click.option("--salvage", is_flag=True, help="Recover the intact chunks of a damaged file.")
@shared_options("output", "format", "batch")
def command(shared: Shared, **options: Any) -> None:
    """Turn an .ace file back into audio.

    Each INPUT becomes NAME.decoded.wav beside it, in 16 bits unless it is very quiet or --format says otherwise.
    """
    from blindsep.cli.ace_notices import show_notices
    from blindsep.cli.run import run_each
    from blindsep.jobs.ace_decode import ace_decode

    show_notices(shared)
    run_each(shared, ace_decode, ".decoded.wav", **options)
