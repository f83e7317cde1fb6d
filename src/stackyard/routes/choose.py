"""Decides each entry's route, and carries its install out when asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stackyard.base.errors import BadInput, did_you_mean
from stackyard.base.parallel import run_all
from stackyard.config.collection import Collection
from stackyard.config.site import Entry, SiteFile
from stackyard.model.manifest import Install
from stackyard.model.spec import Spec
from stackyard.root.layout import Root
from stackyard.routes.build_node import BuildNode
from stackyard.routes.item import Item
from stackyard.routes.locked import locked_item, providers_of
from stackyard.routes.prefix import prefix_install
from stackyard.routes.spack import SpackEnvironment, request_key
from stackyard.routes.spack_environment import environment_items

PARALLEL_INSTALLS = 4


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
        problems, for_spack, others = [], {}, {}
        for index in range(len(self.site_file.site.modules)):
            try:
                routed = self._route(index)
            except BadInput as error:
                problems.append(f"{self.site_file.where(index)}: {error}")
                continue
            if isinstance(routed, Item):
                self._items[index] = routed
            elif isinstance(routed, str):
                for_spack[index] = routed
            else:
                others[index] = routed
        if problems:
            raise BadInput("\n".join(problems))
        self._solve(for_spack)
        groups = others | {index: [item] for index, item in self._items.items()}
        return [item for _, group in sorted(groups.items()) for item in group]

    def install(self, items: Sequence[Item]) -> None:
        """One failure does not stop the others, so the next deploy has less to do."""
        run_all([item.run_installer for item in items if item.run_installer], PARALLEL_INSTALLS)
        wanted = set(items)
        for environment, specs in self._environments:
            missing = {
                index: spec
                for index, spec in specs.items()
                if self._items[index] in wanted and not self._items[index].install.complete
            }
            if missing:
                installs = environment.install(list(missing.values()))
                # The others may share what was just built, such as an interpreter.
                for index, spec in specs.items():
                    item = self._items[index]
                    item.install = installs[spec]
                    if item.interpreter and item.install.interpreter:
                        item.interpreter.install = item.install.interpreter

    def _route(self, index: int) -> Item | list[Item] | str:
        """The entry's items, or the spec to hand to Spack."""
        entry = self.site_file.site.modules[index]
        where = self.site_file.where(index)
        if entry.environment:
            folder = self.site_file.path_to(entry.environment)
            return environment_items(
                folder, entry, where, self.spack, self.solved, self.site_file.collection
            )
        if entry.prefix and entry.name:
            prefix = self.site_file.path_to(entry.prefix)
            if not prefix.is_dir() and not entry.optional:
                raise BadInput(
                    f"the prefix {prefix} is not a folder; correct it, or add `optional: true` "
                    "to deploy the rest without it"
                )
            missing = "" if prefix.is_dir() else f"the folder {prefix}"
            return Item(entry, where, prefix_install(entry.name, prefix), waiting_for=missing)

        if self.spack and (wanted := spec_for_spack(entry, self.site_file)):
            return wanted
        spec = Spec.parse(entry.spec or "")
        if not self.site_file.collection.builds_of(spec.name) or spec.rest:
            raise BadInput(_needs_spack(spec, entry, self.site_file.collection))
        return locked_item(
            self.site_file.collection.select(spec), entry, where, self.site_file, self.root.store
        )

    def _solve(self, specs: Mapping[int, str]) -> None:
        scopes = self.site_file.spack_scopes
        if specs and (missing := [scope for scope in scopes if not scope.is_dir()]):
            where = self.site_file.document.where(("spack_config",))
            raise BadInput(f"{where}: {missing[0]} is not a folder of Spack settings")
        cluster, node = self.site_file.cluster, None
        if node_type := cluster.jobs.build_node_type:
            node = BuildNode(cluster, node_type, self.root.logs / "build")
        target = node.target if node else ""
        keys = {
            i: request_key(spec, Spec.parse(spec).name, scopes, target, self.site_file.collection)
            for i, spec in specs.items()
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
                if index not in installs
                and bool(self.site_file.collection.builds_of(Spec.parse(spec).name)) == locked
            }
            if group and self.spack:
                environment = SpackEnvironment(
                    self.spack,
                    [*dict.fromkeys(group.values())],
                    scopes,
                    None if locked else node,
                    self.site_file.collection,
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
            self._items[index] = Item.from_spack(
                entry, where, install, self.site_file.collection, keys[index]
            )


def spec_for_spack(entry: Entry, site_file: SiteFile) -> str:
    """Empty where Spack cannot help: it knows neither the site's own prefixes nor its wheels."""
    if not entry.spec or entry.wheel:
        return ""
    spec = Spec.parse(entry.spec)
    if not site_file.collection.builds_of(spec.name) or spec.rest:
        return entry.spec
    build = site_file.collection.select(spec)
    lacks_wheel = build.line.supplied and not build.line.from_source
    if lacks_wheel or any(providers_of(build, site_file).values()):
        return ""
    return str(Spec(build.package, build.line.version, True, build.variants))


def _needs_spack(spec: Spec, entry: Entry, collection: Collection) -> str:
    if entry.wheel:
        return "`wheel` goes only with the name, version and variants of a locked application"
    hint = did_you_mean(spec.name, collection.locked_packages())
    return (
        f"'{spec}' needs Spack, which is switched off or not found{hint or '.'} Put `spack` on "
        f"PATH or set SPACK_ROOT. Without it there are: {', '.join(collection.locked_packages())}"
    )
