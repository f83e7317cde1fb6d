"""Lmod's spider cache. Lmod's own program would run every modulefile, at each deploy."""

from collections.abc import Iterator, Mapping

from stackyard.base.templates import render
from stackyard.model.names import Names
from stackyard.root.layout import LMOD_CACHE, LUA_TREE, File


def render_spider_cache(
    names: Names, unavailable: Mapping[str, str], marked: Mapping[str, str]
) -> Iterator[File]:
    """`marked` has the default of each folder that names one."""

    def row(name: str) -> tuple[str, str, bool, str | None, str]:
        folder, _, version = name.rpartition("/")
        if name in unavailable:
            return folder, version, False, None, ""
        build = names.builds[name][-1]
        return folder, version, marked.get(folder) == name, build.summary, build.help

    rows = map(row, sorted([*names.builds, *unavailable]))
    yield f"{LMOD_CACHE}/lmodrc.lua", render("render/lmodrc.lua")
    yield f"{LMOD_CACHE}/spiderT.lua", render("render/spiderT.lua", tree=LUA_TREE, rows=rows)
