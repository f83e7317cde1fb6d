"""`stackyard mirror`: fills a Spack source mirror with the sources that our recipes build."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from stackyard import progress
from stackyard.errors import BadInput, WorkFailed
from stackyard.fields import Format, Sha256
from stackyard.locked.download import download, file_sha256, from_index
from stackyard.locked.lockfile import LockedFile
from stackyard.paths import RECIPES
from stackyard.yaml_input import Record, read_document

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


def fill_mirror(folder: Path, packages: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Yields each source that is in the mirror. One that fails does not stop the others."""
    files = {path.parent.name: path for path in sorted(RECIPES.glob("*/sources.yaml"))}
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
                if not target.is_file() or file_sha256(target) != source.sha256:
                    with progress.step(f"Collecting {label}"):
                        _place(_fetch(source), target)
                yield label, target
            except WorkFailed as error:
                failures.append(f"{label}: {error}")
    if failures:
        raise WorkFailed("\n".join(failures))


def _place(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    Path(shutil.copyfile(source, target.with_suffix(".part"))).replace(target)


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
