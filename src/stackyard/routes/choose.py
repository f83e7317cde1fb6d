"""Decides each entry's route, and carries its install out when asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from stackyard.application import Build, builds_of, locked_packages, select_build
from stackyard.errors import BadInput
from stackyard.fields import version_order
from stackyard.locked.download import file_sha256
from stackyard.locked.install import ensure_installed, store_prefix
from stackyard.manifest import Install
from stackyard.root import Root
from stackyard.routes.build_node import BuildNode
from stackyard.routes.locked import locked_install
from stackyard.routes.prefix import prefix_install
from stackyard.routes.spack import SpackEnvironment, request_key
from stackyard.site import Entry, SiteFile
from stackyard.spec import Spec
from stackyard.store import is_complete
from stackyard.yaml_input import did_you_mean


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
    spack_request: str = ""
    # An interpreter that the site file does not list.
    automatic: bool = False


@dataclass
class Router:
    site_file: SiteFile
    root: Root
    spack: str | None
    solved: Mapping[str, Install]
    _environments: list[tuple[SpackEnvironment, dict[int, str]]] = field(default_factory=list)
    _items: dict[int, Item] = field(default_factory=dict)

    def resolve(self) -> list[Item]:
        """Find where each entry goes. This may ask Spack to solve, and installs nothing."""
        problems, for_spack = [], {}
        for index in range(len(self.site_file.site.modules)):
            try:
                routed = self._route(index)
            except BadInput as error:
                problems.append(f"{self.site_file.where(index)}: {error}")
                continue
            if isinstance(routed, Item):
                self._items[index] = routed
            else:
                for_spack[index] = routed
        if problems:
            raise BadInput("\n".join(problems))
        self._solve(for_spack)
        return [item for _, item in sorted(self._items.items())]

    def install(self, items: Sequence[Item]) -> None:
        for item in items:
            if item.run_installer:
                item.run_installer()
        wanted = set(items)
        for environment, specs in self._environments:
            missing = {
                index: spec
                for index, spec in specs.items()
                if self._items[index] in wanted and not self._items[index].install.complete
            }
            if missing:
                installs = environment.install(list(missing.values()))
                for index, spec in missing.items():
                    self._items[index].install = installs[spec]

    def _route(self, index: int) -> Item | str:
        """An item, or the spec to hand to Spack."""
        entry = self.site_file.site.modules[index]
        item = partial(Item, entry, self.site_file.where(index))
        if entry.prefix and entry.name:
            prefix = self.site_file.path_to(entry.prefix)
            if not prefix.is_dir() and not entry.optional:
                raise BadInput(
                    f"the prefix {prefix} is not a folder; correct it, or add `optional: true` "
                    "to deploy the rest without it"
                )
            missing = "" if prefix.is_dir() else f"the folder {prefix}"
            return item(prefix_install(entry.name, prefix), missing)

        spec = Spec.parse(entry.spec or "")
        if not builds_of(spec.name) or spec.rest:
            if self.spack and not entry.wheel:
                return entry.spec or ""
            raise BadInput(_needs_spack(spec, entry))
        build = select_build(spec)
        providers = {wanted: self._provider(wanted) for wanted in build.line.depends}
        # Spack knows neither the site's own prefixes nor its wheels.
        if self.spack and not (entry.wheel or build.line.supplied or any(providers.values())):
            return str(Spec(build.package, build.line.version, True, build.variants))
        wheel, missing = self._supplied_wheel(build, entry)
        if lacking := [wanted for wanted, provider in providers.items() if not provider]:
            missing = " and ".join(f"a `prefix` entry with `provides: {w}`" for w in lacking)
        sha256 = entry.wheel.sha256 if entry.wheel else ""
        return item(
            locked_install(build, self.root.store, sha256),
            missing,
            list(filter(None, providers.values())),
            partial(ensure_installed, build, self.root.store, wheel, sha256),
        )

    def _provider(self, wanted: str) -> Entry | None:
        """The oldest that will do, as it is the closest to what the wheel was built against."""
        offers = [(Spec.parse(e.provides), e) for e in self.site_file.site.modules if e.provides]
        fit = [offer for offer in offers if Spec.parse(wanted).admits(offer[0])]
        return min(fit, key=lambda offer: version_order(offer[0].version))[1] if fit else None

    def _supplied_wheel(self, build: Build, entry: Entry) -> tuple[Path | None, str]:
        """The file, or a description of what is missing."""
        if not build.line.supplied:
            if entry.wheel:
                raise BadInput(f"{build.spec} comes from the index; remove `wheel`")
            return None, ""
        if not entry.wheel:
            return None, f"the file {build.line.supplied}, given as `wheel: {{file:, sha256:}}`"
        if is_complete(store_prefix(build, self.root.store, entry.wheel.sha256)):
            return None, ""
        path = self.site_file.path_to(entry.wheel.file)
        if not path.is_file():
            return None, f"the file {path}"
        if (actual := file_sha256(path)) != entry.wheel.sha256:
            raise BadInput(
                f"{path} has the wrong hash: {actual}. Get the file again, or correct `sha256`"
            )
        if path.suffix != ".whl":
            raise BadInput(f"keep the wheel's own file name, such as {build.line.supplied}")
        return path, ""

    def _solve(self, specs: Mapping[int, str]) -> None:
        scopes = [self.site_file.path_to(scope) for scope in self.site_file.site.spack_config]
        if specs and (missing := [scope for scope in scopes if not scope.is_dir()]):
            where = self.site_file.document.where(("spack_config",))
            raise BadInput(f"{where}: {missing[0]} is not a folder of Spack settings")
        cluster, node = self.site_file.cluster, None
        if node_type := cluster.jobs.build_node_type:
            node = BuildNode(cluster, node_type, self.root.logs / "build")
        target = node.target if node else ""
        keys = {
            i: request_key(spec, Spec.parse(spec).name, scopes, target) for i, spec in specs.items()
        }
        installs = {
            index: self.solved[key]
            for index, key in keys.items()
            if key in self.solved and Path(self.solved[key].prefix).is_dir()
        }
        # Reuse would answer a changed lock with the old install, so locked builds solve afresh.
        for locked in (True, False):
            group = {
                index: spec
                for index, spec in specs.items()
                if index not in installs and bool(builds_of(Spec.parse(spec).name)) == locked
            }
            if group and self.spack:
                environment = SpackEnvironment(
                    self.spack, [*dict.fromkeys(group.values())], scopes, None if locked else node
                )
                try:
                    answers = environment.solve(fresh=locked)
                except BadInput as error:
                    places = ", ".join(self.site_file.where(index) for index in group)
                    raise BadInput(f"{places}: {error}") from None
                installs |= {index: answers[spec] for index, spec in group.items()}
                self._environments.append((environment, group))
        for index, install in installs.items():
            entry, where = self.site_file.site.modules[index], self.site_file.where(index)
            self._items[index] = Item(entry, where, install, spack_request=keys[index])


def _needs_spack(spec: Spec, entry: Entry) -> str:
    if entry.wheel:
        return "`wheel` goes only with the name, version and variants of a locked application"
    hint = did_you_mean(spec.name, locked_packages())
    return (
        f"'{spec}' needs Spack, which is switched off or not found{hint or '.'} Put `spack` on "
        f"PATH or set SPACK_ROOT. Without it there are: {', '.join(locked_packages())}"
    )
