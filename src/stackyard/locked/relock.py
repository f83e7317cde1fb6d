"""`stackyard lock`: writes the lock files of an application's builds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from stackyard.base import progress
from stackyard.base.errors import BadInput, did_you_mean
from stackyard.base.paths import cache_folder
from stackyard.config.build import Build
from stackyard.config.collection import Collection
from stackyard.config.lockfile import Lock, lock_path, write_lock
from stackyard.locked import resolve
from stackyard.locked.in_store import ensure_installed
from stackyard.locked.python_home import PythonHome
from stackyard.model.spec import Spec

# CentOS 7's. A build that needs more says so in app.yaml, and its guard then enforces it.
BASELINE_GLIBC = "2.17"


def relock(spec: Spec, refresh: bool, collection: Collection) -> Iterator[Path]:
    """Write an application's missing locks. With a version or `refresh`, rewrite them too."""
    if not collection.builds_of(spec.name):
        known = collection.locked_packages()
        hint = did_you_mean(spec.name, known) or f"; there are {', '.join(known)}"
        raise BadInput(f"'{spec.name}' is not a locked application{hint}")
    for build in collection.matching(spec):
        for machine in build.line.machines:
            path = lock_path(build.folder, build.label, machine)
            if refresh or spec.version or not path.exists():
                with progress.step(f"Locking {build.spec} for {machine}"):
                    write_lock(path, _resolve(build, machine))
                yield path


def _resolve(build: Build, machine: str) -> Lock:
    glibc = build.needs.glibc or BASELINE_GLIBC
    wanted = build.conda_requirements
    if not build.interpreter:
        return resolve.resolve_conda([*wanted, *build.line.requires], machine, glibc)
    lock = resolve_wheels(build.requirements, build.interpreter, machine, glibc, build.excludes)
    if not wanted:
        return lock
    python = f"python=={build.interpreter.line.version}"
    # As a constraint, so that programs and C libraries bring no second interpreter.
    conda = resolve.resolve_conda(wanted, machine, glibc, constraints=[python]).conda
    return Lock(conda=conda, wheels=lock.wheels)


def resolve_wheels(
    requirements: Sequence[str],
    interpreter: Build,
    machine: str,
    glibc: str,
    excludes: Sequence[str] = (),
) -> Lock:
    python = interpreter.line.version
    if Version(python) >= resolve.OLDEST_PYTHON_FOR_UV:
        pins = resolve.pins_by_uv(requirements, excludes, python, machine, glibc)
    else:
        prefix = ensure_installed(interpreter, cache_folder() / "interpreters")
        pins = resolve.pins_by_pip(requirements, PythonHome.of_interpreter(prefix))
    return resolve.lock_wheels(pins, python, machine, glibc)
