"""The one way through: site file, installs, modules, files, checks, published generation."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stackyard.base.disk import flush_file_system
from stackyard.base.errors import BadInput, WorkFailed
from stackyard.base.hashing import digest
from stackyard.base.paths import own_sources
from stackyard.catalogue.join import Catalogue, build_catalogue, refuse_clashes
from stackyard.checks import check
from stackyard.checks.cluster_checks import node_types_for
from stackyard.checks.inventory import damage_in
from stackyard.checks.tree import check_tree
from stackyard.config.site import SiteFile
from stackyard.jobs.schedulers import scheduler_of
from stackyard.model.manifest import WHAT_THERE_IS, CheckResult, Manifest
from stackyard.model.module import Module, Owner
from stackyard.model.names import Names, folder_of, with_everything_loaded_by
from stackyard.operations.cautions import cautions
from stackyard.operations.report import Report, compare
from stackyard.operations.site_memory import remember_site
from stackyard.render.generation import render_modules
from stackyard.render.launcher_folders import ensure_launchers
from stackyard.render.modulefiles import modulefile_paths
from stackyard.render.pages import render_pages
from stackyard.root import store
from stackyard.root.access import access_kept_on_failure, grant_access, grant_entry
from stackyard.root.claim import claim_for
from stackyard.root.fingerprint import fingerprint
from stackyard.root.layout import Root
from stackyard.root.publishing import differing, make_live, seal, stage, staged, was_edited
from stackyard.root.writing import require_writable, writing
from stackyard.routes.module_tool import choose_module_tool
from stackyard.routes.route import Context
from stackyard.routes.router import Router
from stackyard.routes.site_locks import Relock
from stackyard.routes.spack import spack_for
from stackyard.routes.user_tool import user_tool_item

# conda's files have room for a path of 255 bytes, and an environment lies in PREFIX/conda.
LONGEST_PREFIX = 249
SKIPPED = CheckResult(name="all checks", outcome="not checked here", output="checks were off")


@dataclass(frozen=True)
class Request:
    site_file: SiteFile
    root: Root
    only: Sequence[str] = ()
    use_spack: bool = True
    # Ask Spack again, even about entries that have not changed.
    refresh: bool = False
    on_cluster: bool = False
    checks: bool = True
    # Install again whatever in the store is not as it was installed.
    repair: bool = False
    # Refuse a missing or stale lock, instead of writing it.
    locked: bool = False


class Deployment:
    """What a request would publish. Making one solves and validates, and writes nothing."""

    def __init__(self, request: Request) -> None:
        self.request, self.root = request, request.root
        site_file, site = request.site_file, request.site_file.site
        self.cluster = site_file.cluster
        try:
            self.cluster.permissions.ids()
        except BadInput as error:
            raise BadInput(f"{site_file.document.where(('permissions',))}: {error}") from None
        claim_for(self.root, self.further_names)
        self.live_number = self.root.live_number()
        # With --only, what is live stays, so a damaged manifest cannot be passed over.
        self.live = (request.only and self.root.live()) or self.root.live_or_what_is_left()
        self.tool = choose_module_tool(site_file, self.root)
        spack = spack_for(site_file, request.use_spack)
        solved = {} if request.refresh else self.live.solved
        relock = Relock.NONE if request.locked else Relock.MISSING_AND_STALE
        self.router = Router(Context(site_file, self.root, spack, solved, relock))
        self.items = self.router.resolve()
        if site.publish_tool or (site.publish_tool is None and self.cluster.scheduler != "none"):
            self.items.append(user_tool_item(self.root.store, site_file.collection))
        self.on_cluster = request.on_cluster or self.cluster.jobs.check_on_cluster
        if self.on_cluster:
            scheduler_of(self.cluster)
        self.catalogue = build_catalogue(self.items, site_file, self.root)
        self.selected = self._select(self.catalogue)
        self.to_install = {
            name
            for name, module in self.catalogue.modules.items()
            if name in self.selected and not _is_installed(module)
        }
        _refuse_long_prefixes(self.catalogue.modules[name] for name in sorted(self.to_install))

    @property
    def further_names(self) -> list[str]:
        """What this site needs at the top of its root, beyond what every site does."""
        return [self.root.usage_log.name] if self.cluster.usage_log else []

    def _select(self, catalogue: Catalogue) -> set[str]:
        if not self.request.only:
            # An interpreter is published for the applications that load it, not for its own sake.
            listed = {name for name, item in catalogue.items.items() if not item.automatic}
            return listed | with_everything_loaded_by(
                listed & catalogue.modules.keys(), catalogue.loads
            )
        names = Names(catalogue.described)
        wanted = [names.builds[names.resolve(name)] for name in self.request.only]
        for name, builds in zip(self.request.only, wanted, strict=True):
            if all(build.name in catalogue.waiting_for for build in builds):
                raise BadInput(f"{name} is waiting for {catalogue.waiting_for[builds[-1].name]}")
        chosen = {build.name for builds in wanted for build in builds}
        return with_everything_loaded_by(chosen & catalogue.modules.keys(), catalogue.loads)

    @property
    def waiting_for(self) -> dict[str, str]:
        return {n: cause for n, cause in self.catalogue.waiting_for.items() if n in self.selected}

    def install(self) -> None:
        ready = sorted(self.selected.intersection(self.catalogue.modules))
        items = [self.catalogue.items[name] for name in ready]
        before = [self.catalogue.modules[name] for name in ready]
        was_complete = all(item.install.complete for item in items)
        if self.request.repair:
            for module in before:
                if module.owner is Owner.STORE and damage_in(module, self.root):
                    store.mark_damaged(Path(module.prefix))
        self.tool.ensure_installed(self.root)
        self.router.install(items)
        for name in self.to_install.intersection(ready):
            if (module := self.catalogue.modules[name]).owner is Owner.SPACK:
                flush_file_system(Path(module.prefix))
        ours = [module for module in before if module.owner is Owner.STORE]
        if not was_complete or any(fingerprint(module) != module.fingerprint for module in ours):
            # Only now is there a fingerprint, and can Spack tell a package's environment.
            self.catalogue = build_catalogue(self.items, self.request.site_file, self.root)
        modules = [self.catalogue.modules[name] for name in ready]
        for module in modules:
            ensure_launchers(module, self.cluster)

    def manifest(self) -> Manifest:
        """Make the manifest to publish. It still holds the live generation's check results."""
        modules = {n: m for n, m in self.catalogue.modules.items() if n in self.selected}
        solved = {i.spack_request: i.install for i in self.items if i.spack_request}
        if self.request.only:
            redefaulted = {folder_of(name) for name, module in modules.items() if module.default}
            modules = {
                name: module.model_copy(update={"default": False})
                if folder_of(name) in redefaulted
                else module
                for name, module in self.live.modules.items()
            } | modules
            refuse_clashes(modules, {})
        manifest = Manifest(
            cluster=self.cluster,
            modules=dict(sorted(modules.items())),
            solved={key: install for key, install in solved.items() if install.complete},
            module_tool=str(self.tool.home),
            existing_trees=self.request.site_file.existing_trees,
            writer=digest(_code_digest(), str(self.root.path)),
        )
        reasons = {
            name: f"{name} is not installed yet: it waits for {cause}. {WHAT_THERE_IS}"
            for name, cause in self.waiting_for.items()
        }
        unavailable = self.live.unavailable_after(manifest.names, reasons)
        waiting = {*reasons, *(self.live.waiting if self.request.only else ())}
        return manifest.model_copy(
            update={
                "unavailable": unavailable,
                "waiting": tuple(name for name in unavailable if name in waiting),
                "results": {
                    name: self.live.results.get(name, ()) for name in manifest.names.builds
                },
            }
        )

    def to_check(self, manifest: Manifest, edited: set[str]) -> set[str]:
        """List the names that have changed, and every name that loads one of them."""
        builds, live = manifest.names.builds, self.live
        # Node types decide where checks run, and which glibc is too new.
        moved = manifest.module_tool != live.module_tool or self.cluster.nodes != live.cluster.nodes
        changed = {
            name
            for name, choices in builds.items()
            if moved
            or not edited.isdisjoint(modulefile_paths(name))
            or any(live.modules.get(build.name) != build for build in choices)
            or self._is_owed_a_check(name, choices[0])
        }
        users = defaultdict(list)
        for name, loaded in manifest.names.loads.items():
            for other in loaded:
                users[other].append(name)
        return with_everything_loaded_by(changed, users)

    def _is_owed_a_check(self, name: str, module: Module) -> bool:
        results = self.live.results.get(name, ())
        if not self.request.checks:
            return False
        if SKIPPED in results:
            return True
        if not (self.on_cluster and name in self.selected):
            return False
        ran = any(result.node_type and result.outcome == "passed" for result in results)
        return not ran and bool(node_types_for(module, self.cluster))

    def is_live(self, manifest: Manifest) -> bool:
        """Tell whether a deploy has nothing to do, without rendering anything."""
        return manifest == self.live and not (
            self.to_check(manifest, set()) or was_edited(self.root)
        )

    def check_and_publish(self) -> Report:
        root, manifest = self.root, self.manifest()
        if self.is_live(manifest):
            grant_access(root, manifest)
            return self.report(manifest, set())
        with staged(root):
            changed = self.to_check(manifest, stage(root, render_modules(manifest, root.path)))
            results: check.Results = dict.fromkeys(changed, (SKIPPED,))
            if changed and self.request.checks:
                results = check_tree(root.staging, changed, manifest, root, self.on_cluster)
                if failed := check.failures(results, root.check_logs):
                    raise WorkFailed(f"nothing was published, because checks failed:\n{failed}")
            manifest = manifest.model_copy(update={"results": manifest.results | results})
            # The pages quote the checks, so they come last.
            stage(root, render_pages(manifest, root.path))
            report = self.report(manifest, changed)
            number = seal(root, manifest)
        grant_access(root, manifest)
        make_live(root, number)
        return report.model_copy(update={"generation": number})

    def report(self, manifest: Manifest, changed: set[str]) -> Report:
        report = compare(self.live, manifest, changed, self.waiting_for, self.to_install)
        warnings = tuple(cautions(self.live, manifest, self.root))
        locks = tuple(self.router.locks.notes())
        return report.model_copy(update={"warnings": warnings, "locks": locks})


def _is_installed(module: Module) -> bool:
    if module.owner is Owner.STORE:
        return store.is_complete(Path(module.prefix))
    return module.is_vendors or bool(module.fingerprint)


def _refuse_long_prefixes(modules: Iterable[Module]) -> None:
    for module in modules:
        excess = len(os.fsencode(module.prefix)) - LONGEST_PREFIX
        if excess > 0 and any(kind == "conda" for kind, *_ in module.components):
            raise BadInput(
                f"{module.name} would be installed in {module.prefix}, and conda's packages take "
                f"a path of at most {LONGEST_PREFIX} bytes; choose a root that is {excess} shorter"
            )


@cache
def _code_digest() -> str:
    return digest(*map(Path.read_bytes, own_sources()))


def plan(request: Request) -> Report:
    deployment = Deployment(request)
    manifest = deployment.manifest()
    is_live = deployment.is_live(manifest)
    edited = (
        set() if is_live else differing(request.root, render_modules(manifest, request.root.path))
    )
    changed = deployment.to_check(manifest, edited)
    return deployment.report(manifest.model_copy(update={"results": {}}), changed)


def deploy(request: Request) -> Report:
    root = request.root
    require_writable(root)
    deployment = Deployment(request)
    with writing(root, deployment.cluster.permissions, deployment.further_names):
        if root.live_number() != deployment.live_number:
            deployment = Deployment(request)  # Someone else published while we waited.
        with access_kept_on_failure(root):
            if deployment.live_number is None:
                grant_entry(root, deployment.cluster.permissions)
            deployment.install()
            report = deployment.check_and_publish()
        remember_site(root, request.site_file)
        return report
