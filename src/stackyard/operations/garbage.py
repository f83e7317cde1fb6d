"""`stackyard gc`: removes the generations and installs that nothing can still be using."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from stackyard.base.record import Record
from stackyard.checks.inventory import inventory_path
from stackyard.model.manifest import Manifest
from stackyard.model.module import Owner
from stackyard.root import store
from stackyard.root.generations import Generation
from stackyard.root.layout import Root
from stackyard.root.publishing import staged
from stackyard.root.sharing import POOL, drop_unused, pooled_files
from stackyard.root.writing import changing


class Garbage(Record):
    removed: bool
    generations: tuple[int, ...]
    installs: tuple[str, ...]
    bytes: int
    # Others may use these, so they are only named.
    unused_spack_installs: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        verb = "removed" if self.removed else "would remove"
        yield from (f"{verb} generation {number}" for number in self.generations)
        yield from (f"{verb} {folder}" for folder in self.installs)
        yield from (f"left to Spack: {prefix}" for prefix in self.unused_spack_installs)
        yield f"{'Freed' if self.removed else 'This would free'} {self.bytes / 2**20:,.1f} MB."


def collect(root: Root, keep: int | None, grace: int | None, dry_run: bool) -> Garbage:
    if dry_run:
        return _find(root, keep, grace)
    with changing(root):
        garbage = _find(root, keep, grace)
        # Generations go first, and whole, so that none that is listed has lost its installs.
        for number in garbage.generations:
            with staged(root):
                root.generation(number).rename(root.staging)
        for folder in map(Path, garbage.installs):
            store.remove(folder)
            inventory_path(root, str(folder)).unlink(missing_ok=True)
        drop_unused(root.store / POOL)
        return garbage.model_copy(update={"removed": True})


def _find(root: Root, keep: int | None, grace: int | None) -> Garbage:
    cluster = root.require_live().cluster
    if grace is None:
        grace = max(cluster.keep.grace, cluster.jobs.max_time or 0)
    cutoff = time.time() - grace
    history = root.history()
    kept = _kept_generations(history, root.live_number(), keep or cluster.keep.generations, cutoff)
    old = [generation.number for generation in history if generation.number not in kept]

    folders = store.folders_in(root.store)
    used = {path for number in kept for path in _paths_in(root.manifest_of(number))}
    # By name, because administrators may reach one root by several paths.
    names = {part for path in used for part in Path(path).parts}
    wanted = [
        folder
        for folder in folders
        if folder.name in names or _is_permanent(folder) or _made_at(folder) > cutoff
    ]
    spared = {path for folder in wanted for path in store.with_all_that_it_uses(folder)}
    unused = [folder for folder in folders if folder not in spared]
    from_spack = {
        module.prefix
        for number in old
        for module in root.manifest_of(number).modules.values()
        if module.owner is Owner.SPACK
    }
    return Garbage(
        removed=False,
        generations=tuple(old),
        installs=tuple(map(str, unused)),
        bytes=_size([*unused, *map(root.generation, old)], root.store / POOL),
        unused_spack_installs=tuple(sorted(from_spack - used)),
    )


def _kept_generations(
    history: list[Generation], live: int | None, keep: int, cutoff: float
) -> set[int]:
    """Choose the generations to keep: the newest, and all that were live after `cutoff`."""
    recent = [generation for generation in history if generation.made_at.timestamp() > cutoff]
    in_grace = {number for g in recent for number in (g.number, g.replaced)}
    newest = {generation.number for generation in history[-keep:]}
    return {g.number for g in history if g.number in {live, *newest, *in_grace}}


def _paths_in(manifest: Manifest) -> Iterator[str]:
    yield manifest.module_tool
    for module in manifest.modules.values():
        environment = module.environment
        yield module.prefix
        yield from environment.variables.values()
        for table in (environment.prepend, environment.append, environment.private):
            yield from (folder for folders in table.values() for folder in folders)
        if module.launchers:
            yield module.launchers.folder


def _is_permanent(folder: Path) -> bool:
    return bool((marker := store.marker_of(folder)) and marker.permanent)


def _made_at(folder: Path) -> float:
    return (folder / store.COMPLETE_MARKER if store.is_complete(folder) else folder).stat().st_mtime


def _size(folders: Iterable[Path], pool: Path) -> int:
    """Count the bytes that removing the folders frees. A file that others share frees none."""
    links_left = {entry.inode(): entry.stat().st_nlink - 1 for entry in pooled_files(pool)}
    total = 0
    for folder in folders:
        for parent, _, files in os.walk(folder):
            for name in files:
                found = os.lstat(os.path.join(parent, name))
                links_left[found.st_ino] = links_left.get(found.st_ino, found.st_nlink) - 1
                total += 0 if links_left[found.st_ino] else found.st_blocks * 512
    return total
