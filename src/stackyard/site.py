"""The site file: what a cluster is, and which modules it publishes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import field_validator, model_validator

from stackyard.application import Lines
from stackyard.cluster import Cluster
from stackyard.fields import (
    Format,
    Line,
    ModuleName,
    OneOrMore,
    PathText,
    PathVariable,
    Sha256,
    ShellVariable,
    Text,
    VariableName,
)
from stackyard.hardware import Needs
from stackyard.spec import Spec
from stackyard.yaml_input import Document, Record, read_document

Folders = Annotated[tuple[PathText, ...], OneOrMore]


class SuppliedWheel(Record):
    file: Line
    sha256: Sha256


class Entry(Record):
    spec: Line | None = None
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
    deprecated: Line = ""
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
        if bool(self.spec) == bool(self.prefix):
            raise ValueError("give exactly one of `spec` (to install) and `prefix` (already there)")
        if self.prefix and not self.name:
            raise ValueError("a `prefix` entry needs a `name`, such as apps/binapps/hello/1.0")
        if self.spec and (self.optional or self.provides):
            raise ValueError("`optional` and `provides` belong to `prefix` entries")
        if self.prefix and self.wheel:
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
    def cluster(self) -> Cluster:
        return Cluster(**{key: getattr(self.site, key) for key in Cluster.model_fields})

    def path_to(self, text: str) -> Path:
        """A relative path starts at the site file, wherever the command is run from."""
        return Path(os.path.abspath(self.document.path.parent / os.path.expanduser(text)))

    def where(self, index: int, *keys: str) -> str:
        return self.document.where(("modules", index, *keys))
