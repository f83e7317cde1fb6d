"""Runs independent work in threads that Ctrl-C does not have to wait for."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence

from stackyard.base.errors import StackyardError

WAKE_SECONDS = 0.1


def run_all(tasks: Sequence[Callable[[], object]], workers: int) -> None:
    """Run every task, even after one fails, and then raise the failures as one error."""
    pending = deque(tasks)
    failures: list[BaseException] = []

    def work() -> None:
        while True:
            try:
                task = pending.popleft()
            except IndexError:
                return
            try:
                task()
            except BaseException as error:
                failures.append(error)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(workers, len(tasks)))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            # The kernel may hand Ctrl-C to another thread, and that does not end a wait here.
            while thread.is_alive():
                thread.join(WAKE_SECONDS)
    finally:
        pending.clear()
    for failure in failures:
        if not isinstance(failure, StackyardError):
            raise failure
    if failures:
        raise type(failures[0])("\n".join(dict.fromkeys(map(str, failures))))


def usable_cores() -> int:
    return min(len(os.sched_getaffinity(0)), 16)
