"""Publishes `stackyard jobscript` and `doctor` as a module, with a Python of their own."""

from functools import cache, partial
from pathlib import Path

from stackyard import __version__, store
from stackyard.application import select_build
from stackyard.locked.contents import ensure_installed, store_prefix
from stackyard.locked.python_home import PythonHome
from stackyard.manifest import Install
from stackyard.module import Environment
from stackyard.paths import PACKAGE, own_sources
from stackyard.render import render
from stackyard.root import write_files
from stackyard.routes.item import Item
from stackyard.site import Entry
from stackyard.spec import Spec

LIBRARIES = Spec("stackyard-libraries")
ENTRY = Entry(
    spec="stackyard",
    name=f"tools/stackyard/{__version__}",
    summary="Writes job scripts, and explains why a module will or will not work",
    help="stackyard jobscript MODULE --cores 4 -- COMMAND > job.sh\nstackyard doctor MODULE",
    check="stackyard jobscript --help",
    expect=("Usage: stackyard jobscript",),
)


@cache
def _sources() -> dict[str, str]:
    return {f"lib/{path.relative_to(PACKAGE.parent)}": path.read_text() for path in own_sources()}


def _prefix(folder: Path) -> Path:
    libraries = store_prefix(select_build(LIBRARIES), folder)
    content = store.digest(libraries.name, *(part for item in _sources().items() for part in item))
    return folder / f"stackyard-{__version__}-{content}"


def user_tool_item(folder: Path) -> Item:
    prefix = _prefix(folder)
    install = Install(
        route="locked",
        package="stackyard",
        version=__version__,
        prefix=str(prefix),
        components=select_build(LIBRARIES).components,
        environment=Environment(prepend={"PATH": (f"{prefix}/bin",)}),
    )
    installer = partial(_ensure_installed, folder)
    return Item(ENTRY, "publish_tool", install, run_installer=installer, is_user_tool=True)


def _ensure_installed(folder: Path) -> None:
    build, prefix = select_build(LIBRARIES), _prefix(folder)
    home = PythonHome(ensure_installed(build, folder), build.line.python)
    if store.is_complete(prefix):
        return
    with store.filling(prefix, uses=[home.prefix]):
        script = render(
            "user-tool.sh",
            python=home.executable,
            library=prefix / "lib",
            site_packages=home.site_packages,
        )
        write_files(prefix, _sources() | {"bin/stackyard": script})
        (prefix / "bin/stackyard").chmod(0o755)
        home.compile_bytecode(prefix / "lib")
