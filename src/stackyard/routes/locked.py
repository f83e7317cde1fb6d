"""Items that Stackyard installs in the root's store, from a lock and without Spack."""

from functools import partial
from pathlib import Path

from stackyard.config.build import Build
from stackyard.config.entry import Entry
from stackyard.config.lockfile import Lock
from stackyard.locked.in_store import ensure_installed, store_prefix
from stackyard.model.fields import expand
from stackyard.model.manifest import Install
from stackyard.model.module import Environment, Owner
from stackyard.routes.item import Item


def item_in_store(
    build: Build, entry: Entry, where: str, store: Path, wheel: Path | None = None, sha256: str = ""
) -> Item:
    """An item that installs a build, with the administrator's own `wheel` if it needs one."""
    python = build.interpreter
    return Item(
        entry,
        where,
        _install(build, store, sha256),
        build.recipe,
        build,
        item_in_store(python, Entry(), where, store) if python else None,
        run_installer=partial(ensure_installed, build, store, wheel, sha256),
    )


def _install(build: Build, store: Path, supplied_sha256: str = "") -> Install:
    prefix = str(store_prefix(build, store, supplied_sha256))
    variables = {
        name: expand(value, prefix=prefix, version=build.line.version)
        for name, value in build.application.env.items()
    }
    supplied = ("pypi", build.package, build.line.version, supplied_sha256)
    return Install(
        owner=Owner.STORE,
        package=build.package,
        version=build.line.version,
        prefix=prefix,
        variants=build.variants,
        components=(supplied,) if supplied_sha256 else (),
        hash=prefix.rpartition("-")[2],
        environment=Environment(variables=variables, prepend={"PATH": (f"{prefix}/bin",)}),
        interpreter=_install(build.interpreter, store) if build.interpreter else None,
    )


def locks_of(build: Build) -> dict[str, Lock]:
    """The locks of a build and of its interpreter, by spec."""
    return {str(each.spec): each.lock for each in (build, build.interpreter) if each}
