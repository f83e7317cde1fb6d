"""The history of a root: who published each generation, and when."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from stackyard.base.record import Record
from stackyard.model.permissions import user_name
from stackyard.root.records import Damaged, read_record

RECORD = "generation.json"


class Generation(Record):
    format: Literal[1] = 1
    number: int
    made_by: str
    made_at: datetime
    # What was live until then.
    replaced: int | None = None
    # Where a rollback goes from here. It steps over what an earlier rollback has undone.
    previous: int | None = None
    # Set by a rollback.
    restores: int | None = None

    @classmethod
    def after(cls, live: int | None, number: int, restores: "Generation | None") -> "Generation":
        through_sudo = os.environ.get("SUDO_USER") if os.geteuid() == 0 else None
        return cls(
            number=number,
            made_by=f"{through_sudo or user_name(os.geteuid())}@{os.uname().nodename}",
            made_at=datetime.now(UTC),
            replaced=live,
            previous=restores.previous if restores else live,
            restores=restores.number if restores else None,
        )


def numbers_in(folder: Path) -> list[int]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted(int(name) for name in names if name.isascii() and name.isdigit())


def read_generation(folder: Path, before: int | None) -> Generation:
    """Read a generation's record. A damaged one is made up from the folder and the one `before`."""
    try:
        return read_record(Generation, folder / RECORD)
    except (Damaged, PermissionError):
        return Generation(
            number=int(folder.name),
            made_by="unknown",
            made_at=datetime.fromtimestamp(folder.stat().st_mtime, UTC),
            replaced=before,
            previous=before,
        )
