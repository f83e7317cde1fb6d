"""Writes a job with the site's `stackyard jobscript`, and submits it."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from finn_project.project import Refused


def submit(script: Path, modules: str, options: Sequence[str], command: Sequence[str]) -> None:
    """`modules` is the variable that lists the Xilinx modules to load."""
    loaded = os.environ.get("LOADEDMODULES", "").split(":")
    ours = [name for name in loaded if "finn" in name.split("/")[:-1]]
    if not (ours and shutil.which("stackyard")):
        raise Refused("jobs need the finn module loaded, at a site that has a scheduler")
    loads = [f"--load={name}" for name in os.environ.get(modules, "").split()]
    # The job keeps this PATH. A driver's venv, activated again, would hide FINN's own Python.
    request = [ours[-1], *loads, *options, "--venv="]
    # The copy in the project is for the user to read, or to change and submit by hand.
    script.write_bytes(_jobscript([*request, "--", *command], script.parent))
    number = _jobscript([*request, "--submit", "--", *command], script.parent)
    print("Submitted job", number.decode().strip())


def _jobscript(arguments: Sequence[str], folder: Path) -> bytes:
    done = subprocess.run(["stackyard", "jobscript", *arguments], capture_output=True, cwd=folder)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().removeprefix("stackyard: ")
        hint = "\nIf the scheduler wants a project, give --account." if done.returncode == 1 else ""
        raise Refused(reason + hint)
    return done.stdout
