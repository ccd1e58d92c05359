"""Holds back the signals that end a run, so that what must be finished is finished."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = [kind for kind in signal.Signals if kind.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


class StoppedError(Exception):
    """A signal came while the run was waiting."""


class Hold:
    """The signals that have been held back."""

    def __init__(self) -> None:
        self.caught: list[int] = []
        self._is_waiting = False

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For a wait that may never end: a signal, before it or during it, raises `StoppedError`."""
        self._is_waiting = True
        try:
            if self.caught:
                raise StoppedError
            yield
        finally:
            self._is_waiting = False

    def catch(self, sent: int, _: FrameType | None) -> None:
        self.caught.append(sent)
        if self._is_waiting:
            self._is_waiting = False
            raise StoppedError


@contextmanager
def uninterrupted() -> Iterator[Hold]:
    """The `STOP_SIGNALS` take effect when the block ends."""
    hold = Hold()
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [kind for kind in STOP_SIGNALS if is_main and signal.getsignal(kind) not in (signal.SIG_IGN, None)]
    usual = {kind: signal.signal(kind, hold.catch) for kind in heeded}
    try:
        yield hold
    finally:
        for kind, handler in usual.items():
            signal.signal(kind, handler)
        for sent in hold.caught[:1]:
            signal.raise_signal(sent)
