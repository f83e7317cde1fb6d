"""A deployed root: its store, its generations, and the one rename that publishes."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stackyard import progress
from stackyard.errors import BadInput
from stackyard.fields import plain_path
from stackyard.manifest import Manifest
from stackyard.paths import default_root

MANIFEST = "manifest.json"
LUA_TREE = "modulefiles"
TCL_TREE = "modulefiles-tcl"
DOCS = "docs"
_LINKED = (LUA_TREE, TCL_TREE, DOCS, "init.sh", "init.csh")


@dataclass(frozen=True)
class Root:
    path: Path

    @classmethod
    def at(cls, path: str | Path) -> "Root":
        # Symlinks stay: the name that the administrator uses is the one that nodes can see.
        absolute = Path(os.path.abspath(os.path.expanduser(path)))
        try:
            plain_path(str(absolute))
        except ValueError as error:
            raise BadInput(f"cannot use this root: {error}") from None
        return cls(absolute)

    @classmethod
    def given_or_in_use(cls, path: str | None) -> "Root":
        if path:
            return cls.at(path)
        for folder in map(Path, os.environ.get("MODULEPATH", "").split(":")):
            if folder.name in (LUA_TREE, TCL_TREE) and cls(folder.parent).current.is_symlink():
                return cls.at(folder.parent)
        if (fallback := cls.at(default_root())).current.is_symlink():
            return fallback
        raise BadInput("this shell uses no Stackyard site; source its init.sh, or give --root")

    @property
    def store(self) -> Path:
        return self.path / "store"

    @property
    def current(self) -> Path:
        return self.path / "current"

    @property
    def staging(self) -> Path:
        return self.path / "generations" / "staging"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def live(self) -> Manifest | None:
        path = self.current / MANIFEST
        try:
            data = json.loads(path.read_bytes())
            if data["format"] != 1:
                raise BadInput(f"{self.path} was written by a newer Stackyard; upgrade this one")
            return Manifest.model_validate(data)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError):
            raise BadInput(
                f"{path} is damaged; point {self.current} at an earlier folder in generations/"
            ) from None

    def require_live(self) -> Manifest:
        if manifest := self.live():
            return manifest
        raise BadInput(f"nothing is deployed in {self.path}; check --root, or deploy first")

    def require_writable(self) -> None:
        for name in (*_LINKED, self.current.name):
            if os.path.exists(self.path / name) and not (self.path / name).is_symlink():
                raise BadInput(
                    f"{self.path / name} exists and is not Stackyard's; choose another --root"
                )
        nearest = next(path for path in (self.path, *self.path.parents) if os.path.exists(path))
        if not nearest.is_dir():
            raise self._unwritable(f"{nearest} is not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise self._unwritable(f"you have no write access to {nearest}")

    def _unwritable(self, cause: str | None) -> BadInput:
        return BadInput(f"cannot write to the root {self.path}: {cause}. Choose another --root.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time. POSIX locks hold on NFS, and end with their process."""
        self.require_writable()
        # Every user has to read what we write, whatever the administrator's umask.
        earlier_umask = os.umask(0o022)
        try:
            try:
                self.store.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(self.path / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
            except OSError as error:
                raise self._unwritable(error.strerror) from None
            with os.fdopen(descriptor, "w") as lock:
                try:
                    fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except (BlockingIOError, PermissionError):
                    with progress.step(f"Waiting for another Stackyard that writes {self.path}"):
                        fcntl.lockf(lock, fcntl.LOCK_EX)
                yield
        finally:
            os.umask(earlier_umask)

    def differing(self, files: Mapping[str, str]) -> set[str]:
        """Those of the files that the live generation lacks, or has with other content."""

        def live_bytes(name: str) -> bytes | None:
            path = self.current / name
            return path.read_bytes() if path.is_file() else None

        return {name for name, text in files.items() if live_bytes(name) != text.encode()}

    def clear_staging(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)

    def stage(self, files: Mapping[str, str]) -> None:
        write_files(self.staging, files)

    def publish(self, manifest: Manifest) -> int:
        """Make the staged files the live generation, and return its number."""
        self.stage({MANIFEST: manifest.model_dump_json(indent=1) + "\n"})
        generations = self.staging.parent
        taken = [int(name) for name in os.listdir(generations) if name.isdigit()]
        number = max(taken, default=0) + 1
        self.staging.rename(generations / str(number))
        for name in _LINKED:
            if not (self.path / name).is_symlink():
                (self.path / name).symlink_to(f"{self.current.name}/{name}")
        pointer = self.path / ".next"
        pointer.unlink(missing_ok=True)
        pointer.symlink_to(f"{generations.name}/{number}")
        pointer.replace(self.current)
        return number


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
