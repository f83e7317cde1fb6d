"""The files that a user sources to get `module` and this site."""

from pathlib import Path

from stackyard.render import render
from stackyard.root import LUA_TREE, TCL_TREE


def render_init(trees: Path, tool_init: Path) -> dict[str, str]:
    values = {"lua_tree": trees / LUA_TREE, "tcl_tree": trees / TCL_TREE, "tool_init": tool_init}
    return {name: render(name, **values) for name in ("init.sh", "init.csh")}
