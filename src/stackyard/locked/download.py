"""Downloads files into a cache that is keyed by SHA-256. Nothing unverified enters it."""

import re
import ssl
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
from packaging.utils import canonicalize_name
from pypi_simple import (
    DistributionPackage,
    NoSuchProjectError,
    ProjectPage,
    PyPISimple,
    UnsupportedContentTypeError,
)
from requests.adapters import HTTPAdapter, Retry

from stackyard.base import progress
from stackyard.base.errors import WorkFailed
from stackyard.base.hashing import file_sha256, is_intact
from stackyard.base.paths import cache_folder, in_mirror, mirror_folder
from stackyard.config.lockfile import Lock, LockedFile
from stackyard.locked import client_settings

TIMEOUT_SECONDS = (15, 180)
PARALLEL_DOWNLOADS = 6
ATTEMPTS = 3
CHUNK_BYTES = 2**20
BAR_FROM_BYTES = 20 * 2**20
INDEX_ADVICE = "Check the network, or name a mirror with PIP_INDEX_URL or in pip.conf."
CHANNEL_ADVICE = "Check the network, or name a mirror with CONDA_CHANNEL_ALIAS or in .condarc."


def _session() -> requests.Session:
    session = requests.Session()
    # Sites put their own authority in the system's store, which requests ignores by itself.
    session.verify = client_settings.pip_setting("cert") or (
        ssl.get_default_verify_paths().cafile or True
    )
    retry = Retry(
        total=ATTEMPTS - 1, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504)
    )
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _without_password(url: str) -> str:
    return re.sub(r"//[^/@]*@", "//", url)


@contextmanager
def _reaching(url: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, UnsupportedContentTypeError, FileNotFoundError) as error:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            cause = f"HTTP {error.response.status_code}"
        elif found := re.search(r"\[(?:Errno -?\d+|SSL[^\]]*)\] ([^'\")(]+)", str(error)):
            cause = found.group(1).strip(" :")
        else:
            cause = type(error).__name__
        raise WorkFailed(f"cannot reach {_without_password(url)}: {cause}. {advice}") from None


def _local_path(url: str) -> Path | None:
    return Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


def index_files(project: str) -> list[DistributionPackage]:
    index = client_settings.index_url()
    page_url = f"{index}{canonicalize_name(project)}/"
    with _reaching(index, INDEX_ADVICE):
        if folder := _local_path(page_url):
            html = (folder / "index.html").read_text()
            return ProjectPage.from_html(project, html, base_url=page_url).packages
        try:
            with PyPISimple(index, session=_session()) as client:
                return client.get_project_page(project, timeout=TIMEOUT_SECONDS).packages
        except NoSuchProjectError:
            raise WorkFailed(
                f"the index {_without_password(index)} does not have {project}. {INDEX_ADVICE}"
            ) from None


def _cache_path(filename: str, sha256: str) -> Path:
    return cache_folder() / "downloads" / sha256 / Path(filename).name


def _at_hand(filename: str, sha256: str) -> Path | None:
    """Find a file in the mirror or the cache. With a mirror, the network is never tried."""
    if mirror := mirror_folder():
        path = in_mirror(mirror, filename, sha256)
        if not is_intact(path, sha256):
            raise WorkFailed(
                f"{path} is missing or damaged; run `stackyard mirror DIR SITE` again "
                "where there is a network"
            )
        return path
    path = _cache_path(filename, sha256)
    return path if is_intact(path, sha256) else None


def _chunks(url: str, name: str) -> Iterator[bytes]:
    if path := _local_path(url):
        with path.open("rb") as stream:
            yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
        return
    headers = {"Accept-Encoding": "identity"}
    with _session() as session:
        response = session.get(url, stream=True, headers=headers, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        bar = progress.step(f"Downloading {name} ({size >> 20} MB)", size)
        with bar if size >= BAR_FROM_BYTES else nullcontext(None) as advance:
            for chunk in response.iter_content(CHUNK_BYTES):
                if advance:
                    advance(len(chunk))
                yield chunk


def download(url: str, filename: str, sha256: str, advice: str) -> Path:
    if found := _at_hand(filename, sha256):
        return found
    target = _cache_path(filename, sha256)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch, _reaching(url, advice):
        partial = Path(scratch, target.name)
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                with partial.open("wb") as output:
                    output.writelines(_chunks(url, target.name))
                break
            except requests.exceptions.ChunkedEncodingError:
                if not attempts_left:
                    raise
        if (actual := file_sha256(partial)) != sha256:
            raise WorkFailed(
                f"{target.name} has the wrong hash, so it was not used.\n"
                f"    expected {sha256}\n    received {actual}\n"
                f"Check the copy at {_without_password(url)}. If the change is intended, "
                "pin it again with `stackyard lock`."
            )
        partial.replace(target)
    return target


def from_index(item: LockedFile) -> Path:
    if found := _at_hand(item.file, item.sha256):
        return found
    for package in index_files(item.name):
        if package.filename == item.file:
            return download(_with_index_login(package.url), item.file, item.sha256, INDEX_ADVICE)
    raise WorkFailed(f"the index no longer lists {item.file}; pin anew with `stackyard lock`")


def _with_index_login(url: str) -> str:
    """Add the index's login to a file's address, which a private index lists without it."""
    index, parts = urlsplit(client_settings.index_url()), urlsplit(url)
    if (index.scheme, index.netloc.rpartition("@")[2]) == (parts.scheme, parts.netloc):
        return parts._replace(netloc=index.netloc).geturl()
    return url


def _from_channel(item: LockedFile) -> Path:
    url = client_settings.channel_url() + item.file
    return download(url, item.file, item.sha256, CHANNEL_ADVICE)


def download_lock(lock: Lock) -> dict[LockedFile, Path]:
    pool = ThreadPoolExecutor(PARALLEL_DOWNLOADS)
    try:
        jobs = {item: pool.submit(_from_channel, item) for item in lock.conda}
        jobs |= {item: pool.submit(from_index, item) for item in lock.wheels}
        return {item: job.result() for item, job in jobs.items()}
    finally:
        pool.shutdown(cancel_futures=True)
