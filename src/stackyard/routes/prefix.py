"""The prefix route: software that is already there. It is only ever read."""

from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.config.entry import Entry, FullName, Listed, SpecText
from stackyard.model.fields import PathText
from stackyard.model.manifest import Install
from stackyard.model.module import Environment, Owner
from stackyard.routes.item import Item
from stackyard.routes.route import Route

# Already on every PATH. Moving them to the front would hide every other module's programs.
SYSTEM_PREFIXES = (Path("/"), Path("/usr"))
_FOLDERS = {
    "PATH": ("bin",),
    "MANPATH": ("share/man", "man"),
    "PKG_CONFIG_PATH": ("lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig"),
}


class PrefixEntry(Entry):
    selectors = {"prefix": "already there"}

    prefix: PathText
    name: FullName
    optional: bool = False
    provides: SpecText | None = None


class PrefixRoute(Route[PrefixEntry]):
    entry_type = PrefixEntry

    def items(self, listed: Listed[PrefixEntry]) -> list[Item]:
        entry = listed.entry
        prefix = listed.path_to(entry.prefix)
        missing = "" if prefix.is_dir() else f"the folder {prefix}"
        if missing and not entry.optional:
            raise BadInput(
                f"the prefix {prefix} is not a folder; correct it, or add `optional: true` "
                "to deploy the rest without it"
            )
        return [Item(entry, listed.where(), _install(entry.name, prefix), waiting_for=missing)]


def _install(name: str, prefix: Path) -> Install:
    prepend = {
        variable: tuple(str(prefix / folder) for folder in folders if (prefix / folder).is_dir())
        for variable, folders in _FOLDERS.items()
        if prefix not in SYSTEM_PREFIXES
    }
    *_, package, version = name.split("/")
    return Install(
        owner=Owner.VENDOR,
        package=package,
        version=version,
        prefix=str(prefix),
        environment=Environment(prepend={key: paths for key, paths in prepend.items() if paths}),
    )
