"""Where the recipes, the sample sites, the download cache and the default root are."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent

# An installed copy carries the Spack repository inside it; a checkout is that repository.
COLLECTION = PACKAGE / "collection" if (PACKAGE / "collection").is_dir() else PACKAGE.parents[1]
RECIPES = COLLECTION / "packages"
SITES = COLLECTION / "sites"


def cache_folder() -> Path:
    if chosen := os.environ.get("STACKYARD_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stackyard"


def default_root() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "stackyard"
