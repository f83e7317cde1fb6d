"""The locked route: the recipes' own installer, run without Spack."""

from functools import partial
from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.base.hashing import file_sha256
from stackyard.base.paths import in_mirror, mirror_folder
from stackyard.config.build import Build
from stackyard.config.site import Entry, SiteFile
from stackyard.locked.in_store import ensure_installed, store_prefix
from stackyard.model.fields import expand, version_order
from stackyard.model.manifest import Install
from stackyard.model.module import Environment
from stackyard.model.spec import Spec
from stackyard.root.store import is_complete
from stackyard.routes.item import Item


def locked_item(build: Build, entry: Entry, where: str, site_file: SiteFile, store: Path) -> Item:
    providers = providers_of(build, site_file)
    wheel, missing = _supplied_wheel(build, entry, site_file, store)
    if lacking := [wanted for wanted, provider in providers.items() if not provider]:
        missing = " and ".join(f"a `prefix` entry with `provides: {w}`" for w in lacking)
    sha256 = entry.wheel.sha256 if entry.wheel else ""
    item = item_in_store(build, entry, where, store, wheel, sha256)
    item.waiting_for = missing
    item.providers = [entry.name for entry in providers.values() if entry and entry.name]
    return item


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
        item_in_store(python, Entry(spec=python.package), where, store) if python else None,
        run_installer=partial(ensure_installed, build, store, wheel, sha256),
    )


def providers_of(build: Build, site_file: SiteFile) -> dict[str, Entry | None]:
    """For each library, the oldest entry that will do: the closest to what the wheel met."""
    if not build.line.depends:
        return {}
    offers = [(Spec.parse(e.provides), e) for e in site_file.site.modules if e.provides]
    offers.sort(key=lambda offer: version_order(offer[0].version))
    return {
        wanted: next((entry for offer, entry in offers if Spec.parse(wanted).admits(offer)), None)
        for wanted in build.line.depends
    }


def _supplied_wheel(
    build: Build, entry: Entry, site_file: SiteFile, store: Path
) -> tuple[Path | None, str]:
    """The file, or a description of what is missing."""
    if not build.line.supplied:
        if entry.wheel:
            raise BadInput(f"{build.spec} comes from the index; remove `wheel`")
        return None, ""
    if not entry.wheel:
        return None, f"the file {build.supplied_wheel}, given as `wheel: {{file:, sha256:}}`"
    if is_complete(store_prefix(build, store, entry.wheel.sha256)):
        return None, ""
    path = site_file.path_to(entry.wheel.file)
    if not path.is_file() and (mirror := mirror_folder()):
        path = in_mirror(mirror, path.name, entry.wheel.sha256)
    if not path.is_file():
        return None, f"the file {path}"
    if (actual := file_sha256(path)) != entry.wheel.sha256:
        raise BadInput(
            f"{path} has the wrong hash: {actual}. Get the file again, or correct `sha256`"
        )
    if path.suffix != ".whl":
        raise BadInput(f"keep the wheel's own file name, such as {build.supplied_wheel}")
    return path, ""


def _install(build: Build, store: Path, supplied_sha256: str = "") -> Install:
    prefix = str(store_prefix(build, store, supplied_sha256))
    variables = {
        name: expand(value, prefix=prefix, version=build.line.version)
        for name, value in build.application.env.items()
    }
    return Install(
        route="locked",
        package=build.package,
        version=build.line.version,
        prefix=prefix,
        variants=build.variants,
        hash=prefix.rpartition("-")[2],
        environment=Environment(variables=variables, prepend={"PATH": (f"{prefix}/bin",)}),
        interpreter=_install(build.interpreter, store) if build.interpreter else None,
    )
