"""Turns conda specs into the conda packages of a lock."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import rattler
from packaging.utils import canonicalize_name
from rattler.exceptions import SolverError

from stackyard.base.errors import Unsolvable, WorkFailed, last_lines
from stackyard.base.paths import cache_folder
from stackyard.config.lock_inputs import Inputs
from stackyard.config.lockfile import PLATFORMS, Lock, LockedFile
from stackyard.locked import client_settings
from stackyard.locked.download import download_lock
from stackyard.locked.network import without_password
from stackyard.locked.rattler_threads import run_to_end
from stackyard.locked.resolve import REPORTED_LINES

# Each locked package, with the specs that it depends on.
Solution = dict[LockedFile, list[str]]


def resolve_conda(inputs: Inputs, machine: str, previous: Lock) -> Solution:
    """Solve the specs. The packages of an earlier lock stay wherever they fit."""
    channels = {client_settings.channel_url(name): name for name in inputs.channels}
    try:
        records = run_to_end(_solve(inputs, list(channels), machine, previous))
    except Exception as error:  # rattler's errors have no common base
        words = last_lines(without_password(str(error)), REPORTED_LINES)
        if "__cuda" in words and not inputs.cuda:
            words += '\nFor builds that use a GPU, add `needs: {gpu: {cuda: "12.9"}}` or the like.'
        failure = Unsolvable if isinstance(error, SolverError) else WorkFailed
        raise failure(f"cannot resolve the conda packages:\n{words}") from None
    return {_locked(record, inputs.channels): record.depends for record in records}


async def _solve(
    inputs: Inputs, channels: list[str], machine: str, previous: Lock
) -> list[rattler.RepoDataRecord]:
    gateway = rattler.Gateway(cache_folder() / "repodata", client=_client(channels[0]))
    platforms = [rattler.Subdir(PLATFORMS[machine]), rattler.Subdir("noarch")]
    hashes = {bytes.fromhex(item.sha256) for item in previous.conda}
    names = [item.name for item in previous.conda]
    known = await gateway.query(channels, platforms, names, recursive=False) if names else []
    virtual = {"__glibc": inputs.glibc, "__linux": "3.10", "__unix": "0", "__cuda": inputs.cuda}
    return await rattler.solve(
        channels,
        # Given as text, a spec would be read more strictly than conda reads it.
        [rattler.MatchSpec(_with_address(spec)) for spec in inputs.conda],
        gateway=gateway,
        platforms=platforms,
        locked_packages=[record for found in known for record in found if record.sha256 in hashes],
        constraints=inputs.conda_constraints,
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in virtual.items()
            if version
        ],
    )


def _client(url: str) -> rattler.Client:
    """Reach the channel through conda's proxy, and with its choice on checking certificates."""
    connection = client_settings.channel_connection(url)
    lines = [f"tls-no-verify = {json.dumps(connection.verify is False)}"]
    lines += (
        f"proxy-config.{scheme} = {json.dumps(proxy)}"
        for scheme, proxy in connection.proxies.items()
        if scheme in ("http", "https") and proxy
    )
    return rattler.Client.from_config(rattler.Config.from_toml("\n".join(lines)))


def _with_address(spec: str) -> str:
    """Point a spec such as channel::name at the site's own copy of that channel."""
    channel, _, rest = spec.rpartition("::")
    return f"{client_settings.channel_url(channel).rstrip('/')}::{rest}" if channel else spec


def _locked(record: rattler.RepoDataRecord, channels: Sequence[str]) -> LockedFile:
    def path(url: str) -> str:
        return url.partition("://")[2].rpartition("@")[2].rstrip("/")

    names = {path(client_settings.channel_url(name)): name for name in channels}
    if not record.sha256:
        raise WorkFailed(f"the channel gives no SHA-256 for {record.file_name}")
    return LockedFile(
        name=record.name.normalized,
        version=str(record.version),
        file=f"{record.subdir}/{record.file_name}",
        sha256=record.sha256.hex(),
        channel=names.get(path(record.channel or ""), channels[0]),
    )


def python_projects(solution: Solution) -> dict[str, str]:
    """List the Python projects that the packages hold, with their versions.

    Only a package's files tell, because conda and the Python index name projects differently.
    """

    def is_for_python(depends: Iterable[str]) -> bool:
        return any(spec.split()[0] == "python" for spec in depends)

    packages = tuple(item for item, depends in solution.items() if is_for_python(depends))
    metadata = re.compile(r"([^-]+)-([^-]+)(-py[\d.]+)?\.(dist|egg)-info")
    projects = {}
    for archive in download_lock(Lock(conda=packages)).values():
        for entry in rattler.PathsJson.from_package_archive(archive).paths:
            inside = str(entry.relative_path).partition("site-packages/")[2]
            if inside and (found := metadata.fullmatch(PurePath(inside).parts[0])):
                projects[str(canonicalize_name(found[1]))] = found[2]
    return projects
