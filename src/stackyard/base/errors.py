"""Failures that the user sees as a message and an exit status, never as a traceback."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class StackyardError(Exception):
    exit_status = 1


class WorkFailed(StackyardError):
    """The request was sound, but a download, install or check did not succeed."""


class Unsolvable(WorkFailed):
    """A resolver found that no set of packages gives what was asked for."""


class BadInput(StackyardError):
    """The request cannot work as it stands."""

    exit_status = 2


class Mistakes:
    """Gathers bad input from several places, so that one run reports all of it."""

    # Reading stops after this many lines of report.
    LIMIT = 200

    def __init__(self) -> None:
        self._lines: list[str] = []

    @contextmanager
    def noted(self, where: str = "") -> Iterator[None]:
        """Note any BadInput that the block raises, after `where`, and carry on."""
        try:
            yield
        except BadInput as error:
            self._lines += (f"{where}: {error}" if where else str(error)).split("\n")
            if len(self._lines) > self.LIMIT:
                self._lines[self.LIMIT :] = ["and more; mend these first"]
                self.report()

    def report(self) -> None:
        if self._lines:
            raise BadInput("\n".join(self._lines)) from None


@contextmanager
def exit_on_failure() -> Iterator[None]:
    try:
        yield
    except StackyardError as error:
        print(f"stackyard: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"stackyard: {where}{error.strerror or error}", file=sys.stderr)
        sys.exit(1)


def last_lines(output: str, count: int = 15) -> str:
    """The end of a program's output, indented to sit under a message."""
    return "\n".join(f"    {line}" for line in output.strip().splitlines()[-count:])


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message that suggests the closest known word, or nothing if none is close."""
    close = difflib.get_close_matches(word, sorted(set(known) - {word}), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""
