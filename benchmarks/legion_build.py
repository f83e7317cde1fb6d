"""CPU time of Legion's C++ sources by kind of file, with compile-faster.patch and as shipped.

    spack install --keep-stage flexflow+nccl
    spack build-env legion -- python3 benchmarks/legion_build.py STAGE EVERY

Each EVERY-th file of a kind is compiled, and at least the middle one; the time is scaled up.
The files that the patch leaves alone are compiled once, and count for both sides.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from flexflow_build import cpu_minutes

PATCH = Path(__file__).resolve().parents[1] / "packages/legion/compile-faster.patch"
UNTOUCHED = "untouched"


def commands_by_kind(source: Path, options: list[str]) -> dict[str, list[dict[str, str]]]:
    """Configure the source, and group its files by their names without the dimensions."""
    build = source.with_name(f"{source.name}-build")
    configure = ["cmake", "-S", source, "-B", build, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    subprocess.run([*configure, *options], check=True, capture_output=True)
    kinds = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        if "Runtime.dir" in entry["command"] and file.suffix == ".cc" and file.exists():
            kind, dimensions = re.subn(r"_\d", "_N", file.stem)
            kinds[kind if dimensions else UNTOUCHED].append(entry)
    return kinds


def estimate(kind: str, entries: list[dict[str, str]], every: int) -> float:
    sample = entries[min(every, len(entries)) // 2 :: every]
    spent = sum(cpu_minutes(shlex.split(e["command"]), Path(e["directory"])) for e in sample)
    minutes = spent * len(entries) / len(sample)
    print(f"  {kind}: {minutes:.1f} CPU min ({len(sample)} of {len(entries)})", flush=True)
    return minutes


def main(stage: Path, every: int) -> None:
    # Spack does not quote the values, and one of them has a space.
    arguments = re.split(r" (?=-D)", (stage / "spack-configure-args.txt").read_text().strip())
    options = ["-DCMAKE_BUILD_TYPE=Release", *arguments]
    totals = {}
    with tempfile.TemporaryDirectory() as scratch:
        for side in ("ours", "shipped"):
            print(side, flush=True)
            source = Path(scratch, side)
            shutil.copytree(stage / "spack-src", source, ignore=shutil.ignore_patterns(".flexflow"))
            if side == "shipped":
                subprocess.run(["patch", "-sR", "-p3", "-i", PATCH], cwd=source, check=True)
            kinds = commands_by_kind(source, options)
            untouched = kinds.pop(UNTOUCHED)
            totals[side] = sum(estimate(kind, entries, every) for kind, entries in kinds.items())
        print("both", flush=True)
        common = estimate(UNTOUCHED, untouched, every)
    ours, shipped = totals["ours"] + common, totals["shipped"] + common
    print(f"ours {ours:.1f}, shipped {shipped:.1f} CPU min: ratio {ours / shipped:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
