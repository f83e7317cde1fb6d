"""Gives what we write the owner, group and modes that the site declares."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from stackyard.base.errors import WorkFailed
from stackyard.model.module import Module, Owner
from stackyard.model.permissions import Permissions
from stackyard.root import store


def apply(permissions: Permissions, path: Path) -> None:
    _set(permissions, str(path), permissions.ids())


def apply_to_tree(permissions: Permissions, folder: Path, licensed_group: str = "") -> None:
    """The folder itself changes last, so that it tells whether the whole tree is done.

    A licence closes only the folder, because other installs share files inside it.
    """
    entrance = permissions
    if licensed_group:
        entrance = Permissions(owner=permissions.owner, group=licensed_group, world_readable=False)
    if not folder.is_symlink() and _changes(entrance, folder.lstat(), entrance.ids()):
        apply_within(permissions, folder)
        apply(entrance, folder)


def apply_within(permissions: Permissions, folder: Path) -> None:
    ids = permissions.ids()
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            _set(permissions, os.path.join(parent, name), ids)


def _changes(
    permissions: Permissions, found: os.stat_result, ids: tuple[int, int]
) -> dict[str, int]:
    mode = (0o777 if found.st_mode & stat.S_IXUSR else 0o666) & ~permissions.umask
    # What another administrator adds to a folder then gets its group.
    if stat.S_ISDIR(found.st_mode) and permissions.group:
        mode |= stat.S_ISGID
    pairs = {"uid": (found.st_uid, ids[0]), "gid": (found.st_gid, ids[1])}
    if not stat.S_ISLNK(found.st_mode):
        pairs["mode"] = (stat.S_IMODE(found.st_mode), mode)
    return {key: wanted for key, (has, wanted) in pairs.items() if wanted not in (has, -1)}


def _set(permissions: Permissions, path: str, ids: tuple[int, int]) -> None:
    changes = _changes(permissions, os.lstat(path), ids)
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
        if module.owner is Owner.STORE:
            for used in store.with_all_that_it_uses(Path(module.prefix)):
                groups.setdefault(used, "")
            groups[Path(module.prefix)] = module.group
        if module.launchers:
            groups[Path(module.launchers.folder)] = ""
    for install in groups.keys() & store.folders_in(folder):
        apply_to_tree(permissions.inside, install, groups[install])
