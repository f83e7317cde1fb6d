"""Gives what we write the owner, group and modes that the site declares."""

import grp
import os
import pwd
import stat
from collections.abc import Sequence
from pathlib import Path

from stackyard import store
from stackyard.errors import BadInput, WorkFailed
from stackyard.fields import Line
from stackyard.module import Module
from stackyard.yaml_input import Record


def group_id(name: str) -> int:
    try:
        return int(name) if name.isdigit() else grp.getgrnam(name).gr_gid
    except KeyError:
        raise BadInput(f"this machine knows no group '{name}'") from None


def _user_id(name: str) -> int:
    try:
        return int(name) if name.isdigit() else pwd.getpwnam(name).pw_uid
    except KeyError:
        raise BadInput(f"this machine knows no user '{name}'") from None


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


class Permissions(Record):
    owner: Line = ""
    group: Line = ""
    # For several administrators.
    group_writable: bool = False
    world_readable: bool = True

    @property
    def inside(self) -> "Permissions":
        """Closing the root is enough. Run by root, Lmod overlooks files that others cannot read."""
        return self.model_copy(update={"world_readable": True})

    @property
    def umask(self) -> int:
        return (0 if self.group_writable else 0o020) | (0o002 if self.world_readable else 0o007)

    def ids(self) -> tuple[int, int]:
        """As chown takes them."""
        uid = _user_id(self.owner) if self.owner else -1
        gid = group_id(self.group) if self.group else -1
        return uid, gid

    def private(self) -> "Permissions":
        return self.model_copy(update={"world_readable": False})

    def apply(self, path: Path) -> None:
        self._set(str(path), self.ids())

    def apply_to_tree(self, folder: Path, licensed_group: str = "") -> None:
        """The folder itself changes last, so that it tells whether the whole tree is done.

        A licence closes only the folder, because other installs share files inside it.
        """
        entrance = self
        if licensed_group:
            entrance = Permissions(owner=self.owner, group=licensed_group, world_readable=False)
        if not folder.is_symlink() and entrance._changes(folder.lstat(), entrance.ids()):
            self.apply_within(folder)
            entrance.apply(folder)

    def apply_within(self, folder: Path) -> None:
        ids = self.ids()
        for parent, folders, files in os.walk(folder):
            for name in (*folders, *files):
                self._set(os.path.join(parent, name), ids)

    def _changes(self, found: os.stat_result, ids: tuple[int, int]) -> dict[str, int]:
        mode = (0o777 if found.st_mode & stat.S_IXUSR else 0o666) & ~self.umask
        # What another administrator adds to a folder then gets its group.
        if stat.S_ISDIR(found.st_mode) and self.group:
            mode |= stat.S_ISGID
        pairs = {"uid": (found.st_uid, ids[0]), "gid": (found.st_gid, ids[1])}
        if not stat.S_ISLNK(found.st_mode):
            pairs["mode"] = (stat.S_IMODE(found.st_mode), mode)
        return {key: wanted for key, (has, wanted) in pairs.items() if wanted not in (has, -1)}

    def _set(self, path: str, ids: tuple[int, int]) -> None:
        changes = self._changes(os.lstat(path), ids)
        try:
            if changes.keys() & {"uid", "gid"}:
                os.lchown(path, changes.get("uid", -1), changes.get("gid", -1))
            if "mode" in changes:
                os.chmod(path, changes["mode"])
        except PermissionError:
            raise WorkFailed(
                f"cannot give {path} the site's permissions. Only its owner can change its mode, "
                "only a member can give it a group, and only root can give it another owner."
            ) from None


def apply_to_installs(
    permissions: Permissions, folder: Path, modules: Sequence[Module], also: Path | None = None
) -> None:
    """Within the store alone. An install that no module has now stays as it is, licence and all."""
    groups = {also: ""} if also else {}
    for module in sorted(modules, key=lambda module: module.group):
        if module.route == "locked":
            for used in store.with_all_that_it_uses(Path(module.prefix)):
                groups.setdefault(used, "")
            groups[Path(module.prefix)] = module.group
        if module.launchers:
            groups[Path(module.launchers.folder)] = ""
    for install in groups.keys() & store.folders_in(folder):
        permissions.inside.apply_to_tree(install, groups[install])
