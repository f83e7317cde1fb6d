"""The Xilinx tools: where they are, and how a job starts them, natively or in an image."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from finn_project.project import Refused

LICENCE_VARIABLES = ("XILINXD_LICENSE_FILE", "LM_LICENSE_FILE")
# What the Xilinx modules set, and FINN reads.
TOOL_FOLDERS = ("XILINX_XRT", "PLATFORM_REPO_PATHS")


def settings_file(tree: str | None, version: str | None) -> Path:
    if not (tree and version):
        raise Refused("set FINN_XILINX_PATH and FINN_XILINX_VERSION, or ask your site to")
    usual = Path(tree, "Vitis", version, "settings64.sh").absolute()
    # From 2025.1 the version comes first.
    for path in (usual, Path(tree, version, "Vitis", "settings64.sh").absolute()):
        if path.is_file():
            return path
    raise Refused(f"{usual} does not exist; check FINN_XILINX_PATH and FINN_XILINX_VERSION")


def with_settings(settings: Path, command: Sequence[str]) -> list[str]:
    # The vendor's script must not see our arguments as its own.
    script = 'settings=$1; shift; command=("$@"); set --; . "$settings" && exec "${command[@]}"'
    return ["bash", "-c", script, "bash", str(settings), *command]


def in_image(
    image: str, command: Sequence[str], variables: Mapping[str, str], folders: Iterable[str]
) -> list[str]:
    """The image supplies the operating system. FINN and the tools are mounted from outside."""
    runtime = shutil.which("apptainer") or shutil.which("singularity")
    if not runtime:
        raise Refused("apptainer is not on PATH in the job; add its module to FINN_BUILD_MODULES")
    passed = {
        name: os.environ[name]
        for name in (*LICENCE_VARIABLES, *TOOL_FOLDERS)
        if os.environ.get(name)
    }
    # A licence is a list of files, folders and port@host servers.
    paths = [path for value in passed.values() for path in value.split(":") if os.path.isabs(path)]
    # This Python's standard library is a set of links into a shared interpreter.
    interpreter = Path(os.__file__).resolve().parents[2]
    linked = (
        Path(os.readlink(os.__file__)).parents[2] if os.path.islink(os.__file__) else sys.prefix
    )
    paths += [*folders, sys.prefix, sys.base_prefix, str(interpreter), str(linked)]
    mounts = [_mount(path) for path in dict.fromkeys(paths) if os.path.exists(path)]
    # Through env, because the runtime would expand $ and backticks in variables that it sets.
    assignments = [f"{name}={value}" for name, value in {**passed, **variables}.items()]
    return [
        runtime,
        "exec",
        "--cleanenv",
        "--no-eval",
        *mounts,
        image,
        "env",
        *assignments,
        *command,
    ]


def _mount(path: str) -> str:
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(["type=bind", f"src={path}", f"dst={path}"])
    return f"--mount={row.getvalue()}"


def reset_cards() -> None:
    """A card that another design has left half-configured makes the driver fail."""
    if not shutil.which("xbutil"):
        raise Refused("xbutil is not on PATH in the job; add XRT's module to FINN_DRIVER_MODULES")
    listing = subprocess.run(["xbutil", "examine"], stdout=subprocess.PIPE, text=True).stdout
    cards = re.findall(r"\[([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d)\]", listing)
    if not cards:
        raise Refused(f"`xbutil examine` finds no card on this node:\n{listing}")
    for card in dict.fromkeys(cards):
        if subprocess.run(["xbutil", "reset", "-d", card, "--force"]).returncode:
            raise Refused(f"the card {card} could not be reset")
