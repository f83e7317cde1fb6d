"""The site file's JSON Schema, for editors."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

from pydantic import create_model

from stackyard.config.entry import Entry
from stackyard.config.site import Site

# Ours are read as text, and an editor's YAML reads 1.10 and no as other types.
_SCALAR = ["string", "number", "boolean"]


def site_schema(kinds: Sequence[type[Entry]]) -> dict[str, Any]:
    entry: Any = reduce(operator.or_, kinds)
    whole = create_model("Site", __base__=Site, modules=(tuple[entry, ...], ()))
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {**dialect, **_as_people_write_it(whole.model_json_schema())}


def _as_people_write_it(node: Any) -> Any:
    if isinstance(node, list):
        return [_as_people_write_it(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_people_write_it(value) for key, value in node.items()}
    node.pop("title", None)
    if node.get("type") == "string" and "enum" not in node:
        return node | {"type": _SCALAR}
    if node.get("type") == "array" and not {"$ref", "anyOf"} & node["items"].keys():
        return {"anyOf": [node, node["items"]]}
    return node
