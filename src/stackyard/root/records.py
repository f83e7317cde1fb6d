"""Reads the JSON records in a root, which older and newer Stackyards share with this one.

A reader ignores keys that it does not know. A record's `format` rises only when ignoring them
would do harm, and a command that writes refuses such a record.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from stackyard.base.errors import BadInput
from stackyard.base.record import Record

FORMAT = 1
RecordT = TypeVar("RecordT", bound=Record)


class Damaged(BadInput):
    """A record is missing or cannot be understood."""


class NewerFormat(BadInput):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was written by a newer Stackyard; upgrade this one")


def parse_record(model: type[RecordT], text: str | bytes, path: Path) -> RecordT:
    try:
        return model.model_validate_json(text, extra="ignore")
    except ValueError:
        with suppress(ValueError, KeyError, TypeError):
            if json.loads(text)["format"] > FORMAT:
                raise NewerFormat(path) from None
    raise Damaged(f"{path} is damaged")


def read_record(model: type[RecordT], path: Path) -> RecordT:
    try:
        return parse_record(model, path.read_bytes(), path)
    except (FileNotFoundError, NotADirectoryError):
        raise Damaged(f"{path} is missing") from None
