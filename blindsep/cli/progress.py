"""The progress bar, which appears on a terminal once the work has lasted a second."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from blindsep.dsp.parallel import Progress

TICK_S = 0.25


def over_the_bar() -> str:
    """Blanks the terminal's line for a message. Windows' older console would show an escape code as text."""
    with suppress(OSError, ValueError):  # it is no terminal
        return f"\r{' ' * (os.get_terminal_size(sys.stderr.fileno()).columns - 1)}\r"
    return ""


@contextmanager
def progress_bar(quiet: bool, layout: str) -> Iterator[Progress | None]:
    """A fit cannot tell how long it will take, so until the first progress only a clock runs."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    over, lock = threading.Event(), threading.Lock()
    with tqdm(total=1, delay=1, leave=False, miniters=0, mininterval=0, bar_format="working {elapsed}") as bar:

        def advance(done: int, total: int) -> None:
            with lock:
                bar.total, bar.bar_format = total, layout
                bar.update(done - bar.n)

        def tick() -> None:
            while not over.wait(TICK_S):
                with lock:
                    bar.update(0)

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield advance
        finally:
            over.set()
            clock.join()
