"""`stackyard mirror`: collects what a machine without a network needs, in one folder.

The folder is a Spack source mirror too.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from stackyard.base import progress
from stackyard.base.errors import BadInput, WorkFailed, last_lines
from stackyard.base.hashing import is_intact
from stackyard.base.paths import COLLECTION, RECIPES, TOOL_WHEELS, in_mirror
from stackyard.base.record import Record
from stackyard.config.application import Build, builds_of, select_build
from stackyard.config.lockfile import Lock, LockedFile
from stackyard.config.site import SiteFile
from stackyard.config.yaml_input import read_document
from stackyard.locked.client_settings import index_url
from stackyard.locked.download import download, download_lock, from_index
from stackyard.model.fields import Format, Sha256
from stackyard.model.spec import Spec
from stackyard.operations.toolchain import has_toolchain, toolchain_locks
from stackyard.routes.choose import spec_for_spack
from stackyard.routes.module_tool import BUNDLED
from stackyard.routes.spack import SpackEnvironment, find_spack
from stackyard.routes.user_tool import LIBRARIES

DEBIAN_VARIABLE = "STACKYARD_DEBIAN_MIRROR"
_DEBIAN_ADVICE = f"Set {DEBIAN_VARIABLE} to the address of a Debian mirror."


class Source(Record):
    version: str
    sha256: Sha256
    # project/file on the Python index, or a path in Debian's archive.
    index: str = ""
    debian: str = ""


class Sources(Record):
    format: Format
    sources: tuple[Source, ...]


def mirror_site(folder: Path, site_file: SiteFile, use_spack: bool) -> Iterator[tuple[str, Path]]:
    """Yields a label and a place for each thing that it has collected."""
    spack = find_spack() if use_spack and site_file.site.use_spack else None
    builds, for_spack = [select_build(Spec(BUNDLED)), select_build(LIBRARIES)], []
    for index, entry in enumerate(site_file.site.modules):
        spec = Spec.parse(entry.spec) if entry.spec else None
        build = select_build(spec) if spec and builds_of(spec.name) else None
        builds += [build] if build else []
        if entry.wheel:
            wheel = site_file.path_to(entry.wheel.file)
            if not is_intact(wheel, entry.wheel.sha256):
                raise BadInput(f"{site_file.where(index)}: {wheel} is missing, or has another hash")
            yield wheel.name, _place(wheel, in_mirror(folder, wheel.name, entry.wheel.sha256))
        elif spec and (not build or spec.rest or build.line.from_source):
            for_spack.append(entry.spec or "")
        elif spack and build and build.line.depends:
            # The libraries come from Spack, unless the site provides them.
            for_spack += filter(None, [spec_for_spack(entry, site_file)])
    locks = {str(b.spec): b.lock for build in builds for b in _with_interpreter(build)}
    packages = {Spec.parse(text).name for text in for_spack}
    for package in sorted(filter(has_toolchain, packages)):
        locks |= {
            f"{package} toolchain {n}": lock for n, lock in enumerate(toolchain_locks(package), 1)
        }
    for label, lock in locks.items():
        _collect_lock(label, lock, folder)
        yield label, folder
    yield "Stackyard's own libraries", _collect_tool_wheels(folder)
    if for_spack:
        if not spack:
            raise WorkFailed(f"all was collected but {', '.join(for_spack)}, which need Spack")
        environment = SpackEnvironment(spack, for_spack, site_file.spack_scopes, None)
        installs = environment.solve(fresh=True).values()
        needed = {name for install in installs for _, name, _, _ in install.components}
        if ours := sorted(needed.intersection(_source_lists())):
            yield from fill_mirror(folder, ours)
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
            _place(path, in_mirror(folder, item.file, item.sha256))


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


def _source_lists() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(RECIPES.glob("*/sources.yaml"))}


def fill_mirror(folder: Path, packages: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Yields each source that is in the mirror. One that fails does not stop the others."""
    files = _source_lists()
    if unknown := set(packages) - set(files):
        raise BadInput(f"no sources for {', '.join(unknown)}; choose from {', '.join(files)}")
    failures = []
    for package in packages or files:
        for source in read_document(files[package]).validate(Sources).sources:
            label = f"{package}@{source.version}"
            # Spack looks for a source by its hash first, whichever recipe asks for it.
            target = (
                folder / "_source-cache/archive" / source.sha256[:2] / f"{source.sha256}.tar.gz"
            )
            try:
                if not is_intact(target, source.sha256):
                    with progress.step(f"Collecting {label}"):
                        _place(_fetch(source), target)
                yield label, target
            except WorkFailed as error:
                failures.append(f"{label}: {error}")
    if failures:
        raise WorkFailed("\n".join(failures))


def _place(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(source, target.with_suffix(".part"))).replace(target)


def _fetch(source: Source) -> Path:
    if source.index:
        project, filename = source.index.split("/")
        wanted = LockedFile(
            name=project, version=source.version, file=filename, sha256=source.sha256
        )
        return from_index(wanted)
    url = f"{_debian_mirror().rstrip('/')}/{source.debian}"
    return download(url, source.debian, source.sha256, _DEBIAN_ADVICE)


def _debian_mirror() -> str:
    if chosen := os.environ.get(DEBIAN_VARIABLE):
        return chosen
    if shutil.which("apt-get"):
        query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
        for url in subprocess.run(query, capture_output=True, text=True).stdout.split():
            if url.rstrip("/").endswith("/debian"):
                return url
    raise WorkFailed(f"this source comes from Debian, and apt names no mirror. {_DEBIAN_ADVICE}")
