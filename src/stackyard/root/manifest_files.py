"""Stores a manifest as two files, so that the first release can still read every generation.

That release's `tools/stackyard` stays loaded in people's jobs, and takes an unknown key for damage.
So manifest.json has only the keys that it knows, and all later keys go into a file beside it.
"""

import json
from pathlib import Path
from typing import Any

from stackyard.model.manifest import Manifest
from stackyard.root.records import Damaged, parse_record, read_record

MANIFEST = "manifest.json"
ADDITIONS = "manifest-additions.json"


def _keys(plain: str, **nested: Any) -> dict[str, Any]:
    return dict.fromkeys(plain.split(), True) | nested


def _each(keys: dict[str, Any]) -> dict[str, Any]:
    return {"__all__": keys}


# The first release's keys, by today's field names, as pydantic's `include` takes them. Never add.
_ENVIRONMENT = _keys("variables prepend append private")
_NEEDS = _keys(
    "cpu glibc", gpu=_keys("cuda arch newer"), card=_keys("kind device models otherwise")
)
_NODE_TYPE = _keys(
    "cpu cores memory count glibc request",
    gpu=_keys("arch count model driver"),
    card=_keys("kind model count request"),
)
_CLUSTER = _keys(
    "name scheduler login_nodes on_login_node usage_log cached_loads",
    nodes=_each(_NODE_TYPE),
    jobs=_keys(
        "parallel_environment multi_node_environment memory_resource gpu_request account time "
        "max_time options interactive check_on_cluster check_time build_node_type build_time "
        "queue_limit on_queue_limit"
    ),
    permissions=_keys("owner group group_writable world_readable"),
    keep=_keys("generations grace"),
)
_MODULE = _keys(
    "name version owner prefix summary help homepage overview restrictions components deprecated "
    "retires group fingerprint external optional_libraries default short_name loads loads_existing "
    "slots python compute",
    example=_keys("command source"),
    environment=_ENVIRONMENT,
    needs=_NEEDS,
    launchers=_keys("folder wrapped guard_on_import"),
    checks=_each(_keys("name run expect needs_gpu when")),
)
_INSTALL = _keys(
    "owner package version prefix complete variants compiler hash external components summary "
    "homepage dependency_prefixes python",
    environment=_ENVIRONMENT,
    needs=_NEEDS,
)
_FIRST_RELEASE = _keys(
    "format unavailable waiting module_tool existing_trees writer",
    cluster=_CLUSTER,
    modules=_each(_MODULE),
    results=_each(_each(_keys("name outcome output node_type"))),
    solved=_each(_INSTALL | {"interpreter": _INSTALL}),
)


def manifest_files(manifest: Manifest) -> dict[str, str]:
    """The text of both files, by name."""
    later = manifest.model_dump(mode="json", exclude=_FIRST_RELEASE, exclude_defaults=True)
    return {
        MANIFEST: manifest.model_dump_json(include=_FIRST_RELEASE),
        ADDITIONS: json.dumps(_without_blanks(later, _FIRST_RELEASE)),
    }


def read_manifest(generation: Path) -> Manifest:
    path = generation / MANIFEST
    try:
        later = json.loads((generation / ADDITIONS).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        later = None
    except ValueError:
        raise Damaged(f"{generation / ADDITIONS} is damaged") from None
    if not later:
        return read_record(Manifest, path)
    try:
        whole = json.dumps(_merged(json.loads(path.read_bytes()), later))
    except (FileNotFoundError, ValueError):
        raise Damaged(f"{path} is damaged") from None
    return parse_record(Manifest, whole, path)


def _without_blanks(later: Any, known: dict[str, Any]) -> Any:
    """Drop the empty shells that are left of records which have no later key."""
    if isinstance(later, list):
        items = [_without_blanks(item, known["__all__"]) for item in later]
        return items if any(items) else []
    kept = {}
    for key, value in (later or {}).items():
        inner = known.get(key) or known.get("__all__")
        if inner is None:
            kept[key] = value
        elif rest := _without_blanks(value, inner):
            kept[key] = rest
    return kept


def _merged(first: Any, later: Any) -> Any:
    if isinstance(first, dict) and isinstance(later, dict):
        return first | {key: _merged(first.get(key), value) for key, value in later.items()}
    if isinstance(first, list) and isinstance(later, list):
        return list(map(_merged, first, later))
    return later
