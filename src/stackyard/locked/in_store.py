"""Installs a locked build in a store, once. The installer's libraries load only when needed."""

from pathlib import Path

from stackyard.config.build import Build
from stackyard.locked.contents import content_digest
from stackyard.root import store
from stackyard.root.sharing import POOL


def store_prefix(build: Build, folder: Path, supplied_sha256: str = "") -> Path:
    return folder / f"{build.package}-{build.label}-{content_digest(build, supplied_sha256)}"


def ensure_installed(
    build: Build, folder: Path, supplied: Path | None = None, supplied_sha256: str = ""
) -> Path:
    """Install the build and its interpreter in a store folder, unless they are there."""
    interpreter = ensure_installed(build.interpreter, folder) if build.interpreter else None
    prefix = store_prefix(build, folder, supplied_sha256)
    with store.turn_at(prefix):
        if not store.is_complete(prefix):
            from stackyard.locked.install import install_build

            with store.filling(prefix, uses=[interpreter] if interpreter else []):
                install_build(
                    build, prefix, interpreter, [supplied] if supplied else [], folder / POOL
                )
    return prefix
