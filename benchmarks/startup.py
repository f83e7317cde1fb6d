"""What the start-up hook adds to a Python's start: .venv/bin/python benchmarks/startup.py ROOT

Each application's Python runs `pass` inside a made-up job, in turns with its bare interpreter.
"""

import resource
import statistics
import subprocess
import sys

from stackyard.root import Root

RUNS = 100


def cpu_milliseconds(python: str, environment: dict[str, str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([python, "-c", "pass"], env=environment, check=True)
    return 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def main(root: str) -> None:
    modules = Root.at(root).require_live().modules
    print(f"{'module':40} {'bare':>8} {'ours':>8} {'added':>8} ratio   (median CPU ms of {RUNS})")
    for module in filter(lambda module: module.python, modules.values()):
        environment = {"NSLOTS": "4", **module.environment.variables}
        pythons = [f"{owner.prefix}/bin/python" for owner in (modules[module.loads[0]], module)]
        turns = [[cpu_milliseconds(python, environment) for python in pythons] for _ in range(RUNS)]
        bare, ours = map(statistics.median, zip(*turns, strict=True))
        print(f"{module.name:40} {bare:8.1f} {ours:8.1f} {ours - bare:8.1f} {ours / bare:5.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
