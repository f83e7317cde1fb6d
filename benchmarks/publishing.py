"""What administrators pay: writing modules, and deploying again."""

import itertools
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import (
    ENVIRONMENT,
    Command,
    Row,
    faster,
    in_turns,
    multiple,
    remove,
    shell_after,
    write_site,
)

import sites
from stackyard.base.paths import COLLECTION

RELEASE = "4659bd9"
EASYCONFIG = """easyblock = "Bundle"
name = "tool{number}"
version = "1.0"
homepage = "https://example.invalid"
description = "Tool {number}"
toolchain = SYSTEM
modextravars = {{"TOOL_HOME": "%(installdir)s"}}
moduleclass = "tools"
"""


def spack_specs(work: Path) -> Iterator[Row]:
    installs, root = sites.SpackInstalls(work), work / "spack-all"
    again = installs.deploy("all", root)
    first = Command(again.words, again.env, partial(remove, root))
    ours, unchanged, theirs = in_turns(first, again, installs.refresh, runs=3)
    peer = "`spack module lmod refresh`"
    yield faster("Writing modules for 128 specs, checks off", ours, peer, theirs)
    yield faster("Deploy with nothing changed", unchanged, peer, theirs)


def _with_one_change(work: Path, count: int) -> Command:
    entries, site = sites.prefix_entries(work, count), work / f"{count}.yaml"
    editions = itertools.count()

    def change() -> None:
        entries[0]["summary"] = f"Edition {next(editions)}"
        write_site(site, entries)

    remove(root := work / f"changing-{count}")
    change()
    sites.deploy(site, root).run()
    return Command(sites.deploy(site, root).words, reset=change)


def one_change(work: Path) -> Iterator[Row]:
    large, small = in_turns(_with_one_change(work, 1000), _with_one_change(work, 100), runs=5)
    yield multiple("Deploy with one change among 1,000", large, "the same among 100", small)


def existing_prefixes(work: Path) -> Iterator[Row]:
    site, root = write_site(work / "100.yaml", sites.prefix_entries(work, 100)), work / "100"
    ours = Command(sites.deploy(site, root, "--no-checks").words, reset=partial(remove, root))
    ours.run()
    folder = work / "easybuild"
    if not (folder / "venv/bin/eb").exists():
        Command([sys.executable, "-m", "venv", folder / "venv"]).run()
        Command([folder / "venv/bin/pip", "install", "easybuild==5.4.1"]).run()
    for number in range(100):
        (folder / f"software/tool{number}/1.0/bin").mkdir(parents=True, exist_ok=True)
        (folder / f"software/tool{number}/1.0/bin/tool").touch(0o755)
        (folder / f"tool{number}-1.0.eb").write_text(EASYCONFIG.format(number=number))
    shell = shell_after(f". {root}/init.sh; module unuse {root}/modulefiles", work)
    shell["PATH"] = f"{folder}/venv/bin:{shell['PATH']}"
    options = ["--module-only", "--force", "--skip-sanity-check", f"--prefix={folder}"]
    options.append("--allow-use-as-root-and-accept-consequences")
    words = [folder / "venv/bin/eb", *options, *sorted(folder.glob("*.eb"))]
    (theirs,) = in_turns(Command(words, shell, partial(remove, folder / "modules")), runs=1)
    (cost,) = in_turns(ours, runs=5)
    yield faster(
        "Writing modules for 100 prefixes, checks off", cost, "EasyBuild's `--module-only`", theirs
    )


def growth(work: Path) -> Iterator[Row]:
    def first_deploy(count: int) -> Command:
        site, root = (
            write_site(work / f"{count}.yaml", sites.prefix_entries(work, count)),
            work / str(count),
        )
        return Command(sites.deploy(site, root, "--no-checks").words, reset=partial(remove, root))

    costs = in_turns(*map(first_deploy, (100, 1000, 10_000)), runs=1, count_calls=False)
    (again,) = in_turns(
        sites.deploy(work / "10000.yaml", work / "10000", "--no-checks"), runs=1, count_calls=False
    )
    small, middle, large = (f"{cost}, {cost.megabytes:.0f} MB" for cost in costs)
    ratio = costs[2].cpu / costs[1].cpu
    result = f"{ratio:.1f} times 1,000; a second deploy takes {again}, {again.megabytes:.0f} MB"
    yield Row("Writing 10,000 modules", large, "100; 1,000", f"{small}; {middle}", result)


def checked(work: Path) -> Iterator[Row]:
    site, root = write_site(work / "1000.yaml", sites.prefix_entries(work, 1000)), work / "checked"
    (release := work / "release").mkdir(exist_ok=True)
    unpack = 'git -C "$0" archive "$1" | tar -xC "$2"'
    Command(["sh", "-c", unpack, COLLECTION, RELEASE, release]).run()
    words, reset = sites.deploy(site, root).words, partial(remove, root)
    earlier = Command(words, ENVIRONMENT | {"PYTHONPATH": str(release / "src")}, reset)
    ours, theirs = in_turns(Command(words, reset=reset), earlier, runs=1, count_calls=False)
    yield faster("First deploy of 1,000 prefixes, checks on", ours, f"commit {RELEASE}", theirs)
