"""The command line. Reports go to stdout, progress and errors to stderr."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from stackyard import deploy as deploying
from stackyard.doctor import diagnose, root_of_this_shell
from stackyard.errors import BadInput, exit_on_failure
from stackyard.locked.relock import relock
from stackyard.mirror import fill_mirror
from stackyard.paths import SITES, default_root
from stackyard.render.quoting import sh
from stackyard.root import Root
from stackyard.site import SiteFile
from stackyard.spec import Spec
from stackyard.toolchain import has_toolchain, install_toolchain, relock_toolchain

_root_option = click.option("--root", metavar="DIR", envvar="STACKYARD_ROOT", help="The root.")
_json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")


class _SiteCommand(click.Command):
    """Reads `--only A B` as `--only A --only B`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelt_out: list[str] = []
        for argument in args:
            continues = spelt_out[-2:-1] == ["--only"] and not argument.startswith("-")
            is_site = argument.endswith((".yaml", ".yml"))
            spelt_out += ["--only", argument] if continues and not is_site else [argument]
        return super().parse_args(ctx, spelt_out)


def _site_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        _json_option,
        click.option("--refresh", is_flag=True, help="Let Spack solve unchanged entries again."),
        click.option("--no-spack", is_flag=True, help="Do not use Spack, even if it is there."),
        click.option("--only", multiple=True, metavar="MODULE ...", help="Add only these."),
        _root_option,
        click.argument("site", required=False, type=click.Path(path_type=Path)),
    ):
        command = decorate(command)
    return command


def _request(
    site: Path | None, root: str | None, only: Sequence[str], no_spack: bool, refresh: bool
) -> deploying.Request:
    path = site or SITES / "default.yaml"
    # An installed copy has no sites/ folder at hand, so a sample is found by its file name.
    if (
        not path.exists()
        and path.parent in (Path(), Path("sites"))
        and (SITES / path.name).is_file()
    ):
        path = SITES / path.name
    site_file = SiteFile.read(path)
    declared = site_file.site.root and site_file.path_to(site_file.site.root)
    chosen = Root.at(root or declared or default_root())
    return deploying.Request(site_file, chosen, only, not no_spack, refresh)


def _report(as_json: bool, data: Any, lines: Iterable[str]) -> None:
    click.echo(json.dumps(data, indent=2, ensure_ascii=False) if as_json else "\n".join(lines))


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def commands() -> None:
    """Install software for a cluster, and publish it as tested environment modules."""


@commands.command(cls=_SiteCommand)
@_site_options
def deploy(as_json: bool, **options: Any) -> None:
    """Install, check and publish the modules of SITE."""
    request = _request(**options)
    report = deploying.deploy(request)
    outcome = f"Published generation {report.generation}" if report.generation else "No change"
    usage = f"{outcome}. To use it: . {sh(request.root.path / 'init.sh')}"
    _report(as_json, report.model_dump(), [*report.lines(), usage])


@commands.command(cls=_SiteCommand)
@_site_options
def plan(as_json: bool, **options: Any) -> None:
    """Show what a deploy of SITE would change. Writes nothing."""
    report = deploying.plan(_request(**options))
    _report(as_json, report.model_dump(), report.lines())


@commands.command()
@click.argument("module")
@_root_option
@_json_option
def doctor(module: str, root: str | None, as_json: bool) -> None:
    """Say why MODULE will or will not work in this shell on this node."""
    diagnosis = diagnose(module, Root.at(root) if root else root_of_this_shell())
    verdict = "will work here" if diagnosis.works else "will not work here"
    build = f" (build {diagnosis.build})" if diagnosis.build not in (None, diagnosis.module) else ""
    findings = [f"  {finding.level}: {finding.text}" for finding in diagnosis.findings]
    data = diagnosis.model_dump() | {"works": diagnosis.works}
    _report(as_json, data, [f"{diagnosis.module}{build} {verdict}.", *findings])
    sys.exit(0 if diagnosis.works else 1)


@commands.command()
@click.argument("spec", nargs=-1, required=True)
@click.option("--refresh", is_flag=True, help="Also rewrite the locks that exist.")
@_json_option
def lock(spec: tuple[str, ...], refresh: bool, as_json: bool) -> None:
    """Write an application's missing locks, or rewrite those of one version."""
    try:
        wanted = Spec.parse(" ".join(spec))
    except ValueError as error:
        raise BadInput(str(error)) from None
    if has_toolchain(wanted.name):
        paths = list(map(str, relock_toolchain(wanted.name, refresh)))
    else:
        paths = list(map(str, relock(wanted, refresh)))
    _report(as_json, {"written": paths}, paths or ["No lock is missing; --refresh rewrites all."])


@commands.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("packages", nargs=-1)
@_json_option
def mirror(folder: Path, packages: tuple[str, ...], as_json: bool) -> None:
    """Fill a Spack source mirror with the sources that our recipes build."""
    sources = {label: str(path) for label, path in fill_mirror(folder.absolute(), packages)}
    usage = f"To use it: spack mirror add stackyard {sh(folder.absolute())}"
    _report(as_json, {"sources": sources}, [*(f"collected {label}" for label in sources), usage])


@commands.command()
@click.argument("package")
@_root_option
@_json_option
def toolchain(package: str, root: str | None, as_json: bool) -> None:
    """Install prebuilt dependencies of PACKAGE, such as CUDA, for Spack to build with."""
    scope = install_toolchain(package, Root.at(root or default_root()))
    usage = f"To use it: spack config add -f {sh(scope / 'packages.yaml')}"
    _report(as_json, {"scope": str(scope)}, [usage])


def main() -> None:
    with exit_on_failure():
        commands(prog_name="stackyard")
