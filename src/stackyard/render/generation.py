"""The files of a generation that a shell reads: both module trees, and the init files."""

from collections.abc import Iterator
from pathlib import Path

from stackyard.model.manifest import Manifest
from stackyard.render.init import render_init
from stackyard.render.modulefiles import render_trees
from stackyard.root.layout import File


def render_modules(manifest: Manifest, root: Path) -> Iterator[File]:
    yield from render_trees(manifest, root)
    yield from render_init(root, manifest).items()
