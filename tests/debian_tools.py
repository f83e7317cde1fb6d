"""Module tools of other Debian releases, unpacked beside the tests."""

import re
from pathlib import Path

import pytest
from support import alone_in, require, run

# The suite, the package, its home, and the system's folders that its scripts name.
RELEASES = {
    "lmod-8.7.60": ("trixie", "lmod", "usr/share/lmod/lmod", "share/lmod|lib/lmod"),
    "modules-4.6": (
        "bullseye",
        "environment-modules",
        "usr/share/modules",
        r"share/modules|lib/[\w-]+/(?:modulecmd\.tcl|libtclenvmodules\.so)",
    ),
}
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def debian_tool(name, installs):
    suite, package, home, own = RELEASES[name]
    folder = installs / "tools" / name
    with alone_in(installs):
        if not (folder / "done").exists():
            run(["dpkg", "-x", _download(suite, package, folder / "apt"), folder])
            for path in (folder / "usr").rglob("*"):
                _relocate(path, own, folder)
            (folder / "done").touch()
    return folder / home


def _download(suite, package, folder):
    apt = require("apt-get")
    listing = [
        apt,
        "indextargets",
        "--no-release-info",
        "--format",
        "$(REPO_URI)",
        "Component: main",
    ]
    mirrors = [address for address in run(listing).out.split() if "security" not in address]
    for part in ("lists/partial", "archives/partial", "none"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirrors[0]} {suite} main\n")
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "none",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "Acquire::Languages": "none",
    }
    command = [apt, *(f"-o{key}={value}" for key, value in settings.items())]
    run([*command, "update"], status=None)
    if run([*command, "download", package], cwd=folder, status=None).status:
        pytest.skip(f"this machine's apt mirror does not serve {package} of Debian {suite}")
    return next(folder.glob("*.deb"))


def _relocate(path: Path, own, folder):
    if path.is_file() and not path.is_symlink() and b"\0" not in (text := path.read_bytes()):
        moved = re.sub(rf"/usr/(?:{own})".encode(), lambda found: bytes(folder) + found[0], text)
        path.write_bytes(moved)
