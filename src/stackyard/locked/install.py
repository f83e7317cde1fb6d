"""Installs one locked build into a prefix."""

import json
from collections.abc import Iterable
from pathlib import Path

from stackyard import progress, store
from stackyard.application import Build
from stackyard.locked.conda import ENVIRONMENT, install_conda
from stackyard.locked.download import download_lock
from stackyard.locked.lockfile import Lock
from stackyard.locked.python_home import PythonHome, create_home, create_venv, share_pip
from stackyard.locked.wheels import install_wheels
from stackyard.render.launchers import render_bare_guard

# Raise this when the same lock would give different files, so that roots install afresh.
LAYOUT_VERSION = "1"
_HOOK = Path(__file__).with_name("startup_hook.py")


def content_digest(build: Build, supplied_sha256: str = "") -> str:
    added = [part for path, data in _added_files(build).items() for part in (path, data)]
    interpreter = content_digest(build.interpreter) if build.interpreter else ""
    exposed = json.dumps(build.application.expose)
    return store.digest(
        LAYOUT_VERSION, build.lock.digest, interpreter, supplied_sha256, exposed, *added
    )


def _added_files(build: Build) -> dict[str, bytes]:
    """Our own files in the prefix, by relative path."""
    shared = sorted(path for path in build.folder.glob("share/*") if path.is_file())
    files = {f"share/{build.package}/{path.name}": path.read_bytes() for path in shared}
    if not build.line.python:
        return files
    site_packages = PythonHome(Path(), build.line.python).site_packages
    settings = (build.application.imports, build.application.thread_variables)
    hook_line = f"import _stackyard_startup; _stackyard_startup.start(*{settings!r})\n"
    files[f"{site_packages}/_stackyard_startup.py"] = _HOOK.read_bytes()
    files[f"{site_packages}/00-stackyard.pth"] = hook_line.encode()
    if (own := build.folder / "startup.py").is_file():
        files[f"{site_packages}/_stackyard_application.py"] = own.read_bytes()
    for path in sorted(build.folder.glob("python/*/*.py*")):
        if path.suffix != ".pyc":
            files[f"{site_packages}/{path.relative_to(build.folder / 'python')}"] = (
                path.read_bytes()
            )
    for name, module in build.application.commands.items():
        files[f"bin/{name}"] = f'#!/bin/sh\nexec "${{0%/*}}/python" -P -m {module} "$@"\n'.encode()
    if build.lock.conda:
        # Last on the path, so that the wheels win.
        conda = f"../../../{ENVIRONMENT}/{site_packages}\n"
        files[f"{site_packages}/zz-conda.pth"] = conda.encode()
    files["libexec/guard.sh"] = render_bare_guard(str(build.spec), build.needs).encode()
    return files


def install_build(
    build: Build, prefix: Path, interpreter: Path | None, supplied: Iterable[Path] = ()
) -> None:
    """`prefix` exists and is empty. `interpreter` is the prefix of the build's interpreter."""
    with progress.step(f"Installing {build.spec}"):
        home: PythonHome | None
        if interpreter and not (interpreter / ENVIRONMENT).is_dir():
            home = create_venv(prefix, PythonHome(interpreter, build.line.python))
            install_wheels(download_lock(build.lock).values(), home, home)
        elif interpreter:
            home = install_python_packages(build.lock, prefix, interpreter, supplied)
        else:
            install_conda(build.lock, prefix, build.application.expose)
            has_python = any(item.name == "python" for item in build.lock.conda)
            home = PythonHome.of_interpreter(prefix) if has_python else None
        for name, data in _added_files(build).items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).write_bytes(data)
            if name.startswith("bin/"):
                (prefix / name).chmod(0o755)
        if home:
            home.compile_bytecode(home.site_packages if interpreter else home.standard_library)
        if interpreter and home and build.lock.conda:
            home.compile_bytecode(PythonHome.of_interpreter(prefix).site_packages)


def install_python_packages(
    lock: Lock, prefix: Path, interpreter: Path, supplied: Iterable[Path] = ()
) -> PythonHome:
    files = [*download_lock(Lock(wheels=lock.wheels)).values(), *supplied]
    if lock.conda:
        install_conda(Lock(conda=lock.conda), prefix, {})
    base = PythonHome.of_interpreter(interpreter)
    home = create_home(prefix, base)
    install_wheels(files, home, base)
    share_pip(home, base)
    return home


def store_prefix(build: Build, folder: Path, supplied_sha256: str = "") -> Path:
    return folder / f"{build.package}-{build.label}-{content_digest(build, supplied_sha256)}"


def ensure_installed(
    build: Build, folder: Path, supplied: Path | None = None, supplied_sha256: str = ""
) -> Path:
    """Install the build and its interpreter in a store folder, unless they are there."""
    interpreter = ensure_installed(build.interpreter, folder) if build.interpreter else None
    prefix = store_prefix(build, folder, supplied_sha256)
    if not store.is_complete(prefix):
        with store.filling(prefix):
            install_build(build, prefix, interpreter, [supplied] if supplied else [])
    return prefix
