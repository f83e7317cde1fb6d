"""`stackyard mirror`: collects what a machine without a network needs, in one folder.

The folder is a Spack source mirror too.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from stackyard.base import progress
from stackyard.base.errors import BadInput, WorkFailed, last_lines
from stackyard.base.hashing import is_intact
from stackyard.base.paths import COLLECTION, TOOL_WHEELS, in_mirror
from stackyard.config.build import Build
from stackyard.config.lockfile import Lock, LockedFile
from stackyard.config.site import SiteFile
from stackyard.locked.client_settings import index_url
from stackyard.locked.download import download_lock
from stackyard.model.spec import Spec
from stackyard.operations.mirror_sources import SOURCE_LIST, fill_mirror, place_file
from stackyard.operations.toolchain import has_toolchain, toolchain_locks
from stackyard.routes.choose import spec_for_spack
from stackyard.routes.module_tool import BUNDLED
from stackyard.routes.spack import SpackEnvironment, find_spack
from stackyard.routes.user_tool import LIBRARIES


def mirror_site(folder: Path, site_file: SiteFile, use_spack: bool) -> Iterator[tuple[str, Path]]:
    """Yields a label and a place for each thing that it has collected."""
    collection = site_file.collection
    spack = find_spack() if use_spack and site_file.site.use_spack else None
    builds, for_spack = [collection.select(Spec(BUNDLED)), collection.select(LIBRARIES)], []
    for index, entry in enumerate(site_file.site.modules):
        spec = Spec.parse(entry.spec) if entry.spec else None
        build = collection.select(spec) if spec and collection.builds_of(spec.name) else None
        builds += [build] if build else []
        if entry.wheel:
            wheel = site_file.path_to(entry.wheel.file)
            if not is_intact(wheel, entry.wheel.sha256):
                raise BadInput(f"{site_file.where(index)}: {wheel} is missing, or has another hash")
            yield wheel.name, place_file(wheel, in_mirror(folder, wheel.name, entry.wheel.sha256))
        elif spec and (not build or spec.rest or build.line.from_source):
            for_spack.append(entry.spec or "")
        elif spack and build and build.line.depends:
            # The libraries come from Spack, unless the site provides them.
            for_spack += filter(None, [spec_for_spack(entry, site_file)])
    locks = {str(b.spec): b.lock for build in builds for b in _with_interpreter(build)}
    packages = {Spec.parse(text).name for text in for_spack}
    for package in sorted(name for name in packages if has_toolchain(name, collection)):
        locks |= {
            f"{package} toolchain {n}": lock
            for n, lock in enumerate(toolchain_locks(package, collection), 1)
        }
    for label, lock in locks.items():
        _collect_lock(label, lock, folder)
        yield label, folder
    yield "Stackyard's own libraries", _collect_tool_wheels(folder)
    if for_spack:
        if not spack:
            raise WorkFailed(f"all was collected but {', '.join(for_spack)}, which need Spack")
        environment = SpackEnvironment(spack, for_spack, site_file.spack_scopes, None, collection)
        installs = environment.solve(fresh=True).values()
        needed = {name for install in installs for _, name, _, _ in install.components}
        if ours := sorted(needed.intersection(collection.files_named(SOURCE_LIST))):
            yield from fill_mirror(folder, ours, collection)
        environment.collect_sources(folder)
        yield f"Spack's sources for {', '.join(for_spack)}", folder


def _with_interpreter(build: Build) -> list[Build]:
    return [build, build.interpreter] if build.interpreter else [build]


def _collect_lock(label: str, lock: Lock, folder: Path) -> None:
    def is_lacking(item: LockedFile) -> bool:
        path = in_mirror(folder, item.file, item.sha256)
        return not is_intact(path, item.sha256)

    lacking = Lock(
        conda=tuple(filter(is_lacking, lock.conda)), wheels=tuple(filter(is_lacking, lock.wheels))
    )
    with progress.step(f"Collecting {label}"):
        for item, path in download_lock(lacking).items():
            place_file(path, in_mirror(folder, item.file, item.sha256))


def _collect_tool_wheels(folder: Path) -> Path:
    """For this Python release and machine."""
    command = [sys.executable, "-m", "pip", "download", "--require-hashes", "--only-binary=:all:"]
    command += ["-r", str(COLLECTION / "requirements.txt"), "--dest", str(folder / TOOL_WHEELS)]
    with progress.step("Collecting Stackyard's own libraries"):
        environment = os.environ | {"PIP_INDEX_URL": index_url()}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise WorkFailed(f"pip cannot collect Stackyard's libraries:\n{last_lines(result.stderr)}")
    return folder / TOOL_WHEELS
