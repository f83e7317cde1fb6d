"""The lock format: names, versions and hashes, and no download addresses."""

import hashlib
import json
import platform
from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints, ValidationError

from stackyard.base.errors import BadInput
from stackyard.base.record import Record
from stackyard.model.fields import Sha256

PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


class LockedFile(Record):
    name: str
    version: str
    # A conda package's file starts with its channel folder, such as linux-64/.
    file: Annotated[str, StringConstraints(pattern=r"^([\w-]+/)?\w[\w.+!-]*$")]
    sha256: Sha256


class Lock(Record):
    format: Literal[1] = 1
    conda: tuple[LockedFile, ...] = ()
    wheels: tuple[LockedFile, ...] = ()

    @property
    def has_python(self) -> bool:
        return any(item.name == "python" for item in self.conda)

    @property
    def digest(self) -> str:
        hashes = sorted(item.sha256 for item in (*self.conda, *self.wheels))
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest()


def host_machine() -> str:
    if platform.system() != "Linux" or platform.machine() not in PLATFORMS:
        raise BadInput(f"locks exist for Linux on {' and '.join(PLATFORMS)} only")
    return platform.machine()


def lock_path(folder: Path, label: str, machine: str) -> Path:
    return folder / "locks" / f"{label}.{machine}.json"


def read_lock(path: Path) -> Lock:
    try:
        return Lock.model_validate_json(path.read_bytes(), extra="ignore")
    except FileNotFoundError:
        cause = "does not exist"
    except ValidationError as error:
        cause = f"is damaged, or from a newer Stackyard ({error.errors()[0]['msg']})"
    raise BadInput(f"the lock {path} {cause}; make it with `stackyard lock {path.parents[1].name}`")


def write_lock(path: Path, lock: Lock) -> None:
    """Write a lock with one line for each file, so that a diff shows what moved."""
    sections = [f'  "format": {lock.format}']
    for key, files in (("conda", lock.conda), ("wheels", lock.wheels)):
        if files:
            rows = sorted(f"    {json.dumps(item.model_dump())}" for item in files)
            sections.append(f'  "{key}": [\n' + ",\n".join(rows) + "\n  ]")
    path.parent.mkdir(exist_ok=True)
    unfinished = path.with_suffix(".new")
    unfinished.write_text("{\n" + ",\n".join(sections) + "\n}\n")
    unfinished.replace(path)
