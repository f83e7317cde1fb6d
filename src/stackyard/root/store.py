"""Folders that are named by their content, and never change once they are complete."""

import json
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

COMPLETE_MARKER = ".stackyard-complete"
_UNFINISHED_MARKER = ".stackyard-unfinished"
_turns: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


def is_complete(folder: Path) -> bool:
    return (folder / COMPLETE_MARKER).exists()


def folders_in(store: Path) -> list[Path]:
    """List the folders that Stackyard made in the store, finished or not."""
    found = sorted(store.iterdir()) if store.is_dir() else []
    markers = (COMPLETE_MARKER, _UNFINISHED_MARKER)
    return [p for p in found if not p.is_symlink() and any((p / m).exists() for m in markers)]


def turn_at(folder: Path) -> threading.Lock:
    """The lock that lets one thread at a time fill a folder, such as a shared interpreter."""
    return _turns[folder]


@contextmanager
def filling(folder: Path, uses: Iterable[Path] = (), permanent: bool = False) -> Iterator[None]:
    """Give the block an empty folder to fill, and mark it complete if the block succeeds.

    Installs embed their own path, so they cannot be made elsewhere and moved.

    `uses` are the other folders of the store that it links to. gc spares a permanent folder.
    """
    shutil.rmtree(folder, ignore_errors=True)
    # A program that a killed deploy had started may still be writing there.
    folder.mkdir(parents=True, exist_ok=True)
    try:
        marker = {"format": 1, "uses": [path.name for path in uses], "permanent": permanent}
        (folder / _UNFINISHED_MARKER).write_text(json.dumps(marker))
        yield
        (folder / _UNFINISHED_MARKER).touch()
        (folder / _UNFINISHED_MARKER).replace(folder / COMPLETE_MARKER)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _marker(folder: Path) -> dict[str, object]:
    return dict(json.loads((folder / COMPLETE_MARKER).read_text())) if is_complete(folder) else {}


def is_permanent(folder: Path) -> bool:
    return bool(_marker(folder).get("permanent"))


def with_all_that_it_uses(folder: Path) -> list[Path]:
    names = _marker(folder).get("uses")
    used = [folder.with_name(name) for name in names] if isinstance(names, list) else []
    return [folder, *(path for other in used for path in with_all_that_it_uses(other))]


def remove(folder: Path) -> None:
    """Remove a folder. Until it has gone it counts as unfinished, so the next gc finds it."""
    if is_complete(folder):
        (folder / COMPLETE_MARKER).replace(folder / _UNFINISHED_MARKER)
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
    shutil.rmtree(folder)
