"""Which restricted modules this administrator cannot use, and the secrets kept for the rest."""

import json
import os
from pathlib import Path

from stackyard.base.disk import is_closed
from stackyard.model.manifest import Manifest
from stackyard.model.module import Check, Module
from stackyard.model.names import with_everything_loaded_by
from stackyard.model.permissions import group_id
from stackyard.root import store

EXPECTED = "expected.json"


def is_member(group: str) -> bool:
    return not os.geteuid() or group_id(group) in (os.getegid(), *os.getgroups())


def is_out_of_reach(module: Module) -> bool:
    """Tell whether a module's licence keeps this user out of its files."""
    return bool(module.group) and any(map(is_closed, (module.prefix, *module.closed_folders)))


def restricted_behind(name: str, manifest: Manifest) -> list[Module]:
    """The restricted modules that loading a name may bring in, its own builds included."""
    names = manifest.names
    loaded = with_everything_loaded_by([name], names.loads)
    return [build for each in sorted(loaded) for build in names.builds[each] if build.group]


def whole_checks(module: Module) -> tuple[Check, ...]:
    """A module's checks, with the expected text that the manifest leaves out."""
    if not (module.withheld_checks and store.is_complete(Path(module.withheld_checks))):
        return module.checks
    expected = json.loads(Path(module.withheld_checks, EXPECTED).read_bytes())
    pairs = zip(module.checks, expected, strict=True)
    return tuple(check.model_copy(update={"expect": tuple(text)}) for check, text in pairs)
