"""`requirements` entries: a Python with the packages of a list or of a requirements file."""

import shlex
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from stackyard.base.errors import BadInput
from stackyard.config.build import Build
from stackyard.config.entry import Entry, FullName, Listed
from stackyard.model.fields import Line, Release
from stackyard.routes.locked import ListRoute
from stackyard.routes.wanted import Wanted


def as_file(value: Any) -> Any:
    """Spell a file's name as the line of a requirements file that includes it."""
    return [f"-r {shlex.quote(value)}"] if isinstance(value, str) else value


def python_packages(listed: Listed[Entry], key: str, lines: Sequence[str]) -> Wanted:
    """Read the requirements that an entry gives under `key`."""
    from stackyard.routes.requirements_file import read_requirements

    wanted = read_requirements(lines, listed.path_to("."), lambda index: key)
    if not wanted.names:
        raise BadInput(f"`{key}` names no package")
    return wanted


class RequirementsEntry(Entry):
    selectors = {"requirements": "Python packages"}

    requirements: Annotated[tuple[Line, ...], BeforeValidator(as_file)]
    name: FullName
    python: Release = "3.12"


class RequirementsRoute(ListRoute[RequirementsEntry]):
    entry_type = RequirementsEntry

    def build(self, listed: Listed[RequirementsEntry]) -> Build:
        entry = listed.entry
        wanted = python_packages(listed, "requirements", entry.requirements)
        return self.context.builds.from_requirements(entry, entry.name, wanted, entry.python)
