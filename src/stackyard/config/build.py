"""An application together with its folder, and one locked build of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from stackyard.config.application import Application, BuildLine, Flavour
from stackyard.config.lockfile import Lock, lock_path, read_lock
from stackyard.config.yaml_input import read_document
from stackyard.model.hardware import Needs
from stackyard.model.module import Component
from stackyard.model.spec import Spec

INTERPRETER = "conda-python"


@dataclass(frozen=True, eq=False)
class Recipe:
    package: str
    # Holds locks/, share/ and the application's other files.
    folder: Path
    application: Application
    # The same data before validation, which is all that Spack's side of a recipe can see.
    written: Mapping[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "Recipe":
        document = read_document(folder / "app.yaml")
        return cls(folder.name, folder, document.validate(Application), document.data)


@dataclass(frozen=True)
class Build:
    """One locked build of an application, for one kind of machine."""

    recipe: Recipe
    # Its place in the recipe's `builds`.
    index: int
    machine: str
    # Finds the build's interpreter among the recipes that the site can use.
    select: Callable[[Spec], "Build"]

    @property
    def package(self) -> str:
        return self.recipe.package

    @property
    def folder(self) -> Path:
        return self.recipe.folder

    @property
    def application(self) -> Application:
        return self.recipe.application

    @property
    def line(self) -> BuildLine:
        return self.application.builds[self.index]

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
        return self.line.supplied.replace("{machine}", self.machine)

    @property
    def spec(self) -> Spec:
        return Spec(self.package, self.line.version, variants=self.variants)

    @property
    def requirements(self) -> list[str]:
        wanted = self.line.requires or self.flavour.requires
        return [text.replace("{version}", self.line.version) for text in wanted]

    @property
    def conda_requirements(self) -> list[str]:
        wanted = self.line.conda or self.flavour.conda or self.application.conda
        return [text.replace("{version}", self.line.version) for text in wanted]

    @property
    def excludes(self) -> tuple[str, ...]:
        return self.flavour.excludes or self.application.excludes

    @property
    def needs(self) -> Needs:
        needs = self.application.needs.overridden_by(self.flavour.needs)
        needs = needs.overridden_by(self.line.needs)
        # The CPU features in app.yaml are those of the x86-64 files.
        return needs if self.machine == "x86_64" else needs.model_copy(update={"cpu": ()})

    @cached_property
    def interpreter(self) -> "Build | None":
        return self.select(Spec(INTERPRETER, self.line.python)) if self.line.python else None

    @cached_property
    def lock(self) -> Lock:
        return read_lock(lock_path(self.folder, self.label, self.machine))

    @property
    def components(self) -> tuple[Component, ...]:
        kinds = {"conda": self.lock.conda, "pypi": self.lock.wheels}
        return tuple((k, f.name, f.version, f.sha256) for k, files in kinds.items() for f in files)
