"""What a locked build's prefix holds, and so what it is called. This loads no installer library."""

import json
from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.base.hashing import digest
from stackyard.config.application import Build
from stackyard.locked.python_home import ENVIRONMENT, PythonHome
from stackyard.render.launchers import render_bare_guard

# Raise this when the same lock would give different files, so that roots install afresh.
LAYOUT_VERSION = "1"
_HOOK = Path(__file__).with_name("startup_hook.py")
# A process has one C++ runtime. A wheel would load the system's, too old for conda's packages.
_LOAD_CXX_RUNTIME = (
    b"import ctypes, _stackyard_startup as hook; ctypes.CDLL(hook.PREFIX + '/lib/libstdc++.so.6')\n"
)


def content_digest(build: Build, supplied_sha256: str = "") -> str:
    added = [part for path, data in added_files(build).items() for part in (path, data)]
    interpreter = content_digest(build.interpreter) if build.interpreter else ""
    exposed = json.dumps(build.application.expose)
    return digest(LAYOUT_VERSION, build.lock.digest, interpreter, supplied_sha256, exposed, *added)


def added_files(build: Build) -> dict[str, bytes]:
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
    if _has_cxx_from_conda(build):
        files[f"{site_packages}/01-cxx-runtime.pth"] = _LOAD_CXX_RUNTIME
    files["libexec/guard.sh"] = render_bare_guard(str(build.spec), build.needs).encode()
    return files


def _has_cxx_from_conda(build: Build) -> bool:
    """Of an interpreter's packages, only ICU, which SQLite may bring, loads that runtime."""
    try:
        shared = build.interpreter.lock.conda if build.interpreter else ()
    except BadInput:
        shared = ()  # Spack brings a Python that has no lock for this machine.
    return any(item.name == "libstdcxx" for item in build.lock.conda) or any(
        item.name == "icu" for item in shared
    )
