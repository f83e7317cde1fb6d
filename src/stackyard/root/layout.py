"""A deployed root: its store, its generations, and the one rename that publishes."""

import fcntl
import os
import shutil
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from stackyard.base import progress
from stackyard.base.disk import clear_away, discard, flush, flush_tree, rename_durably
from stackyard.base.errors import BadInput
from stackyard.base.paths import default_root
from stackyard.model.fields import plain_path
from stackyard.model.manifest import Manifest
from stackyard.model.permissions import Permissions
from stackyard.root.generations import RECORD, Generation, numbers_in, read_generation
from stackyard.root.manifest_files import manifest_files, read_manifest
from stackyard.root.permissions import apply, apply_to_tree, apply_within
from stackyard.root.records import Damaged
from stackyard.root.sharing import POOL

LUA_TREE = "modulefiles"
TCL_TREE = "modulefiles-tcl"
# In each tree: the code that its modulefiles share.
RUNTIME_FOLDER = ".stackyard"
DOCS = "docs"
LMOD_CACHE = "lmod-cache"
_LINKED = (LUA_TREE, TCL_TREE, LMOD_CACHE, DOCS, "init.sh", "init.csh")

# A path within a generation, and its text. One that starts with #! is made executable.
File = tuple[str, str]


def stable_python_path(name: str) -> str:
    """Where a generation has the program that starts a module's Python."""
    return f"interpreters/{name}/python"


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
        return self.generation("staging")

    @property
    def usage_log(self) -> Path:
        return self.path / "usage"

    @property
    def inventories(self) -> Path:
        return self.path / "inventories"

    def generation(self, name: int | str) -> Path:
        return self.path / "generations" / str(name)

    def live_number(self) -> int | None:
        name = self.current.readlink().name if self.current.is_symlink() else ""
        return int(name) if name.isdigit() else None

    def history(self) -> list[Generation]:
        return [read_generation(self.generation(n)) for n in numbers_in(self.staging.parent)]

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def live(self) -> Manifest | None:
        number = self.live_number()
        return None if number is None else self.manifest_of(number)

    def manifest_of(self, number: int) -> Manifest:
        try:
            return read_manifest(self.generation(number))
        except Damaged as error:
            raise Damaged(f"{error}; use `stackyard rollback` to leave that generation") from None

    def permissions_in_force(self) -> Permissions:
        """The permissions of the newest generation that can be read."""
        for number in reversed(numbers_in(self.staging.parent)):
            with suppress(Damaged):
                return self.manifest_of(number).cluster.permissions
        return Permissions()

    def require_live(self) -> Manifest:
        if manifest := self.live():
            return manifest
        raise self._empty()

    def _empty(self) -> BadInput:
        return BadInput(f"nothing is deployed in {self.path}; check --root, or deploy first")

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
    def writing(self, permissions: Permissions) -> Iterator[None]:
        """Hold the root's write lock. POSIX locks hold on NFS, and end with their process."""
        self.require_writable()
        earlier_umask = os.umask(permissions.inside.umask)
        try:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(self.path / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
            except OSError as error:
                raise self._unwritable(error.strerror) from None
            try:
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                with progress.step(f"Waiting for another Stackyard that writes {self.path}"):
                    fcntl.lockf(descriptor, fcntl.LOCK_EX)
            self._prepare_folders(permissions)
            yield
            # After a failure, threads may still be installing, so the lock lasts until the exit.
            os.close(descriptor)
        finally:
            os.umask(earlier_umask)

    def changing(self) -> AbstractContextManager[None]:
        """Lock a root that has been deployed, even if its live generation is damaged."""
        if not numbers_in(self.staging.parent):
            raise self._empty()
        return self.writing(self.permissions_in_force())

    def _prepare_folders(self, permissions: Permissions) -> None:
        # The root may hold more than our files, so it changes only at the site's request.
        if permissions != Permissions():
            apply(permissions, self.path)
        permissions = permissions.inside
        apply(permissions, self.path / ".lock")
        for folder in (self.store, self.staging.parent):
            folder.mkdir(exist_ok=True)
            apply(permissions, folder)
        # It holds files of licensed installs too, so it is for administrators alone.
        (self.store / POOL).mkdir(exist_ok=True)
        apply(permissions.private(), self.store / POOL)
        for folder in (self.logs, self.inventories):
            folder.mkdir(exist_ok=True)
            apply_to_tree(permissions, folder)

    def was_edited(self) -> bool:
        """Whether anything in the live generation is newer than its publication."""
        try:
            published = (self.current / RECORD).stat().st_mtime_ns
            pending = [str(self.current / name) for name in _LINKED]
            while pending:
                found = os.stat(path := pending.pop())
                if found.st_mtime_ns > published:
                    return True
                if stat.S_ISDIR(found.st_mode):
                    pending += (f"{path}/{name}" for name in os.listdir(path))
        except OSError:
            return True
        return False

    def differing(self, files: Iterable[File]) -> set[str]:
        """Name the files that the live generation lacks, or has with other content."""
        live = str(self.current)

        def live_bytes(name: str) -> bytes | None:
            try:
                with open(f"{live}/{name}", "rb") as stream:
                    return stream.read()
            except OSError:
                return None

        return {name for name, text in files if live_bytes(name) != text.encode()}

    @contextmanager
    def staged(self) -> Iterator[None]:
        """Clears away what a killed command has left, and what this one does not publish."""
        clear_away(self.staging)
        try:
            yield
        finally:
            discard(self.staging)

    def stage(self, files: Iterable[File]) -> set[str]:
        """Write files to the staging folder, and name those that differ from the live ones."""
        return self.differing(_written(self.staging, files))

    def seal(self, manifest: Manifest, restores: Generation | None = None) -> int:
        """Turn the staged files into a generation that is not live yet, and return its number."""
        number = max(numbers_in(self.staging.parent), default=0) + 1
        record = Generation.after(self.live_number(), number, restores)
        self._carry_runtimes_forward()
        write_files(self.staging, manifest_files(manifest) | {RECORD: record.model_dump_json()})
        permissions = manifest.cluster.permissions.inside
        # The umask has seen to the modes, and the folder above to the group.
        if permissions.owner or restores:
            apply_within(permissions, self.staging)
            apply(permissions, self.staging)
        flush_tree(self.staging)
        rename_durably(self.staging, self.generation(number))
        return number

    def _carry_runtimes_forward(self) -> None:
        """A load that spans a deploy reads the old modulefile, and then asks for its runtime."""
        for tree in (LUA_TREE, TCL_TREE):
            for runtime in (self.current / tree / RUNTIME_FOLDER).glob("*"):
                if not (copy := self.staging / tree / RUNTIME_FOLDER / runtime.name).exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(runtime, copy)

    def make_live(self, number: int) -> None:
        """Point users at a sealed generation, by one rename."""
        for name in _LINKED:
            if not (self.path / name).is_symlink():
                (self.path / name).symlink_to(f"{self.current.name}/{name}")
        pointer = self.path / ".next"
        pointer.unlink(missing_ok=True)
        pointer.symlink_to(self.generation(number).relative_to(self.path))
        flush(self.path)
        rename_durably(pointer, self.current)


def _written(folder: Path, files: Iterable[File]) -> Iterator[File]:
    made = set()
    for name, text in files:
        path = f"{folder}/{name}"
        if (parent := path.rpartition("/")[0]) not in made:
            os.makedirs(parent, exist_ok=True)
            made.add(parent)
        with open(path, "wb") as stream:
            stream.write(text.encode())
            if text.startswith("#!"):
                mode = os.stat(stream.fileno()).st_mode
                os.chmod(stream.fileno(), mode | (mode & 0o444) >> 2)
        yield name, text


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    deque(_written(folder, files.items()), maxlen=0)
