"""Progress on stderr: live bars on a terminal, plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

HEARTBEAT_SECONDS = 30

_bars = Progress(
    SpinnerColumn(),
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TimeElapsedColumn(),
    console=Console(stderr=True),
    transient=True,
)
_bars_lock = threading.Lock()


def say(message: str) -> None:
    # One write, so that lines from parallel work do not interleave.
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()


@contextmanager
def step(title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Announce long work. Yields a function that advances it towards `total`."""
    say(title)
    with _bars_lock:
        task = _bars.add_task(title, total=total)
        if _bars.console.is_terminal:
            _bars.start()
    finished = threading.Event()
    if not _bars.console.is_terminal:
        threading.Thread(target=_heartbeat, args=(title, finished), daemon=True).start()
    try:
        yield lambda amount: _bars.advance(task, amount)
    finally:
        finished.set()
        with _bars_lock:
            _bars.remove_task(task)
            if _bars.console.is_terminal and not _bars.tasks:
                _bars.stop()


def _heartbeat(title: str, finished: threading.Event) -> None:
    start = time.monotonic()
    while not finished.wait(HEARTBEAT_SECONDS):
        say(f"  ... {title} ({time.monotonic() - start:.0f} s)")
