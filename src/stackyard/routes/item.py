"""What every route hands on."""

from collections.abc import Callable
from dataclasses import dataclass, field

from stackyard.config.site import Entry
from stackyard.model.manifest import Install


@dataclass(eq=False)
class Item:
    """One entry of the site file, on its way to becoming a module."""

    entry: Entry
    where: str
    install: Install
    # Why it cannot be installed yet. The rest of the site deploys without it.
    waiting_for: str = ""
    # Entries whose libraries a locked build links to.
    providers: list[Entry] = field(default_factory=list)
    run_installer: Callable[[], object] | None = None
    install_interpreter: Callable[[], object] | None = None
    spack_request: str = ""
    # An interpreter that the site file does not list.
    automatic: bool = False
    is_user_tool: bool = False
