"""Indexes and channels that are mirrored, down or wrong. Every server here is on loopback."""

import hashlib
import http.server
import json
import socket
import threading
from functools import partial

import pytest
from support import CHECKOUT, stackyard, vendor

from stackyard.base.errors import WorkFailed
from stackyard.config.lockfile import LockedFile, read_lock
from stackyard.locked import client_settings
from stackyard.locked.download import from_index

WHEEL = "demo-1.0-py3-none-any.whl"
DEMO = LockedFile(
    name="demo", version="1.0", file=WHEEL, sha256=hashlib.sha256(b"good").hexdigest()
)


@pytest.fixture
def server(tmp_path):
    """Serves tmp_path/served."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def blank_settings(tmp_path, monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL", "PIP_CONFIG_FILE", "CONDARC"):
        monkeypatch.delenv(name, raising=False)
    for name in ("CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS", "MAMBARC"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "XDG_CONFIG_HOME", "STACKYARD_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))


def serve(tmp_path, name, content):
    path = tmp_path / "served" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def serve_on_index(tmp_path, project, filename, content):
    serve(tmp_path, f"{project}/index.html", f'<a href="{filename}">{filename}</a>'.encode())
    serve(tmp_path, f"{project}/{filename}", content)


def test_mirrors_come_from_the_clients_own_files(tmp_path, blank_settings, server):
    (tmp_path / "pip").mkdir()
    (tmp_path / "pip/pip.conf").write_text(f"[global]\nindex-url = {server}\n")
    (tmp_path / ".condarc").write_text(f"channel_alias: {server}/conda\n")
    serve_on_index(tmp_path, "demo", WHEEL, b"good")
    assert from_index(DEMO).read_bytes() == b"good"
    assert client_settings.channel_url() == f"{server}/conda/conda-forge/"


def test_wrong_file_is_refused_and_a_damaged_cache_is_refilled(
    tmp_path, blank_settings, monkeypatch
):
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "served").as_uri())
    serve_on_index(tmp_path, "demo", WHEEL, b"evil")
    with pytest.raises(WorkFailed, match=f"wrong hash.*\n.*expected {DEMO.sha256}"):
        from_index(DEMO)
    assert not list(tmp_path.glob("downloads/*/*"))
    serve_on_index(tmp_path, "demo", WHEEL, b"good")
    from_index(DEMO).write_bytes(b"rotten")
    assert from_index(DEMO).read_bytes() == b"good"


def test_unreachable_index_is_named_without_its_password(blank_settings, monkeypatch, closed_port):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:secret@{closed_port}/simple")
    with pytest.raises(WorkFailed) as failure:
        from_index(DEMO)
    assert f"cannot reach http://{closed_port}/simple/: Connection refused" in str(failure.value)
    assert "PIP_INDEX_URL" in str(failure.value)
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize("fault", ["wrong hash", "cannot reach"])
def test_failed_download_leaves_the_live_tree(deploy, tmp_path, server, closed_port, fault):
    deploy([vendor(tmp_path, "apps/a/1")])
    for item in read_lock(CHECKOUT / "packages/conda-python/locks/3.6.15.x86_64.json").conda:
        serve(tmp_path, f"conda-forge/{item.file}", b"something else")
    channel = server if fault == "wrong hash" else f"http://{closed_port}"
    env = {"CONDA_CHANNEL_ALIAS": channel, "STACKYARD_CACHE": str(tmp_path / "cache")}
    result = deploy([{"spec": "tensorflow@1.11.0"}], status=1, env=env)
    assert fault in result.err
    assert len(result.err.splitlines()) < 8
    assert list(json.loads((deploy.root / "current/manifest.json").read_text())["modules"]) == [
        "apps/a/1"
    ]
    assert not list(deploy.root.glob("store/[!.]*"))


def test_mirror_refuses_a_wrong_source_and_an_unknown_package(tmp_path, server):
    serve(tmp_path, "pool/main/p/protobuf/protobuf_3.21.12.orig.tar.gz", b"repacked")
    env = {"STACKYARD_DEBIAN_MIRROR": server, "STACKYARD_CACHE": str(tmp_path / "cache")}
    assert "wrong hash" in stackyard("mirror", tmp_path / "m", "protobuf", status=1, env=env).err
    assert not (tmp_path / "m").exists()
    assert "choose from flexflow" in stackyard("mirror", tmp_path / "m", "zlib", status=2).err
