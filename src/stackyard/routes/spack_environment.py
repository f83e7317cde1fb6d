"""Publishes the roots of a Spack environment that the site maintains. It is only ever read."""

import json
from collections.abc import Mapping
from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.config.collection import Collection
from stackyard.config.site import Entry
from stackyard.model.manifest import Install
from stackyard.routes.item import Item
from stackyard.routes.spack import describe_roots


def environment_items(
    folder: Path,
    entry: Entry,
    where: str,
    spack: str | None,
    solved: Mapping[str, Install],
    collection: Collection,
) -> list[Item]:
    try:
        roots = json.loads((folder / "spack.lock").read_bytes())["roots"]
        keys = [f"/{root['hash']}" for root in roots]
    except (OSError, ValueError, KeyError, TypeError):
        raise BadInput(
            f"{folder} has no readable spack.lock; name an environment's folder, and concretize it"
        ) from None
    known = {
        key: solved[key] for key in keys if key in solved and Path(solved[key].prefix).is_dir()
    }
    if missing := [key for key in keys if key not in known]:
        if not spack:
            raise BadInput("`environment` needs Spack; put `spack` on PATH or set SPACK_ROOT")
        known |= {
            f"/{found.hash}": found for found in describe_roots(spack, folder, collection, missing)
        }
    items = [Item.from_spack(entry, where, found, collection, key) for key, found in known.items()]
    for item in items:
        item.waiting_for = "" if item.install.complete else f"`spack -e {folder} install`"
    return items
