"""A cheap sign that an install is still the one that was checked."""

import os
from collections.abc import Iterator
from contextlib import suppress

from stackyard.base.hashing import digest
from stackyard.model.module import Module, Owner
from stackyard.root import store

# The file that each installer writes last.
_LAST_FILE = {Owner.STORE: store.COMPLETE_MARKER, Owner.SPACK: ".spack/spec.json"}


def vendor_files(module: Module) -> Iterator[tuple[str, os.stat_result]]:
    """List the files that a vendor's module exposes. The whole tree can hold millions."""
    environment = module.environment
    folders = (
        *environment.prepend.get("PATH", ()),
        *environment.private.get("LD_LIBRARY_PATH", ()),
    )
    ours = f"{module.launchers.folder}/bin" if module.launchers else None
    for folder in (folder for folder in folders if folder != ours):
        if f"{folder}/".startswith(f"{module.prefix}/") and os.path.isdir(folder):
            for name in sorted(os.listdir(folder)):
                with suppress(OSError):
                    path = os.path.join(folder, name)
                    yield printable(path[len(module.prefix) + 1 :]), os.stat(path)


def printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def fingerprint(module: Module) -> str:
    if module.is_vendors:
        files = vendor_files(module)
        return digest(" ".join(f"{n} {f.st_size} {int(f.st_mtime)}" for n, f in files))
    try:
        return str(int(os.stat(os.path.join(module.prefix, _LAST_FILE[module.owner])).st_mtime))
    except OSError:
        return ""
