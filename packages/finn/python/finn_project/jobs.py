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
    request = ["stackyard", "jobscript", ours[-1], *loads, *options, "--", *command]
    written = subprocess.run(request, capture_output=True)
    if written.returncode:
        raise Refused(written.stderr.decode(errors="replace").strip().removeprefix("stackyard: "))
    script.write_bytes(written.stdout)
    program = "sbatch" if b"\n#SBATCH " in written.stdout else "qsub"
    if not shutil.which(program):
        raise Refused(f"{program} is not on PATH; submit {script} from a login node")
    if subprocess.run([program, script.name], cwd=script.parent).returncode:
        raise Refused(f"{program} refused {script}; if it wants a project, give --account")
