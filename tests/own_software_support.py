"""A container image and a conda channel, made on the spot."""

import hashlib
import io
import json
import tarfile

from support import run
from test_finn import make_image


def make_sif(apptainer, folder):
    """An image whose /etc/image-name holds the word `image`."""
    folder.mkdir()
    make_image(apptainer, folder)
    environment = {"PATH": f"{apptainer}/bin:/usr/bin:/bin", "HOME": str(folder)}
    run([apptainer / "bin/apptainer", "build", "small.sif", "system"], cwd=folder, env=environment)
    return folder / "small.sif"


def publish(channel, name, version, files=(), depends=()):
    """Add a package to a channel in a folder. Its files are scripts, by their path."""
    index = {"name": name, "version": version, "build": "0", "build_number": 0}
    index |= {"subdir": "noarch", "noarch": "generic", "depends": list(depends)}
    paths = [{"_path": path, "path_type": "hardlink"} for path in files]
    info = {"info/index.json": index, "info/paths.json": {"paths_version": 1, "paths": paths}}
    archive = channel / "noarch" / f"{name}-{version}-0.tar.bz2"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:bz2") as tar:
        for path, text in (dict(files) | {k: json.dumps(v) for k, v in info.items()}).items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    listing = archive.with_name("repodata.json")
    packages = json.loads(listing.read_text())["packages"] if listing.exists() else {}
    packages[archive.name] = index | {"sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
    listing.write_text(json.dumps({"packages": packages}))
