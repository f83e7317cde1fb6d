"""The Lua and Tcl trees."""

import calendar
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from stackyard.base.hashing import digest
from stackyard.base.templates import render
from stackyard.model.cluster import Cluster
from stackyard.model.guard import guard_for
from stackyard.model.manifest import Manifest
from stackyard.model.module import Module
from stackyard.model.names import Names, folder_of, parents_of
from stackyard.model.permissions import group_id
from stackyard.render.page_content import page_stem
from stackyard.render.spider_cache import render_spider_cache
from stackyard.root.layout import DOCS, LUA_TREE, TCL_TREE, File, Root
from stackyard.root.usage import MONTH_SECONDS


def modulefile_paths(name: str) -> tuple[str, str]:
    return f"{LUA_TREE}/{name}.lua", f"{TCL_TREE}/{name}"


def undo_variable(name: str) -> str:
    """Holds what a load did. Unloading reads it, because the file may have changed since."""
    return f"__STACKYARD_UNDO_{digest(name)}"


def render_trees(manifest: Manifest, root: Path) -> Iterator[File]:
    for name in manifest.names.builds:
        yield from _modulefiles(name, manifest, root)
    # Lmod ignores a default in the tree's top modulerc, so each folder has its own.
    for folder, default in _marked_defaults(manifest.names).items():
        yield from _modulerc(f"{folder}/", default, hidden=[]).items()
    yield from render_unavailable(manifest, root)


def render_unavailable(manifest: Manifest, root: Path) -> Iterator[File]:
    """The files of the names that cannot be loaded, and every file that lists them."""
    for name in manifest.unavailable:
        yield from _modulefiles(name, manifest, root)
    yield from _modulerc("", None, hidden=sorted(manifest.unavailable)).items()
    marked = _marked_defaults(manifest.names)
    yield from render_spider_cache(manifest.names, manifest.unavailable, marked)


def _marked_defaults(names: Names) -> dict[str, str]:
    """Given a default, Lmod would take all of a category such as apps/ for one application."""
    outer = {parent for name in names.builds for parent in parents_of(folder_of(name))}
    return {f: name for f, name in names.defaults.items() if "/" in f or f not in outer}


def _modulefiles(name: str, manifest: Manifest, root: Path) -> Iterator[File]:
    values = _values(name, manifest.names.builds.get(name, []), manifest.cluster, root)
    values["refusal"] = manifest.unavailable.get(name)
    for language, path in zip(("lua", "tcl"), modulefile_paths(name), strict=True):
        yield path, render(f"render/modulefile.{language}", **values)


def _modulerc(folder: str, default: str | None, hidden: Sequence[str]) -> dict[str, str]:
    values = {"default": default, "hidden": hidden}
    return {
        f"{LUA_TREE}/{folder}.modulerc.lua": render("render/modulerc.lua", **values),
        f"{TCL_TREE}/{folder}.modulerc": render("render/modulerc.tcl", **values),
    }


def _values(name: str, builds: Sequence[Module], cluster: Cluster, root: Path) -> dict[str, object]:
    slots = sorted({slot for build in builds for slot in build.slots})
    slot_variables = [f"__STACKYARD_SLOT_{digest(slot)}" for slot in slots]
    guards = [guard_for(build.needs, cluster) for build in builds]
    choices = [
        {
            "module": build,
            "guard": guard,
            "admission": _admission(build),
            "changes": (changes := _changes(build, name, slot_variables)),
            "record": _lua_record(changes),
        }
        for build, guard in zip(builds, guards, strict=True)
    ]
    help_text = ""
    if builds:
        page = root / DOCS / f"{page_stem(builds[0].application)}.html"
        help_text = render("render/help.txt", name=name, builds=choices, page=page).strip()
    return {
        "name": name,
        "builds": choices,
        "help": help_text,
        "undo_variable": undo_variable(name),
        "slot_variables": slot_variables,
        "troubles_csh": any(
            re.search(r"[!{}[]", value)
            for b in builds
            for value in b.environment.variables.values()
        ),
        "restricted": any(build.retires or build.group for build in builds),
        "usage_log": cluster.usage_log and Root(root).usage_log,
        "month_seconds": MONTH_SECONDS,
        "guarded": any(build.needs for build in builds),
        "needs_glibc": any(guard.glibc_minor for guard in guards),
        "needs_gpu": any(guard.gpu for guard in guards),
        "needs_device": any(guard.device for guard in guards),
        "login_nodes": cluster.login_nodes,
        "login_patterns": list(map(_lua_pattern, cluster.login_nodes)),
    }


def _admission(module: Module) -> dict[str, str | int]:
    """Each sentence follows the name that was loaded."""
    rules: dict[str, str | int] = {}
    if module.retires:
        rules["retires"] = calendar.timegm(module.retires.timetuple())
        rules["retired"] = f" is retired. {module.deprecated}"
    if module.group:
        rules["group"] = group_id(module.group)
        rules["outsider"] = (
            f" is only for members of the group {module.group}. {module.restrictions}"
        )
    return rules


def _changes(module: Module, name: str, slots: Sequence[str]) -> list[tuple[str, str, str]]:
    """One joined change for each variable: Lmod is three times slower folder by folder."""
    environment = module.environment
    return [
        *(("load", other, "") for other in (*module.loads_existing, *module.loads)),
        # Our own variables have no earlier value to keep, and keeping one takes time.
        *(
            ("mark" if variable.startswith("__STACKYARD_") else "set", variable, value)
            for variable, value in environment.variables.items()
        ),
        # Before the prepends, while the lists that Lmod has to parse are still short.
        *(("append", key, ":".join(paths)) for key, paths in environment.append.items()),
        *(("prepend", key, ":".join(paths)) for key, paths in environment.prepend.items()),
        *(("mark", slot, name) for slot in slots),
    ]


def _lua_record(changes: Sequence[tuple[str, str, str]]) -> str:
    """Lmod itself remembers what a `set` replaced."""
    return ",".join(
        f"{action}={subject}=" + ("" if action == "set" else quote(value, "/:").replace("~", "%7e"))
        for action, subject, value in changes
    )


def _lua_pattern(glob: str) -> str:
    escaped = re.sub(r"[.-]", r"%\g<0>", glob)
    return "^" + escaped.replace("?", ".").replace("*", ".*") + "$"
