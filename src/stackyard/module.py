"""A module as plain data. Nothing downstream of this knows how software was installed."""

from typing import Annotated, Literal

from stackyard.fields import Line, OneOrMore, Text
from stackyard.hardware import Needs
from stackyard.yaml_input import Record

Route = Literal["spack", "locked", "prefix"]
SearchPaths = dict[str, tuple[str, ...]]


class Check(Record):
    name: Line = "check"
    run: Text
    # Each must appear in the output. Differences in spacing do not count.
    expect: Annotated[tuple[Line, ...], OneOrMore] = ()
    # Whether a GPU build needs its GPU for this check. With "only", other builds leave it out.
    gpu: Literal["yes", "no", "only"] = "yes"
    # Only builds with this variant switched on have the check.
    variant: str = ""


class Environment(Record):
    variables: dict[str, str] = {}
    prepend: SearchPaths = {}
    append: SearchPaths = {}
    # Given only to the module's own programs, through their launchers.
    private: SearchPaths = {}

    def overlaid_with(self, top: "Environment") -> "Environment":
        def merged(first: SearchPaths, second: SearchPaths) -> SearchPaths:
            return {
                name: tuple(dict.fromkeys(first.get(name, ()) + second.get(name, ())))
                for name in first | second
            }

        return Environment(
            variables=self.variables | top.variables,
            prepend=merged(top.prepend, self.prepend),
            append=merged(self.append, top.append),
            private=merged(top.private, self.private),
        )


class Launchers(Record):
    """A folder with the start-time guard, and scripts that stand in front of programs."""

    folder: str
    # Folders or single programs.
    wrapped: tuple[str, ...] = ()
    # Python applications check when they are imported, so that pip and venv work anywhere.
    guard_on_import: bool = False


class Module(Record):
    name: str
    version: str
    route: Route
    prefix: str
    summary: str = ""
    help: str = ""
    homepage: str = ""
    deprecated: str = ""
    default: bool = False
    short_name: str | None = None
    environment: Environment = Environment()
    loads: tuple[str, ...] = ()
    # Loading a module unloads whichever other module holds one of its slots.
    slots: tuple[str, ...] = ()
    python: str = ""
    needs: Needs = Needs()
    # Heavy work, which the site's rule for login nodes applies to.
    compute: bool = False
    launchers: Launchers | None = None
    checks: tuple[Check, ...] = ()
