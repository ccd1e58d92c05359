"""`blindsep deconvolve`"""

from typing import Any

import click

from blindsep.choices import DECONVOLUTION_METHODS
from blindsep.cli.options import (
    Shared,
    denoise_option,
    live_option,
    method_option,
    nonlinearity_option,
    shared_options,
    suppress_option,
)


@click.command(
    "deconvolve",
    epilog="""\b
Examples:
  blindsep deconvolve echo.wav
  blindsep deconvolve calls/*.wav -o clean --skip-existing
  arecord -f dat | blindsep deconvolve --live - | aplay""",
)
@method_option(DECONVOLUTION_METHODS, ", which whitens")
@click.option("--max-delay", type=float, metavar="MS", help="The latest echo to look for. [default: 2000]")
@click.option("--taps", type=int, metavar="N", help="For infomax: the filter's length. [default: 15]")
@nonlinearity_option
@suppress_option
@denoise_option
@live_option
@shared_options("output", "format", "save_model", "report", "batch")
def command(shared: Shared, **options: Any) -> None:
    """Remove echo and reverberation, and keep the voice's tone.

    Each INPUT is a recording of its own, and its result is NAME.deconvolved.wav beside it. One with nothing to
    remove comes back unchanged.
    """
    from blindsep.cli.run import run_each
    from blindsep.jobs.deconvolve import deconvolve

    run_each(shared, deconvolve, ".deconvolved.wav", **options)
