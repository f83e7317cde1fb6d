"""Turns requirements into a lock. Only `stackyard lock` resolves; installs never do."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import Sequence

import rattler
import uv
from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import DistributionPackage

from stackyard.base.errors import WorkFailed, last_lines
from stackyard.base.paths import cache_folder
from stackyard.config.lockfile import PLATFORMS, Lock, LockedFile
from stackyard.locked import client_settings
from stackyard.locked.download import index_files
from stackyard.locked.python_home import PythonHome

# uv resolves for no older Python, and a newer pip misjudges their markers.
OLDEST_PYTHON_FOR_UV = Version("3.6")
_LEGACY_MANYLINUX = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}


def resolve_conda(
    requirements: Sequence[str], machine: str, glibc: str, constraints: Sequence[str] = ()
) -> Lock:
    virtual = {"__glibc": glibc, "__linux": "3.10", "__unix": "0"}
    work = rattler.solve(
        [client_settings.channel_url()],
        list(requirements),
        constraints=list(constraints),
        gateway=rattler.Gateway(cache_folder() / "repodata"),
        platforms=[rattler.Subdir(PLATFORMS[machine]), rattler.Subdir("noarch")],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in virtual.items()
        ],
    )
    try:
        records = asyncio.run(work)
    except Exception as error:  # rattler's errors have no common base
        wanted = " ".join(requirements)
        raise WorkFailed(f"cannot resolve {wanted}:\n{last_lines(str(error))}") from None
    return Lock(
        conda=tuple(
            LockedFile(
                name=record.name.normalized,
                version=str(record.version),
                file=f"{record.subdir}/{record.file_name}",
                sha256=(record.sha256 or b"").hex(),
            )
            for record in records
        )
    )


def pins_by_uv(
    requirements: Sequence[str], excludes: Sequence[str], python: str, machine: str, glibc: str
) -> dict[str, Version]:
    platform = f"{machine}-manylinux_{_uv_glibc(glibc).replace('.', '_')}"
    command = [uv.find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python-version", python, "--python-platform", platform, "--no-python-downloads"]
    with tempfile.NamedTemporaryFile("w") as overrides:
        print(*(f"{name}; sys_platform == 'none'" for name in excludes), sep="\n", file=overrides)
        overrides.flush()
        # An older release with a wheel is better than the newest, whose wheel needs a newer glibc.
        for policy in (["--only-binary", ":all:"], []):
            result = subprocess.run(
                [*command, *policy, "--overrides", overrides.name],
                input="\n".join(requirements),
                env={**os.environ, "UV_DEFAULT_INDEX": client_settings.index_url()},
                capture_output=True,
                text=True,
            )
            if not result.returncode:
                break
    if result.returncode:
        raise WorkFailed(f"cannot resolve {' '.join(requirements)}:\n{last_lines(result.stderr)}")
    pinned = map(Requirement, result.stdout.splitlines())
    return {pin.name: Version(next(iter(pin.specifier)).version) for pin in pinned}


def _uv_glibc(glibc: str) -> str:
    """Round a glibc to one that uv knows: it has none between 2.17 and 2.28."""
    if Version(glibc) <= Version("2.17"):
        return "2.17"
    return str(max(Version(glibc), Version("2.28")))


def pins_by_pip(requirements: Sequence[str], interpreter: PythonHome) -> dict[str, Version]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--isolated", "--index-url", client_settings.index_url(), "--dest", folder]
        if interpreter.release != "3.4":  # whose pip is too old for it
            options.append("--prefer-binary")
        if certificate := client_settings.pip_setting("cert"):
            options += ["--cert", certificate]
        interpreter.run("-m", "pip", "download", *options, *requirements)
        return dict(_name_and_version(name) for name in os.listdir(folder))


def _name_and_version(filename: str) -> tuple[str, Version]:
    if filename.endswith(".whl"):
        return parse_wheel_filename(filename)[:2]
    return parse_sdist_filename(filename)


def lock_wheels(pins: dict[str, Version], python: str, machine: str, glibc: str) -> Lock:
    ranks = _tag_ranks(python, machine, glibc)
    return Lock(wheels=tuple(_best_file(name, version, ranks) for name, version in pins.items()))


def _tag_ranks(python: str, machine: str, glibc: str) -> dict[tags.Tag, int]:
    release = Version(python).release[:2]
    short = f"cp{release[0]}{release[1]}"
    abi = short + ("mu" if release < (3, 0) else "m" if release < (3, 8) else "")
    platforms = []
    for minor in range(Version(glibc).minor, 4, -1):
        platforms.append(f"manylinux_2_{minor}_{machine}")
        if minor in _LEGACY_MANYLINUX:
            platforms.append(f"{_LEGACY_MANYLINUX[minor]}_{machine}")
    ordered = [
        *tags.cpython_tags(release, [abi], platforms),
        *tags.compatible_tags(release, short, platforms),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(ordered)))}


def _best_file(name: str, version: Version, ranks: dict[tags.Tag, int]) -> LockedFile:
    candidates: list[tuple[int, str, DistributionPackage]] = []
    for package in index_files(name):
        try:
            if _name_and_version(package.filename)[1] != version:
                continue
        except ValueError:  # eggs and Windows installers
            continue
        if not package.filename.endswith(".whl"):
            candidates.append((len(ranks) * 2, package.filename, package))
        elif fits := [ranks[t] for t in parse_wheel_filename(package.filename)[3] if t in ranks]:
            candidates.append((min(fits), package.filename, package))
    if not candidates:
        raise WorkFailed(f"{name} {version} has no file for this Python, machine and glibc")
    best = min(candidates, key=lambda candidate: candidate[:2])[2]
    if "sha256" not in best.digests:
        raise WorkFailed(f"the index gives no SHA-256 for {best.filename}; lock against another")
    return LockedFile(
        name=canonicalize_name(name),
        version=str(version),
        file=best.filename,
        sha256=best.digests["sha256"],
    )
