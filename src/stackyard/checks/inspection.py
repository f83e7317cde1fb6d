"""Checks an install without running it: its files, its libraries and the glibc that it needs."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from stackyard.base.disk import write_atomically
from stackyard.base.hashing import digest
from stackyard.base.record import Record
from stackyard.checks.elf import Binary, read_binary, resolves, system_libraries
from stackyard.model.cluster import Cluster
from stackyard.model.fields import version_order
from stackyard.model.manifest import CheckResult
from stackyard.model.module import Module, Owner
from stackyard.root import store
from stackyard.root.fingerprint import fingerprint, printable, vendor_files
from stackyard.root.layout import Root
from stackyard.root.records import Damaged, read_record

INSPECTION = "files and libraries"
SHOWN_PROBLEMS = 10
# What a wheel may expect of any Linux. Anything else on this machine may be missing on a node.
_BASE_SYSTEM = re.compile(
    r"(ld-linux[\w-]*|lib(anl|c|dl|gcc_s|m|mvec|nsl|pthread|resolv|rt|stdc\+\+|util|z))\.so\.\d+"
)
_NVIDIA_DRIVER = ("libcuda.so*", "libnvidia-*")


class Inventory(Record):
    """An install as it was when first checked."""

    format: Literal[1] = 1
    fingerprint: str
    # Size and modification time, by path within the prefix.
    files: dict[str, tuple[int, int]]
    binaries: dict[str, Binary]


def inventory_path(root: Root, prefix: str) -> Path:
    return root.inventories / f"{digest(prefix)}.json"


def inspect_install(module: Module, cluster: Cluster, root: Root) -> CheckResult:
    if not os.path.isdir(module.prefix):
        problems = [f"{module.prefix} has gone"]
    elif module.launchers and not store.is_complete(Path(module.launchers.folder)):
        problems = [f"{module.launchers.folder} has gone; deploy again"]
    else:
        inventory, problems = _inventory_and_changes(module, root)
        problems += _unresolved(module, inventory)
        problems += _too_new(module, inventory, cluster)
    if len(problems) > SHOWN_PROBLEMS:
        problems[SHOWN_PROBLEMS:] = [f"and {len(problems) - SHOWN_PROBLEMS} more"]
    outcome: Literal["failed", "passed"] = "failed" if problems else "passed"
    return CheckResult(name=INSPECTION, outcome=outcome, output="\n".join(problems))


def _inventory_and_changes(module: Module, root: Root) -> tuple[Inventory, list[str]]:
    now = fingerprint(module)
    changes = []
    if now != module.fingerprint:
        changes.append(f"{module.prefix} has changed since its checks; deploy again to accept that")
    if module.is_vendors:
        return _take_inventory(module.prefix, now, dict(vendor_files(module))), changes
    found, path = dict(_all_files(module.prefix)), inventory_path(root, module.prefix)
    try:
        known = read_record(Inventory, path)
    except Damaged:
        known = None
    if not known or known.fingerprint != now:
        known = _take_inventory(module.prefix, now, found)
        write_atomically(path, known.model_dump_json())
    seen = _sizes_and_times(found)
    damage = [f"{name} has gone" for name in known.files if name not in seen]
    damage += [
        f"{name} {'has changed' if name in known.files else 'was added'}"
        for name, state in seen.items()
        if known.files.get(name) != state
    ]
    if damage:
        how = "uninstall it with Spack" if module.owner is Owner.SPACK else "remove that folder"
        changes += [f"{module.prefix} is not as installed; {how}, and deploy again", *damage]
    return known, changes


def _all_files(prefix: str) -> Iterator[tuple[str, os.stat_result]]:
    for parent, folders, files in os.walk(prefix):
        # Python and Spack write these in the ordinary course of things.
        folders[:] = [name for name in folders if name not in ("__pycache__", ".spack")]
        inside = parent[len(prefix) + 1 :]
        for name in files:
            if not name.endswith(".pyc"):
                yield printable(os.path.join(inside, name)), os.lstat(os.path.join(parent, name))


def _sizes_and_times(files: Mapping[str, os.stat_result]) -> dict[str, tuple[int, int]]:
    # A copy of a root keeps the times of files, but not always those of links.
    return {
        name: (found.st_size, 0 if stat.S_ISLNK(found.st_mode) else int(found.st_mtime))
        for name, found in files.items()
    }


def _take_inventory(prefix: str, stamp: str, files: Mapping[str, os.stat_result]) -> Inventory:
    binaries = {
        name: binary
        for name, found in files.items()
        if stat.S_ISREG(found.st_mode) and (found.st_mode & stat.S_IXUSR or ".so" in name)
        if (binary := read_binary(os.path.join(prefix, name)))
    }
    return Inventory(fingerprint=stamp, files=_sizes_and_times(files), binaries=binaries)


def _unresolved(module: Module, inventory: Inventory) -> list[str]:
    optional = [*module.optional_libraries, *(_NVIDIA_DRIVER if module.needs.gpu else ())]
    private = module.environment.private.get("LD_LIBRARY_PATH", ())
    # A program passes its search path on, and Python packages load each other's libraries first.
    shipped = set(map(os.path.basename, inventory.files))

    def is_found(library: str, name: str, binary: Binary) -> bool:
        origin = os.path.dirname(os.path.realpath(os.path.join(module.prefix, name)))
        if resolves(library, (*binary.search_path, *private), origin):
            return True
        if library in shipped and (module.owner is not Owner.VENDOR or ".so" in name):
            return True
        if module.is_prebuilt and not module.needs.card:
            return bool(_BASE_SYSTEM.fullmatch(library))
        return library in system_libraries()

    missing = {
        library: name
        for name, binary in inventory.binaries.items()
        for library in binary.libraries
        if not any(fnmatch(library, pattern) for pattern in optional)
        and not is_found(library, name, binary)
    }
    advice = (
        "add its folder to `private_paths: LD_LIBRARY_PATH`, or its name to `optional_libraries`"
    )
    problems = [f"{name} needs {library}, which is not found" for library, name in missing.items()]
    return [f"libraries are missing; for each, {advice}", *problems] if problems else []


def _too_new(module: Module, inventory: Inventory, cluster: Cluster) -> list[str]:
    if not inventory.binaries:
        return []
    name, binary = max(inventory.binaries.items(), key=lambda item: version_order(item[1].glibc))
    return [
        f"{name} needs glibc {binary.glibc}, and the node type {node_type} has {node.glibc}; "
        f'to keep the module off such nodes, add `needs: {{glibc: "{binary.glibc}"}}`'
        for node_type, node in cluster.nodes.items()
        if node.glibc
        and not node.lacks(module.needs)
        and version_order(node.glibc) < version_order(binary.glibc)
    ]
