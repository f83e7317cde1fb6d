"""Checks modules as a user meets them: clean shell, load, the application's checks, unload."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stackyard.base import progress
from stackyard.base.errors import last_lines
from stackyard.base.parallel import run_all, usable_cores
from stackyard.base.templates import render
from stackyard.model.manifest import CheckResult, Manifest
from stackyard.model.module import Check, Module
from stackyard.render.init import render_init
from stackyard.render.modulefiles import files_to_load
from stackyard.root.layout import write_files

TIME_LIMIT_SECONDS = 15 * 60
KEPT_OUTPUT_CHARACTERS = 4000
LOAD_CHECK = "load and unload"
_BOOKKEEPING = re.compile(r"_$|_ModuleTable|_LMFILES_|_*LMOD_|_*MODULES_|LOADEDMODULES$")

Results = dict[str, tuple[CheckResult, ...]]


@dataclass(frozen=True)
class Subject:
    """The modules to check, and the folder that holds their trees."""

    trees: Path
    manifest: Manifest


def run_checks(names: Iterable[str], subject: Subject, logs: Path) -> Results:
    """Check each name on this machine. A short name is only loaded and unloaded."""
    names = sorted(names)
    running: set[int] = set()
    results: Results = {}

    def check(name: str) -> None:
        _run_script(prepare(name, subject, logs), running)
        advance(1)
        results[name] = read_results(name, subject.manifest.modules.get(name), logs)

    if not names:
        return {}
    with progress.step(f"Checking {len(names)} module names", len(names)) as advance:
        try:
            run_all([partial(check, name) for name in names], usable_cores())
        finally:
            for group in list(running):
                _kill(group)
    return dict(sorted(results.items()))


def _folder(name: str, logs: Path) -> Path:
    return logs / f"{name}.check"


def prepare(name: str, subject: Subject, logs: Path) -> Path:
    """Make a folder with a check.sh for this name, which can run on any node."""
    folder, manifest = _folder(name, logs), subject.manifest
    shutil.rmtree(folder, ignore_errors=True)
    trees = _excerpt(name, subject, folder) if manifest.is_large else subject.trees
    script = render("checks/check.sh", name=name, module=manifest.modules.get(name))
    write_files(folder, {"init.sh": render_init(trees, manifest)["init.sh"], "check.sh": script})
    (folder / "home").mkdir(exist_ok=True)
    return folder


def _excerpt(name: str, subject: Subject, folder: Path) -> Path:
    """Just the files that this load reads. Lmod would walk the whole tree for each check."""
    paths = files_to_load(name, subject.manifest, subject.trees)
    write_files(folder, {path: (subject.trees / path).read_text() for path in paths})
    return folder


def _kill(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _run_script(folder: Path, running: set[int]) -> None:
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder / "home"), "LANG": "C.UTF-8"}
    # A deploy inside a job must keep to the job's GPUs.
    environment |= {k: v for k, v in os.environ.items() if k in ("USER", "CUDA_VISIBLE_DEVICES")}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            ["bash", "--noprofile", "--norc", "check.sh"],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        running.add(process.pid)
        try:
            process.wait(TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            _kill(process.pid)
            process.wait()
            log.write(f"stopped at the time limit of {TIME_LIMIT_SECONDS} s\n")
        running.discard(process.pid)
    shutil.rmtree(folder / "home", ignore_errors=True)


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def _environment(path: Path) -> dict[str, str]:
    return dict(row.partition("=")[::2] for row in _text(path).split("\0") if row)


def read_results(name: str, module: Module | None, logs: Path) -> tuple[CheckResult, ...]:
    folder = _folder(name, logs)
    if problem := _load_problem(name, module, folder):
        output = f"{problem}\n{_text(folder / 'log')}"[:KEPT_OUTPUT_CHARACTERS]
        return (CheckResult(name=LOAD_CHECK, outcome="failed", output=output.strip()),)
    checks = enumerate(module.checks if module else ())
    results = (_check_result(check, folder / str(index)) for index, check in checks)
    return (CheckResult(name=LOAD_CHECK, outcome="passed"), *results)


def _load_problem(name: str, module: Module | None, folder: Path) -> str:
    before, loaded, after = (
        _environment(folder / f"{n}.env") for n in ("before", "loaded", "after")
    )
    if name not in loaded.get("LOADEDMODULES", "").split(":"):
        return "the module did not load"
    for variable, value in module.environment.variables.items() if module else ():
        if loaded.get(variable, "") != value:
            return f"{variable} arrived as {loaded.get(variable)!r}, not {value!r}"
    if not after:
        return "the checks or the unload did not finish"
    left = [
        v for v in before | after if before.get(v) != after.get(v) and not _BOOKKEEPING.match(v)
    ]
    left += after.get("LOADEDMODULES", "").split()
    return f"unloading did not restore {', '.join(left)}" if left else ""


def _check_result(check: Check, stem: Path) -> CheckResult:
    output, status = _text(stem.with_suffix(".out")), _text(stem.with_suffix(".status")).strip()
    if not status:
        reasons = "; ".join(line.partition(": ")[2] for line in output.splitlines())
        return CheckResult(name=check.name, outcome="not checked here", output=reasons)
    packed = "".join(output.split())
    absent = [text for text in check.expect if "".join(text.split()) not in packed]
    output = output.rstrip()[-KEPT_OUTPUT_CHARACTERS:]
    if status != "0":
        output += f"\n`{check.run.strip()}` ended with status {status}"
    elif absent:
        output += f"\nexpected to see: {absent[0]}"
    passed = status == "0" and not absent
    return CheckResult(
        name=check.name, outcome="passed" if passed else "failed", output=output.strip()
    )


def failures(results: Results, logs: Path) -> str:
    return "\n".join(
        f"  {name}: {result.title} failed (all its files are under {logs})\n"
        + last_lines(result.output)
        for name, outcomes in results.items()
        for result in outcomes
        if result.outcome == "failed"
    )
