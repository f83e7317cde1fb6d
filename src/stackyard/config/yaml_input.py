"""Reads YAML into validated models, and reports every mistake with its line.

Scalars stay text until a model asks for another type, so `1.10` and `no` survive.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from stackyard.base.errors import BadInput, did_you_mean

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 20
MAX_VALUES = 2_000_000

Location = tuple[str | int, ...]


ModelT = TypeVar("ModelT", bound=BaseModel)


@dataclass
class Document:
    path: Path
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def where(self, location: Location) -> str:
        while location and location not in self.lines:
            location = location[:-1]
        return f"{self.path}:{self.lines.get(location, 1)}"

    def validate(self, model: type[ModelT]) -> ModelT:
        try:
            return model.model_validate(self.data)
        except ValidationError as failure:
            problems = [self._explain(error, model) for error in failure.errors()]
            raise BadInput("\n".join(problems)) from None

    def _explain(self, error: ErrorDetails, model: type[BaseModel]) -> str:
        keys = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
        match error["type"]:
            case "extra_forbidden":
                message = f"unknown key '{keys[-1]}'{did_you_mean(keys[-1], _known_keys(model))}"
                keys.pop()
            case "missing":
                message = f"the key '{keys.pop()}' is required"
            case "model_type" | "dict_type":
                message = "expected `key: value` pairs"
            case "list_type" | "tuple_type":
                message = "expected a list, such as [a, b]"
            case "string_type":
                message = "expected text; put quotes around a value that starts with { or ["
            case "value_error":
                message = str(error["ctx"]["error"])
            case _:
                message = f"{error['msg']}, not {error['input']!r}"
        return ": ".join(filter(None, [self.where(error["loc"]), ".".join(keys), message]))


def _known_keys(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    parts = [schema, *schema.get("$defs", {}).values()]
    return {key for part in parts for key in part.get("properties", {})}


def read_document(path: Path) -> Document:
    text = _read_text(path)
    document = Document(path)
    try:
        _Reader(document, text).read()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        has_tab = "\t" in "".join(text.split("\n")[line : line + 1])
        cause = "indent with spaces, not tabs" if has_tab else f"not valid YAML: {error.problem}"
        raise BadInput(f"{path}:{line + 1}: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise BadInput(f"{path}:{line}: remove the control character on this line") from None
    return document


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            raw = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise BadInput(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw[: error.start].count(b"\n") + 1
        raise BadInput(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


class _Reader:
    """Builds plain data from parser events, which lets it stop at the limits."""

    def __init__(self, document: Document, text: str) -> None:
        self.document = document
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        self.events: Iterator[Any] = yaml.parse(text, loader)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = 0

    def read(self) -> None:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                if self.document.data is not None:
                    raise self.refusal(event, "a second YAML document starts here; keep one")
                self.document.data = self.value(next(self.events), ())
        if not self.document.data:
            self.document.data = {}

    def refusal(self, event: Any, cause: str) -> BadInput:
        return BadInput(f"{self.document.path}:{event.start_mark.line + 1}: {cause}")

    def value(self, event: Any, location: Location) -> Any:
        self.document.lines.setdefault(location, event.start_mark.line + 1)
        if len(location) > MAX_DEPTH:
            raise self.refusal(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        before = self.values
        self.values += 1
        result: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refusal(event, f"*{event.anchor} refers to no earlier &{event.anchor}")
            result, size = self.anchors[event.anchor]
            self.values += size
        elif isinstance(event, yaml.SequenceStartEvent):
            items = self.until(yaml.SequenceEndEvent)
            result = [self.value(item, (*location, index)) for index, item in enumerate(items)]
        elif isinstance(event, yaml.MappingStartEvent):
            result = self.mapping(location)
        else:
            result = event.value
        if self.values > MAX_VALUES:
            raise self.refusal(event, f"more than the limit of {MAX_VALUES:,} values")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors[event.anchor] = (result, self.values - before)
        return result

    def mapping(self, location: Location) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        for key in self.until(yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self.refusal(key, "a key must be plain text")
            here = (*location, key.value)
            if key.value in pairs:
                first = self.document.lines[here]
                raise self.refusal(key, f"the key '{key.value}' is already set on line {first}")
            self.document.lines[here] = key.start_mark.line + 1 if key.start_mark else 1
            pairs[key.value] = self.value(next(self.events), here)
        inherited = pairs.pop("<<") if isinstance(pairs.get("<<"), dict) else {}
        return {**inherited, **pairs}

    def until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event
