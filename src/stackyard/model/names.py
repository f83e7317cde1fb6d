"""Short names, defaults, and the builds that each name chooses from."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from stackyard.base.errors import BadInput, did_you_mean
from stackyard.model.fields import version_order
from stackyard.model.module import Module


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def parents_of(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts))]


def short_name_of(name: str, version: str) -> str | None:
    """apps/gcc/tensorflow/1.11.0-py36-cpu gives apps/tensorflow/1.11.0."""
    category, *rest = name.split("/")
    return "/".join([category, *rest[1:-1], version]) if len(rest) >= 3 else None


def start_variable(application: str) -> str:
    """Name the variable that leads an application's start-up hook to its launchers' folder."""
    return f"__STACKYARD_START_{_as_variable(application)}"


def build_variable(application: str) -> str:
    """Name the variable that holds the full name of the build which a short name has picked."""
    return f"__STACKYARD_BUILD_{_as_variable(application)}"


def _as_variable(application: str) -> str:
    """Spell a name so that no other is spelled alike.

    A slash becomes two underscores, a hyphen inside a word one, and any other sign three and
    its code.
    """

    def spelled(sign: re.Match[str]) -> str:
        return "_" if sign[1] else "__" if sign[0] == "/" else f"___{ord(sign[0]):02X}"

    return re.sub(r"(-(?=[A-Za-z0-9]))|[^A-Za-z0-9]", spelled, application)


def with_everything_loaded_by(names: Iterable[str], loads: Mapping[str, Iterable[str]]) -> set[str]:
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += loads[name]
    return found


def _preference(module: Module) -> tuple[object, ...]:
    """Rank a module as a default: the marked one, else the newest that runs on the most nodes."""
    return (
        module.default,
        not module.deprecated,
        version_order(module.version),
        not module.needs.accelerated,
        version_order(module.python),
        -len(module.needs.cpu),
        module.name,
    )


class Names:
    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules = modules

    @cached_property
    def builds(self) -> dict[str, list[Module]]:
        """Every loadable name, with its builds from the best down to the least demanding."""
        taken = set(self._modules)
        folders = {parent for name in taken for parent in parents_of(name)}
        outer_folders = {folder_of(folder) for folder in folders}
        groups = defaultdict(list)
        for module in self._modules.values():
            short = module.short_name
            # A short name never displaces a full one, or lands among other applications.
            if (
                short
                and not taken.intersection([short, *parents_of(short)])
                and short not in folders
                and folder_of(short) not in outer_folders
            ):
                groups[short].append(module)
        full = {name: [module] for name, module in self._modules.items()}
        return full | {short: _choices(group) for short, group in groups.items()}

    @cached_property
    def defaults(self) -> dict[str, str]:
        """The name that each folder stands for."""
        by_folder = defaultdict(list)
        for name in self.builds:
            by_folder[folder_of(name)].append(name)

        def rank(name: str) -> tuple[object, ...]:
            # A naming scheme may put a short name beside its builds.
            return max(map(_preference, self.builds[name])), name not in self._modules

        return {folder: max(names, key=rank) for folder, names in by_folder.items()}

    @cached_property
    def loads(self) -> dict[str, set[str]]:
        """What each name may load, on one node or another."""
        return {
            name: {other for build in choices for other in build.loads}
            for name, choices in self.builds.items()
        }

    def __contains__(self, name: str) -> bool:
        return name in self.builds or name in self.defaults

    def resolve(self, name: str) -> str:
        """The name that `module load NAME` arrives at."""
        name = name.rstrip("/")
        if name in self:
            return name if name in self.builds else self.defaults[name]
        hint = did_you_mean(name, [*self.builds, *self.defaults])
        raise BadInput(f"this site has no module '{name}'{hint}")

    def preferred(self, name: str) -> Module:
        return self.best_of(self.builds[self.resolve(name)])

    @staticmethod
    def best_of(modules: Iterable[Module]) -> Module:
        return max(modules, key=_preference)


def _choices(group: Iterable[Module]) -> list[Module]:
    """Order a short name's builds, best first. All have one Python, whatever the node."""
    python = max(group, key=_preference).python
    return sorted(
        (module for module in group if module.python == python),
        key=lambda module: (module.needs.accelerated, len(module.needs.cpu), _preference(module)),
        reverse=True,
    )
