"""Keeps one copy of the files that several installs have, through hard links in a pool."""

import filecmp
import itertools
import os
import stat
from contextlib import suppress
from pathlib import Path

POOL = ".shared"
# Below one block, a link saves nothing worth a look-up.
SMALLEST_BYTES = 4096


def share_identical_files(prefix: Path, pool: Path) -> None:
    """Replace the prefix's files with links to equal ones in the pool, and add the rest to it.

    Call it before compiling bytecode, because a shared file has the time of its first copy.
    """
    pool.mkdir(exist_ok=True)
    for parent, _, names in os.walk(prefix):
        # Python 2 rewrites bytecode in place, which would reach every install that shares it.
        for name in (name for name in names if not name.endswith(".pyc")):
            found = os.lstat(path := f"{parent}/{name}")
            # A file with several links belongs to an install that is finished.
            if (
                stat.S_ISREG(found.st_mode)
                and found.st_size >= SMALLEST_BYTES
                and found.st_nlink == 1
            ):
                # Some file systems have no hard links. The install then keeps its own copy.
                with suppress(OSError):
                    _share(path, f"{pool}/{found.st_size}-{found.st_mode & stat.S_IXUSR:o}")


def _share(path: str, stem: str) -> None:
    """Link one file with the pool. Names there start with the size, so few files need reading."""
    for number in itertools.count():
        try:
            return os.link(path, candidate := f"{stem}-{number}")
        except FileExistsError:
            if filecmp.cmp(path, candidate, shallow=False):
                os.link(candidate, f"{path}.shared")
                return os.replace(f"{path}.shared", path)


def pooled_files(pool: Path) -> list[os.DirEntry[str]]:
    return list(os.scandir(pool)) if pool.is_dir() else []


def drop_unused(pool: Path) -> None:
    for entry in pooled_files(pool):
        if entry.stat().st_nlink == 1:
            os.unlink(entry)
