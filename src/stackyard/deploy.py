"""The one way through: site file, installs, modules, files, checks, published generation."""

from collections.abc import Sequence
from dataclasses import dataclass

from stackyard import check
from stackyard.catalogue import Catalogue, build_catalogue, refuse_clashes
from stackyard.cluster_checks import node_types_for
from stackyard.describe import describe
from stackyard.errors import BadInput, WorkFailed
from stackyard.jobs.schedulers import scheduler_of
from stackyard.launchers import ensure_launchers
from stackyard.manifest import Manifest
from stackyard.module import Module
from stackyard.module_tool import choose_module_tool
from stackyard.names import Names, folder_of, parents_of
from stackyard.render.init import render_init
from stackyard.render.modulefiles import modulefile_paths, render_trees
from stackyard.render.pages import render_pages
from stackyard.report import Report, compare
from stackyard.root import Root
from stackyard.routes.choose import Router
from stackyard.routes.spack import find_spack
from stackyard.routes.user_tool import user_tool_item
from stackyard.site import SiteFile
from stackyard.verify import check_tree


@dataclass(frozen=True)
class Request:
    site_file: SiteFile
    root: Root
    only: Sequence[str] = ()
    use_spack: bool = True
    # Ask Spack again, even about entries that have not changed.
    refresh: bool = False
    on_cluster: bool = False


class Deployment:
    """What a request would publish. Making one solves and validates, and writes nothing."""

    def __init__(self, request: Request) -> None:
        self.request, self.root = request, request.root
        self.cluster = request.site_file.cluster
        self.live = self.root.live() or Manifest()
        self.tool = choose_module_tool(request.site_file, self.root)
        spack = find_spack() if request.use_spack and request.site_file.site.use_spack else None
        solved = {} if request.refresh else self.live.solved
        self.router = Router(request.site_file, self.root, spack, solved)
        self.items = self.router.resolve()
        publish_tool = request.site_file.site.publish_tool
        if publish_tool or (publish_tool is None and self.cluster.scheduler != "none"):
            self.items.append(user_tool_item(self.root.store))
        self.on_cluster = request.on_cluster or self.cluster.jobs.check_on_cluster
        if self.on_cluster:
            scheduler_of(self.cluster)
        self.catalogue = build_catalogue(self.items, self.cluster, self.root)
        self.selected = self._select(self.catalogue)

    def _select(self, catalogue: Catalogue) -> set[str]:
        if not self.request.only:
            # An interpreter is published for the applications that load it, not for its own sake.
            listed = [name for name, item in catalogue.items.items() if not item.automatic]
            ready = catalogue.with_everything_loaded_by(set(listed) & set(catalogue.modules))
            return ready.union(listed)
        names = Names({n: describe(i.install, i.entry) for n, i in catalogue.items.items()})
        wanted = [names.builds[names.resolve(name)] for name in self.request.only]
        for name, builds in zip(self.request.only, wanted, strict=True):
            if all(build.name in catalogue.waiting_for for build in builds):
                raise BadInput(f"{name} is waiting for {catalogue.waiting_for[builds[-1].name]}")
        chosen = [build.name for builds in wanted for build in builds]
        return catalogue.with_everything_loaded_by(set(chosen) & set(catalogue.modules))

    @property
    def waiting_for(self) -> dict[str, str]:
        return {n: cause for n, cause in self.catalogue.waiting_for.items() if n in self.selected}

    def install(self) -> None:
        self.tool.ensure_installed(self.root)
        ready = self.selected.intersection(self.catalogue.modules)
        self.router.install([self.catalogue.items[name] for name in sorted(ready)])
        # Spack can tell a package's environment only now.
        self.catalogue = build_catalogue(self.items, self.cluster, self.root)
        for name in ready:
            ensure_launchers(self.catalogue.modules[name], self.cluster)

    def manifest(self) -> Manifest:
        ours = {n: m for n, m in self.catalogue.modules.items() if n in self.selected}
        modules = ours
        if self.request.only:
            redefaulted = {folder_of(name) for name, module in ours.items() if module.default}
            modules = {
                name: module.model_copy(update={"default": False})
                if folder_of(name) in redefaulted
                else module
                for name, module in self.live.modules.items()
            } | ours
            refuse_clashes(modules, {})
        unavailable = self._unavailable(Names(modules))
        waiting = {*self.waiting_for, *(self.live.waiting if self.request.only else ())}
        solved = {i.spack_request: i.install for i in self.items if i.spack_request}
        return Manifest(
            cluster=self.cluster,
            modules=dict(sorted(modules.items())),
            unavailable=unavailable,
            waiting=tuple(name for name in unavailable if name in waiting),
            solved={key: install for key, install in solved.items() if install.complete},
            module_tool=str(self.tool.home),
        )

    def _unavailable(self, names: Names) -> dict[str, str]:
        advice = "Run `module avail` to see what there is."
        earlier = Names(self.live.modules).builds
        reasons = self.live.unavailable | {n: f"{n} was withdrawn. {advice}" for n in earlier}
        for name, cause in self.waiting_for.items():
            reasons[name] = f"{name} is not installed yet: it waits for {cause}. {advice}"
        kept: dict[str, str] = {}
        files = set(names.builds)
        folders = {parent for name in files for parent in parents_of(name)}
        for name, reason in sorted(reasons.items()):
            if name not in folders and files.isdisjoint([name, *parents_of(name)]):
                kept[name] = reason
                files.add(name)
        return kept

    def files(self, manifest: Manifest) -> dict[str, str]:
        trees = render_trees(
            Names(manifest.modules), manifest.unavailable, manifest.cluster, self.root.path
        )
        return trees | render_init(self.root.path, self.tool.init_folder)

    def to_check(self, manifest: Manifest, differing: set[str]) -> set[str]:
        """The changed names, and those that load one."""
        builds = Names(manifest.modules).builds
        changed = {
            name
            for name, choices in builds.items()
            if not differing.isdisjoint(modulefile_paths(name))
            or any(self.live.modules.get(build.name) != build for build in choices)
            or manifest.module_tool != self.live.module_tool
            or (self.on_cluster and name in self.selected and self._never_ran_in_a_job(choices[0]))
        }
        while users := {
            name
            for name in builds.keys() - changed
            if any(not changed.isdisjoint(build.loads) for build in builds[name])
        }:
            changed |= users
        return changed

    def check_and_publish(self) -> Report:
        root, manifest = self.root, self.manifest()
        files = self.files(manifest)
        differing = root.differing(files)
        changed = self.to_check(manifest, differing)
        results = {n: self.live.results.get(n, ()) for n in Names(manifest.modules).builds}
        generation = None
        root.clear_staging()
        try:
            if changed:
                root.stage(files)
                results |= check_tree(root.staging, changed, manifest, root, self.on_cluster)
                if failed := check.failures(results, root.logs):
                    raise WorkFailed(f"nothing was published, because checks failed:\n{failed}")
            manifest = manifest.model_copy(update={"results": results})
            # The pages quote the checks, so they come last.
            pages = render_pages(manifest, root.path)
            if differing or manifest != self.live or root.differing(pages):
                root.stage(pages if changed else files | pages)
                generation = root.publish(manifest)
        finally:
            root.clear_staging()
        report = compare(self.live, manifest, changed, self.waiting_for)
        return report.model_copy(update={"generation": generation})

    def _never_ran_in_a_job(self, module: Module) -> bool:
        results = self.live.results.get(module.name, ())
        ran = any(result.node_type and result.outcome == "passed" for result in results)
        return not ran and bool(node_types_for(module, self.cluster))


def plan(request: Request) -> Report:
    deployment = Deployment(request)
    manifest = deployment.manifest()
    changed = deployment.to_check(manifest, request.root.differing(deployment.files(manifest)))
    return compare(deployment.live, manifest, changed, deployment.waiting_for)


def deploy(request: Request) -> Report:
    root = request.root
    root.require_writable()
    deployment = Deployment(request)
    with root.writing():
        if (root.live() or Manifest()) != deployment.live:
            deployment = Deployment(request)  # Someone else published while we waited.
        deployment.install()
        return deployment.check_and_publish()
