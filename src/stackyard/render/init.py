"""The files that a user sources to get `module` and this site."""

from pathlib import Path

from stackyard.base.templates import render
from stackyard.model.manifest import Manifest
from stackyard.root.layout import LMOD_CACHE, LUA_TREE, TCL_TREE

# Those that read the cache as we write it. Lmod promises nothing about its format.
LMOD_RELEASES = ("8.6.*", "8.7", "8.7.?", "8.7.[12]?")


def render_init(trees: Path, manifest: Manifest) -> dict[str, str]:
    cached_loads = manifest.cluster.cached_loads
    values = {
        "lua_tree": trees / LUA_TREE,
        "tcl_tree": trees / TCL_TREE,
        "lmodrc": trees / LMOD_CACHE / "lmodrc.lua",
        "lmod_releases": LMOD_RELEASES,
        "cached_loads": manifest.is_large if cached_loads is None else cached_loads,
        "existing_trees": manifest.existing_trees,
        "tool_init": Path(manifest.module_tool, "init"),
    }
    return {name: render(f"render/{name}", **values) for name in ("init.sh", "init.csh")}
