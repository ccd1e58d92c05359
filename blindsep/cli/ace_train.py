"""`blindsep ace-train`"""

from typing import Any

import click

from blindsep.choices import PURPOSES
from blindsep.cli.options import PATH, Shared, from_list_option, shared_options


@click.command(
    "ace-train",
    epilog="""\b
Examples:
  blindsep ace-train calls/*.wav --bitrate 8 -o calls.npz
  blindsep ace-train normal/*.wav --for scoring -o pump.npz
  blindsep ace-train garden.wav --labels garden.txt -o birds.npz""",
)
@click.option(
    "--for",
    "purpose",
    type=click.Choice(PURPOSES),
    metavar="USE",
    help="coding or scoring. [default: coding, or scoring with --labels]",
)
@click.option("--labels", type=PATH, multiple=True, metavar="FILE", help="Audacity labels: once for each input.")
@click.option("--bitrate", type=float, metavar="KBPS", help="For coding: the rate that you will encode at.")
@click.option("--from-scratch", is_flag=True, help="For coding: do not start from the built-in model.")
@from_list_option
@shared_options("output")
def command(shared: Shared, **options: Any) -> None:
    """Learn a model of your own recordings.

    A model for coding makes ace-encode better on sound like the INPUTs. A model for scoring tells ace-score what is
    normal, or with --labels what each sound is called. -o names the model's file.
    """
    from blindsep.cli.ace_notices import show_notices
    from blindsep.cli.run import run_together
    from blindsep.jobs.ace_train import ace_train

    show_notices(shared)
    run_together(shared, ace_train, None, **options)
