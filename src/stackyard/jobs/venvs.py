"""Finds the venv that a job should activate."""

import os
from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.model.fields import one_line


def chosen_venv(named: str | None) -> str | None:
    """Return the folder of the named or else the active venv, in the form of `Work.venv`."""
    folder = (os.environ.get("VIRTUAL_ENV") or None) if named is None else named
    if not folder:
        return folder
    if not Path(folder, "bin/activate").is_file():
        raise BadInput(f"{folder} is not a venv: it has no bin/activate; name another with --venv")
    try:
        return one_line(os.path.abspath(folder))
    except ValueError:
        raise BadInput(f"a job script cannot name the folder {folder!r}; rename it") from None
