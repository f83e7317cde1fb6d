"""Reads packages/<name>/app.yaml: an application's builds, and what its module sets and needs."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

from stackyard.base.errors import BadInput
from stackyard.base.paths import RECIPES
from stackyard.base.record import Record
from stackyard.config.lockfile import Lock, host_machine, lock_path, read_lock
from stackyard.config.yaml_input import read_document
from stackyard.model.fields import Format, Line, OneOrMore, ShellVariable, Text, version_order
from stackyard.model.hardware import Needs
from stackyard.model.module import Check, Component
from stackyard.model.spec import Spec

INTERPRETER = "conda-python"
Lines = Annotated[tuple[Line, ...], OneOrMore]


class Flavour(Record):
    variant: str | None = None
    description: Line = ""
    # Further variants, which tell apart the flavours that share a `variant`.
    values: dict[str, str] = {}
    requires: Lines = ()
    needs: Needs = Needs()


class Refusal(Record):
    when: Line
    because: Line


class BuildLine(Record):
    version: str
    python: str = ""
    flavour: str = "cpu"
    machines: Annotated[tuple[Literal["x86_64", "aarch64"], ...], OneOrMore] = ("x86_64",)
    needs: Needs = Needs()
    # Replaces the flavour's requirements.
    requires: Lines = ()
    # Spack specs of libraries that the wheels link to and do not ship.
    depends: Lines = ()
    # The name of a wheel that no registry has, and that the administrator supplies.
    supplied: str = ""
    # The recipe can compile that wheel instead.
    from_source: bool = False


class Application(Record):
    format: Format
    summary: Line
    homepage: Line = ""
    overview: Text = ""
    help: Text = ""
    # The name of the check that the page shows as its example.
    example: str = ""
    module: Line
    env: dict[ShellVariable, Line] = {}
    needs: Needs = Needs()
    compute: bool = False
    imports: Lines = ()
    guarded_programs: Lines = ()
    thread_variables: Lines = ()
    checks: tuple[Check, ...] = ()
    conda: Lines = ()
    # Python packages that `conda` brings, so that the lock leaves their wheels out.
    excludes: Lines = ()
    # Programs, each with the Python module that it runs.
    commands: dict[str, str] = {}
    submits_jobs: bool = False
    # Patterns for libraries that only unused plug-ins link to.
    optional_libraries: Lines = ()
    refusals: tuple[Refusal, ...] = ()
    expose: dict[str, Lines] = {}
    flavours: dict[str, Flavour] = {"cpu": Flavour()}
    builds: tuple[BuildLine, ...] = ()


@dataclass(frozen=True)
class Build:
    """One locked build of an application."""

    package: str
    application: Application
    line: BuildLine

    @property
    def folder(self) -> Path:
        return RECIPES / self.package

    @property
    def label(self) -> str:
        if not self.line.python:
            return self.line.version
        return f"{self.line.version}-py{self.line.python.replace('.', '')}-{self.line.flavour}"

    @property
    def flavour(self) -> Flavour:
        return self.application.flavours[self.line.flavour]

    @property
    def variants(self) -> dict[str, str | bool]:
        names = filter(None, (flavour.variant for flavour in self.application.flavours.values()))
        switches = {name: name == self.flavour.variant for name in names}
        python = {"python": self.line.python} if self.line.python else {}
        return {**switches, **self.flavour.values, **python}

    @property
    def supplied_wheel(self) -> str:
        return self.line.supplied.replace("{machine}", host_machine())

    @property
    def spec(self) -> Spec:
        return Spec(self.package, self.line.version, variants=self.variants)

    @property
    def requirements(self) -> list[str]:
        wanted = self.line.requires or self.flavour.requires
        return [text.replace("{version}", self.line.version) for text in wanted]

    @property
    def needs(self) -> Needs:
        needs = self.application.needs.overridden_by(self.flavour.needs)
        needs = needs.overridden_by(self.line.needs)
        # The CPU features in app.yaml are those of the x86-64 files.
        return needs if host_machine() == "x86_64" else needs.model_copy(update={"cpu": ()})

    @cached_property
    def interpreter(self) -> "Build | None":
        return select_build(Spec(INTERPRETER, self.line.python)) if self.line.python else None

    @cached_property
    def lock(self) -> Lock:
        return read_lock(lock_path(self.folder, self.label, host_machine()))

    @property
    def components(self) -> tuple[Component, ...]:
        kinds = {"conda": self.lock.conda, "pypi": self.lock.wheels}
        return tuple((k, f.name, f.version, f.sha256) for k, files in kinds.items() for f in files)


@cache
def find_application(package: str) -> Application | None:
    path = RECIPES / package / "app.yaml"
    return read_document(path).validate(Application) if path.is_file() else None


@cache
def builds_of(package: str) -> list[Build]:
    application = find_application(package)
    return [Build(package, application, line) for line in application.builds] if application else []


def locked_packages() -> list[str]:
    return sorted(folder.name for folder in RECIPES.iterdir() if builds_of(folder.name))


def matching_builds(spec: Spec) -> list[Build]:
    builds = builds_of(spec.name)
    if matches := [build for build in builds if spec.admits(build.spec)]:
        return matches
    for refusal in builds[0].application.refusals:
        rule = Spec.parse(f"{spec.name} {refusal.when}")
        admitted = [b.line.version for b in builds if spec.admits_version(b.line.version)]
        versions_match = admitted and all(map(rule.admits_version, admitted))
        if versions_match and rule.variants.items() <= spec.variants.items():
            raise BadInput(f"'{spec}' cannot work: {refusal.because}")
    same_version = [build for build in builds if spec.admits_version(build.line.version)]
    if same_version:
        choices = "; ".join(str(build.spec) for build in same_version)
        raise BadInput(f"no build matches '{spec}'. Choose from: {choices}")
    versions = ", ".join(dict.fromkeys(build.line.version for build in builds))
    raise BadInput(
        f"{spec.name} has no version {spec.version}. Choose from {versions}, or add a line to "
        f"packages/{spec.name}/app.yaml and run `stackyard lock {spec.name}`"
    )


def select_build(spec: Spec) -> Build:
    """Where the spec leaves a choice: newest version, plain flavour, newest Python, as in Spack."""
    here = [build for build in matching_builds(spec) if host_machine() in build.line.machines]
    if not here:
        raise BadInput(f"'{spec}' is not locked for {host_machine()}; choose another version")
    return max(
        here,
        key=lambda build: (
            version_order(build.line.version),
            True not in build.variants.values(),
            version_order(build.line.python),
        ),
    )
