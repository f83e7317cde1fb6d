"""Finds the site's package index and conda channel where pip, uv and conda look for them."""

import configparser
import os
import tomllib
from pathlib import Path
from typing import Any

import yaml
from pypi_simple import PYPI_SIMPLE_ENDPOINT
from rattler import Channel

from stackyard.base.errors import BadInput

CHANNEL = "conda-forge"


def _config_folders() -> list[Path]:
    """The user's folder, then the system's."""
    user = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    return [Path(user), *map(Path, system)]


def _read(path: str | Path | None, parse: Any) -> Any:
    if not path or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return {}
    try:
        return parse(Path(path).read_text()) or {}
    except (ValueError, yaml.YAMLError, configparser.Error) as error:
        raise BadInput(f"cannot understand the client settings in {path}: {error}") from None


def _parse_pip_conf(text: str) -> dict[str, str]:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    sections = [parser[name] for name in ("global", "install") if parser.has_section(name)]
    return {key.replace("_", "-"): value for part in sections for key, value in part.items()}


def pip_setting(key: str) -> str | None:
    if value := os.environ.get("PIP_" + key.upper().replace("-", "_")):
        return value
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return None
    user, *system = (folder / "pip/pip.conf" for folder in _config_folders())
    for path in (chosen, user, Path.home() / ".pip/pip.conf", "/etc/pip.conf", *system):
        if value := _read(path, _parse_pip_conf).get(key):
            return str(value)
    return None


def _uv_index() -> str | None:
    files = [folder / "uv/uv.toml" for folder in (*_config_folders(), Path("/etc"))]
    for path in (os.environ.get("UV_CONFIG_FILE"), *files):
        settings = _read(path, tomllib.loads)
        defaults = [index["url"] for index in settings.get("index", []) if index.get("default")]
        if url := (defaults[0] if defaults else settings.get("index-url")):
            return str(url)
    return None


def index_url() -> str:
    url = (
        os.environ.get("UV_DEFAULT_INDEX")
        or os.environ.get("UV_INDEX_URL")
        or pip_setting("index-url")
        or _uv_index()
        or PYPI_SIMPLE_ENDPOINT
    )
    return url.rstrip("/") + "/"


def _condarc_channel() -> str | None:
    home = Path.home()
    files = [os.environ.get("MAMBARC"), os.environ.get("CONDARC"), home / ".mambarc"]
    files += [home / ".condarc", home / ".conda/.condarc", "/etc/conda/.condarc"]
    for path in files:
        settings = _read(path, yaml.safe_load)
        if mirrors := (settings.get("mirrored_channels") or {}).get(CHANNEL):
            return str(mirrors[0])
        if base := (settings.get("custom_channels") or {}).get(CHANNEL):
            return f"{base.rstrip('/')}/{CHANNEL}"
        for channel in settings.get("channels") or []:
            if channel.rstrip("/").endswith(f"/{CHANNEL}"):
                return str(channel)
        if base := settings.get("channel_alias"):
            return f"{base.rstrip('/')}/{CHANNEL}"
    return None


def channel_url() -> str:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS") or os.environ.get("MAMBA_CHANNEL_ALIAS")
    url = f"{alias.rstrip('/')}/{CHANNEL}" if alias else _condarc_channel()
    return (url or Channel(CHANNEL).base_url).rstrip("/") + "/"
