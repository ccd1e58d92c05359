"""Worker processes for a batch on one machine.

The usual pools fail every waiting task when one worker dies. Here each worker has a pipe of its own and one task at
a time, so a death costs that task alone.
"""

import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from blindsep.dsp.parallel import cores, limited_threads
from blindsep.jobs.task import Outcome, Task, attempt, failure

MOST_ON_WINDOWS = 60  # it waits for no more pipes than this at once
GRACE_S = 10


def _serve(line: Connection, threads: int) -> None:
    """The parent hears Ctrl-C too, and sends SIGTERM. Windows has no such signal, so there a worker heeds Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    stop = signal.SIGINT if sys.platform == "win32" else signal.SIGTERM
    signal.signal(stop, lambda *_: sys.exit(1))  # unwinding removes the temporary files
    with limited_threads(threads), suppress(EOFError, ConnectionError):
        while True:
            line.send(attempt(line.recv()))


class _Worker:
    def __init__(self, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.line, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, threads), daemon=True)
        self.process.start()
        far_end.close()

    def give(self, task: Task) -> None:
        self.task = task
        with suppress(ConnectionError):  # `collect` reports the death
            self.line.send(task)

    def collect(self) -> Outcome:
        try:
            outcome: Outcome = self.line.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return failure(self.task, f"Its worker died (exit status {self.process.exitcode}), perhaps out of memory.")
        return outcome

    def stop(self) -> None:
        if sys.platform == "win32":  # `terminate` would leave it no time to tidy up
            self.line.close()
            self.process.join(GRACE_S)
        self.process.terminate()
        self.process.join()
        self.line.close()


def run_on_workers(tasks: Sequence[Task], count: int) -> Iterator[Outcome]:
    if sys.platform == "win32":
        count = min(count, MOST_ON_WINDOWS)
    waiting, threads = deque(tasks), max(1, cores() // max(count, 1))
    busy: dict[object, _Worker] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                worker = _Worker(threads)
                busy[worker.line] = worker
                worker.give(waiting.popleft())
            for line in wait([worker.line for worker in busy.values()]):
                outcome = busy[line].collect()
                if waiting and busy[line].process.is_alive():
                    busy[line].give(waiting.popleft())
                else:
                    busy.pop(line).stop()
                yield outcome
    finally:
        for worker in busy.values():
            worker.stop()
