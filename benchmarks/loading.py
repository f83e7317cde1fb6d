"""What users pay: Lmod's time for a load and for avail."""

from collections.abc import Iterator
from pathlib import Path

from measure import Command, Row, faster, in_turns, multiple, shell_after, write_site

import sites


def lmod(shell: dict[str, str], *arguments: str) -> Command:
    return Command([shell["LMOD_CMD"], "bash", *arguments], shell)


def load_tensorflow(work: Path) -> Iterator[Row]:
    (work / "empty/empty").mkdir(parents=True, exist_ok=True)
    (work / "empty/empty/1.lua").touch()
    shell = shell_after(f". {sites.default_root(work)}/init.sh; module use -a {work}/empty", work)
    ours, empty = in_turns(
        lmod(shell, "load", "apps/tensorflow"), lmod(shell, "load", "empty"), runs=60
    )
    yield multiple("`module load apps/tensorflow`, guards on", ours, "an empty modulefile", empty)


def load_spack_package(work: Path) -> Iterator[Row]:
    installs, root = sites.SpackInstalls(work), work / "spack-one"
    installs.deploy("one", root).run()
    if not (installs.folder / "lmod").exists():
        installs.refresh.run()
    (core,) = installs.folder.glob("lmod/*/Core")
    ours = shell_after(f". {root}/init.sh", work)
    theirs = shell_after(f". {ours['MODULESHOME']}/init/bash; module use {core}", work)
    costs = in_turns(
        lmod(ours, "load", "spack/py-tensorflow"), lmod(theirs, "load", "py-tensorflow"), runs=15
    )
    yield faster("Load of `py-tensorflow` from Spack", costs[0], "Spack's own module", costs[1])


def large_tree(work: Path) -> Iterator[Row]:
    site = write_site(work / "10000.yaml", sites.prefix_entries(work, 10_000))
    sites.deploy(site, root := work / "10000", "--no-checks").run()
    ours = shell_after(f". {root}/init.sh", work)
    plain = {
        name: text for name, text in ours.items() if name not in ("LMOD_RC", "LMOD_CACHED_LOADS")
    }
    # Otherwise Lmod leaves a cache in the home folder, which goes stale with the next deploy.
    plain["LMOD_SHORT_TIME"] = "86400"
    for title, arguments in [("Load", ["load", "apps/tool1000"]), ("`avail`", ["avail"])]:
        costs = in_turns(lmod(ours, *arguments), lmod(plain, *arguments), runs=5)
        peer = "the same without our cache and settings"
        yield faster(f"{title} among 10,000 modules", costs[0], peer, costs[1])
