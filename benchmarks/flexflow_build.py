"""CPU time of FlexFlow's own sources, with compile-faster.patch and as shipped.

    spack install --keep-stage flexflow+nccl
    spack build-env flexflow+nccl -- python3 benchmarks/flexflow_build.py STAGE [EVERY]

Both sides are configured with the options that Spack used. With EVERY, only each EVERY-th file is
compiled, and its time is scaled up. Our header and kernel batches are always done whole.
"""

import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PATCH = Path(__file__).resolve().parents[1] / "packages/flexflow/compile-faster.patch"
RULES = "CMakeFiles/flexflow.dir/build.make"


def cpu_minutes(command: list[str], folder: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / 60


def measure(source: Path, options: list[str], every: int) -> dict[str, float]:
    build = source.with_name("build")
    subprocess.run(["cmake", "-S", source, "-B", build, *options], check=True, capture_output=True)
    rules = (build / RULES).read_text()
    for name in re.findall(r"^include (\S+)", rules, re.M):
        (build / name).touch()
    minutes = {}
    for kind in ("cu", "gch", "cc"):
        pattern = rf"^(CMakeFiles/flexflow\.dir/\S+\.{kind}(?:\.o)?):"
        objects = sorted(set(re.findall(pattern, rules, re.M)))
        sample = objects[every // 2 :: every] if len(objects) > 2 * every else objects
        if not sample:
            continue
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        spent = cpu_minutes(["make", jobs, "-f", RULES, *sample], build)
        minutes[kind] = spent * len(objects) / len(sample)
        print(
            f"  .{kind}: {minutes[kind]:.1f} CPU min ({len(sample)} of {len(objects)} compiled)",
            flush=True,
        )
    return minutes


def main(stage: Path, every: int) -> None:
    arguments = (stage / "spack-configure-args.txt").read_text()
    options = ["-DCMAKE_BUILD_TYPE=Release", *shlex.split(arguments)]
    totals = {}
    for side in ("ours", "shipped"):
        print(side, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(
                shutil.copytree(stage / "spack-src", Path(scratch, "source"), symlinks=True)
            )
            if side == "shipped":
                subprocess.run(["patch", "-sR", "-p1", "-i", PATCH], cwd=source, check=True)
            totals[side] = sum(measure(source, options, every).values())
    ratio = totals["ours"] / totals["shipped"]
    print(f"ours {totals['ours']:.1f}, shipped {totals['shipped']:.1f} CPU min: ratio {ratio:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
