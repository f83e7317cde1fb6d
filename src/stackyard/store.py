"""Folders that are named by their content, and never change once they are complete."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

COMPLETE_MARKER = ".stackyard-complete"


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:12]


def is_complete(folder: Path) -> bool:
    return (folder / COMPLETE_MARKER).exists()


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    """Installs embed their own path, so they are made in place and marked at the end."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / COMPLETE_MARKER).touch()
