"""Where a generation came from: a file apart, since the first release refuses further keys."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Literal

from stackyard.base.record import Record
from stackyard.root.records import Damaged, read_record

ORIGIN = "origin.json"


class Origin(Record):
    format: Literal[1] = 1
    site_file: str = ""
    # The site file's git commit. It ends in -dirty if the repository had uncommitted changes.
    commit: str = ""
    message: str = ""
    # True for a preview, until it is promoted.
    is_unpromoted: bool = False

    @classmethod
    def of(cls, site_file: Path, message: str, is_preview: bool) -> "Origin":
        path = Path(os.path.abspath(site_file))
        return cls(
            site_file=str(path), commit=_commit_of(path), message=message, is_unpromoted=is_preview
        )


def _commit_of(path: Path) -> str:
    def git(*arguments: str) -> bytes:
        command = ["git", "--no-optional-locks", "-C", str(path.parent), *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout.strip()

    with suppress(OSError, subprocess.CalledProcessError):
        if git("ls-files", "-z", "--", path.name):
            is_dirty = git("status", "--porcelain", "--untracked-files=no")
            return git("rev-parse", "HEAD").decode() + ("-dirty" if is_dirty else "")
    return ""


def read_origin(generation: Path) -> Origin:
    with suppress(Damaged, PermissionError):
        return read_record(Origin, generation / ORIGIN)
    return Origin()
