"""Hands each entry of a site to its route."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stackyard.base.errors import Mistakes
from stackyard.base.parallel import run_all
from stackyard.config.site import SiteFile
from stackyard.routes.conda import CondaRoute
from stackyard.routes.image import ImageRoute
from stackyard.routes.item import Item
from stackyard.routes.prefix import PrefixRoute
from stackyard.routes.requirements import RequirementsRoute
from stackyard.routes.route import Context, Downloads, Route
from stackyard.routes.spack_environment import EnvironmentRoute
from stackyard.routes.spec import SpecRoute

ROUTES: tuple[type[Route[Any]], ...] = (
    SpecRoute,
    PrefixRoute,
    EnvironmentRoute,
    RequirementsRoute,
    CondaRoute,
    ImageRoute,
)
ENTRY_TYPES = tuple(route.entry_type for route in ROUTES)
PARALLEL_INSTALLS = 4


def read_site(path: Path) -> SiteFile:
    return SiteFile.read(path, ENTRY_TYPES)


class Router:
    def __init__(self, context: Context) -> None:
        self._entries = context.site_file.entries
        self.locks = context.locks
        self._routes = {route.entry_type: route(context) for route in ROUTES}

    def resolve(self) -> list[Item]:
        """Find where each entry goes. This may ask Spack to solve, and installs nothing."""
        mistakes = Mistakes()
        groups: list[Iterable[Item]] = []
        for listed in self._entries:
            with mistakes.noted(listed.where()):
                groups.append(self._routes[type(listed.entry)].items(listed))
        mistakes.report()
        return [item for group in groups for item in group]

    def install(self, items: Sequence[Item]) -> None:
        """Write new locks, and install the items. A failure does not stop those beside it."""
        self.locks.save()
        run_all([item.run_installer for item in items if item.run_installer], PARALLEL_INSTALLS)
        for route in self._routes.values():
            route.install(items)

    def lock(self) -> None:
        """Write the site's new locks. If any entry cannot be locked, none is written."""
        mistakes = Mistakes()
        for listed in self._entries:
            with mistakes.noted(listed.where()):
                self._routes[type(listed.entry)].lock(listed)
        mistakes.report()
        self.locks.save()

    def downloads(self) -> Iterator[Downloads]:
        mistakes = Mistakes()
        for listed in self._entries:
            with mistakes.noted(listed.where()):
                yield self._routes[type(listed.entry)].downloads(listed)
        mistakes.report()
