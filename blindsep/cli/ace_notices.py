"""Lets the ace- commands say why their first run is slow."""

import logging

from blindsep.cli.options import Shared
from blindsep.cli.progress import over_the_bar


def show_notices(shared: Shared) -> None:
    """Those that cannot wait for the result, which the codec sends to the package's logger."""
    logger = logging.getLogger("blindsep")
    if not shared.quiet and not logger.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(over_the_bar() + "note: %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
