"""TensorFlow itself: installing, importing, disk and threads."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import (
    ENVIRONMENT,
    STACKYARD,
    Command,
    Row,
    at_most,
    faster,
    in_turns,
    remove,
    require,
    shell_after,
)

import sites
from stackyard.base.paths import SITES
from stackyard.config.collection import Collection
from stackyard.locked.download import download_lock
from stackyard.model.spec import Spec
from stackyard.root.layout import Root

CURRENT = Collection().select(Spec.parse("tensorflow~cuda"))
PRODUCTS = """import tensorflow as tf
a = tf.random.normal((1500, 1500))
for _ in range(60):
    tf.matmul(a, a).numpy()
"""


def _by_hand(prefix: Path) -> Command:
    """The same Python and the same wheels, all from disk, and then the same check."""
    assert CURRENT.interpreter
    micromamba, python = require("micromamba"), f"python={CURRENT.interpreter.line.version}"
    create = f"{micromamba} create -qy -p {prefix} -c conda-forge {python} pip"
    if not prefix.exists():
        Command(["sh", "-c", create]).run()
    wheels = " ".join(map(str, download_lock(CURRENT.lock).values()))
    script = f"{create} --offline && {prefix}/bin/pip install -q --no-index {wheels}"
    script += f" && {prefix}/bin/python {CURRENT.folder}/share/example.py"
    return Command(["sh", "-c", script], reset=partial(remove, prefix))


def first_install(work: Path) -> Iterator[Row]:
    root = sites.default_root(work)
    ours = Command(
        [*STACKYARD, "deploy", "--no-spack", "--root", root], reset=partial(remove, root)
    )
    costs = in_turns(ours, _by_hand(work / "by-hand"), runs=1, count_calls=False)
    row = faster("Nothing to a working TensorFlow", costs[0], "micromamba, then pip", costs[1], 2)
    row.result += f"; {costs[1].wall / costs[0].wall:.1f} by the clock"
    yield row


def importing(work: Path) -> Iterator[Row]:
    root, plain = sites.default_root(work), work / "by-hand"
    if not list(plain.glob("lib/*/site-packages/tensorflow")):
        _by_hand(plain).run()
    shell = shell_after(f". {root}/init.sh; module load apps/tensorflow", work)
    read_only = [
        "unshare",
        "-rm",
        "sh",
        "-ec",
        f'mount --bind -o ro {work} {work}; exec "$@"',
        "sh",
    ]
    ours, theirs = (
        Command([*read_only, python, "-c", "import tensorflow"], shell)
        for python in ("python", plain / "bin/python")
    )
    costs = in_turns(ours, theirs, runs=9)
    peer = "pip's install, with bytecode"
    yield at_most("`import tensorflow` without write access", costs[0], peer, costs[1], 1.05)


def _megabytes(*folders: Path, options: str = "") -> int:
    listing = subprocess.check_output(["du", f"-smc{options}", *folders], text=True)
    return int(listing.splitlines()[-1].split()[0])


def csf_root(work: Path) -> tuple[Root, list[str]]:
    older = [
        b for b in Collection().builds_of("tensorflow") if b.line.version != CURRENT.line.version
    ]
    labels = [b.label for b in older if b.line.flavour == "cpu" and not b.line.supplied]
    names = [f"apps/gcc/tensorflow/{label}" for label in labels]
    sites.deploy(SITES / "csf.yaml", work / "csf", "--no-spack", "--only", *names).run()
    return Root(work / "csf"), names


def disk(work: Path) -> Iterator[Row]:
    """A separate environment has the same files, and an interpreter of its own."""
    root, names = csf_root(work)
    modules = root.require_live().modules
    pairs = [(Path(modules[n].prefix), Path(modules[modules[n].loads[0]].prefix)) for n in names]
    separate = sum(_megabytes(*pair, options="l") for pair in pairs)
    ours = _megabytes(*{folder for pair in pairs for folder in pair})
    verdict = "met" if ours <= 0.6 * separate else "**missed**"
    work_done, peer = "Disk for the eight CSF CPU builds", "eight separate environments"
    yield Row(
        work_done, f"{ours} MB", peer, f"{separate} MB", f"{ours / separate:.0%}", f"60%: {verdict}"
    )


def start_up(work: Path) -> Iterator[Row]:
    """Only our .pth file runs. The wheels' own, such as protobuf's, are in any install."""
    root, names = csf_root(work)
    modules, pairs = root.require_live().modules, []
    for module in map(modules.__getitem__, names):
        job = ENVIRONMENT | module.environment.variables | {"NSLOTS": "4"}
        (hook,) = Path(module.prefix).glob("lib/*/site-packages/00-stackyard.pth")
        start = f"import site, sys; sys.path.append({str(hook.parent)!r})\n"
        python = [f"{module.prefix}/bin/python", "-S", "-c"]
        commands = (Command([*python, start + rest], job) for rest in (hook.read_text(), ""))
        pairs.append(in_turns(*commands, runs=20, count_calls=False))
    ours, bare = max(pairs, key=lambda pair: pair[0].cpu - pair[1].cpu)
    added = (ours.cpu - bare.cpu) * 1000
    verdict = "met" if added < 20 else "**missed**"
    work_done = "Start of Python, in the worst of those builds"
    yield Row(
        work_done,
        ours,
        "the same without our hook",
        bare,
        f"{added:.0f} ms more",
        f"20 ms: {verdict}",
    )


def two_jobs(work: Path) -> Iterator[Row]:
    shell = shell_after(f". {sites.default_root(work)}/init.sh; module load apps/tensorflow", work)
    (work / "products.py").write_text(PRODUCTS)
    both = ["bash", "-c", f"python {work}/products.py & python {work}/products.py && wait $!"]
    costs = in_turns(
        Command(both, shell | {"NSLOTS": "1"}), Command(both, shell), runs=3, count_calls=False
    )
    ours, theirs = (f"{cost}, {cost.wall:.1f} s by the clock" for cost in costs)
    cores = len(os.sched_getaffinity(0))
    result = f"{costs[0].wall / costs[1].wall:.2f} times by the clock, on {cores} cores"
    yield Row(
        "Two one-core TensorFlow jobs at once",
        ours,
        "the same without our thread defaults",
        theirs,
        result,
    )
