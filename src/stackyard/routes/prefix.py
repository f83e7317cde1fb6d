"""The prefix route: software that is already there. It is only ever read."""

from pathlib import Path

from stackyard.model.manifest import Install
from stackyard.model.module import Environment

# Already on every PATH. Moving them to the front would hide every other module's programs.
SYSTEM_PREFIXES = (Path("/"), Path("/usr"))
_FOLDERS = {
    "PATH": ("bin",),
    "MANPATH": ("share/man", "man"),
    "PKG_CONFIG_PATH": ("lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig"),
}


def prefix_install(name: str, prefix: Path) -> Install:
    prepend = {
        variable: tuple(str(prefix / folder) for folder in folders if (prefix / folder).is_dir())
        for variable, folders in _FOLDERS.items()
        if prefix not in SYSTEM_PREFIXES
    }
    *_, package, version = name.split("/")
    return Install(
        route="prefix",
        package=package,
        version=version,
        prefix=str(prefix),
        environment=Environment(prepend={key: paths for key, paths in prepend.items() if paths}),
    )
