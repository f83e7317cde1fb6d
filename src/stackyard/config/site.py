"""The site file: what a cluster is, and which modules it publishes."""

import datetime
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from stackyard.base.record import Record
from stackyard.config.collection import Collection
from stackyard.config.yaml_input import Document, read_document
from stackyard.model.cluster import Cluster
from stackyard.model.fields import (
    Format,
    Line,
    Lines,
    ModuleName,
    OneOrMore,
    PathText,
    PathVariable,
    Sha256,
    ShellVariable,
    Text,
    VariableName,
    check_module_name,
)
from stackyard.model.hardware import Needs
from stackyard.model.spec import Spec

Folders = Annotated[tuple[PathText, ...], OneOrMore]


def _day(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        raise ValueError(f"write the date as 2027-03-31, not {value!r}")
    return value


def _message_or_details(value: Any) -> Any:
    return {"message": value} if isinstance(value, str) else value


def _name_pattern(pattern: str) -> str:
    if unknown := set(re.findall(r"\{(\w*)\}", pattern)) - set(NAME_PARTS):
        raise ValueError(f"{{{min(unknown)}}} is unknown; there are: {', '.join(NAME_PARTS)}")
    if "/" not in check_module_name(re.sub(r"\{(\w+)\}", r"\1", pattern)):
        raise ValueError("end the pattern with a version, such as {package}/{label}")
    return pattern


NAME_PARTS = ("category", "compiler", "package", "version", "label", "hash")
NamePattern = Annotated[str, AfterValidator(_name_pattern)]


class SuppliedWheel(Record):
    file: Line
    sha256: Sha256


class Deprecation(Record):
    message: Line = ""
    successor: ModuleName | None = None
    date: Annotated[datetime.date | None, BeforeValidator(_day)] = None

    def __str__(self) -> str:
        parts = [self.message] if self.message else []
        if self.successor:
            parts.append(f"Use {self.successor} instead.")
        if self.date:
            parts.append(f"It does not load from {self.date} on.")
        return " ".join(parts)


class Naming(Record):
    """Patterns for the names of the entries that give none."""

    full: NamePattern
    short: NamePattern | None = None


class Entry(Record):
    spec: Line | None = None
    environment: PathText | None = None
    prefix: PathText | None = None
    name: ModuleName | None = None
    default: bool = False
    optional: bool = False
    provides: Line | None = None
    wheel: SuppliedWheel | None = None
    summary: Line = ""
    help: Text = ""
    homepage: Line = ""
    restrictions: Text = ""
    deprecated: Annotated[Deprecation, BeforeValidator(_message_or_details, Deprecation | str)] = (
        Deprecation()
    )
    group: Line = ""
    optional_libraries: Lines = ()
    env: dict[ShellVariable, Line] = {}
    paths: dict[PathVariable, Folders] = {}
    private_paths: dict[VariableName, Folders] = {}
    preload: Folders = ()
    loads: Annotated[tuple[ModuleName, ...], OneOrMore] = ()
    needs: Needs = Needs()
    check: Text = ""
    expect: Lines = ()

    @field_validator("spec", "provides")
    @classmethod
    def _is_spec(cls, text: str) -> str:
        Spec.parse(text)
        return text

    @field_validator("name")
    @classmethod
    def _has_version(cls, name: str) -> str:
        if "/" not in name:
            raise ValueError(f"end the name with a version, such as {name}/1.0")
        return name

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.spec, self.prefix, self.environment))) != 1:
            raise ValueError(
                "give exactly one of `spec` (to install), `prefix` (already there) and "
                "`environment` (Spack's)"
            )
        if self.environment and (self.name or self.default):
            raise ValueError(
                "an `environment` gives many modules, so it takes no `name` or `default`"
            )
        if self.prefix and not self.name:
            raise ValueError("a `prefix` entry needs a `name`, such as apps/binapps/hello/1.0")
        if not self.prefix and (self.optional or self.provides):
            raise ValueError("`optional` and `provides` belong to `prefix` entries")
        if not self.spec and self.wheel:
            raise ValueError("`wheel` belongs to `spec` entries")
        if self.expect and not self.check:
            raise ValueError("`expect` needs a `check` whose output it describes")
        return self


class Site(Cluster):
    format: Format = 1
    root: PathText | None = None
    use_spack: bool = True
    spack_config: Folders = ()
    module_tool: Line = "auto"
    naming: Naming | None = None
    existing_modules: Folders = ()
    # Left out, it is published wherever there is a scheduler.
    publish_tool: bool | None = None
    modules: tuple[Entry, ...]


@dataclass(frozen=True)
class SiteFile:
    site: Site
    document: Document

    @classmethod
    def read(cls, path: Path) -> "SiteFile":
        document = read_document(path)
        return cls(document.validate(Site), document)

    @property
    def spack_scopes(self) -> list[Path]:
        return [self.path_to(scope) for scope in self.site.spack_config]

    @property
    def existing_trees(self) -> tuple[str, ...]:
        return tuple(str(self.path_to(tree)) for tree in self.site.existing_modules)

    @cached_property
    def collection(self) -> Collection:
        return Collection()

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(**{key: getattr(self.site, key) for key in Cluster.model_fields})

    def path_to(self, text: str) -> Path:
        """A relative path starts at the site file, wherever the command is run from."""
        return Path(os.path.abspath(self.document.path.parent / os.path.expanduser(text)))

    def where(self, index: int, *keys: str) -> str:
        return self.document.where(("modules", index, *keys))
