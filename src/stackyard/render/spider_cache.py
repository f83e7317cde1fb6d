"""Lmod's spider cache. Lmod's own program would run every modulefile, at each deploy."""

from collections.abc import Container, Iterable, Iterator, Mapping

from stackyard.base.quoting import lua
from stackyard.base.templates import render
from stackyard.render.module_text import ModuleText
from stackyard.root.layout import LMOD_CACHE, LUA_TREE, File


def render_spider_cache(
    texts: Iterable[tuple[str, ModuleText]],
    marked: Mapping[str, str],
    hidden: Container[str],
    unmarked: Iterable[str],
) -> Iterator[File]:
    """`marked` has the default of each folder that names one; `unmarked` is the manifest's."""

    def arguments(name: str, text: ModuleText) -> str:
        folder, _, version = name.rpartition("/")
        flags = (str(flag).lower() for flag in (marked.get(folder) == name, name in hidden))
        words = (lua(word) if word else "nil" for word in (text.help, text.version, text.summary))
        packages = [f"{{{', '.join(map(lua, text.packages))}}}"] if text.packages else []
        return ", ".join([lua(folder), lua(version), *flags, *words, *packages])

    rows = (arguments(name, text) for name, text in texts)
    yield f"{LMOD_CACHE}/lmodrc.lua", render("render/lmodrc.lua")
    yield (
        f"{LMOD_CACHE}/spiderT.lua",
        render("render/spiderT.lua", tree=LUA_TREE, rows=rows, unmarked=[*map(lua, unmarked)]),
    )
