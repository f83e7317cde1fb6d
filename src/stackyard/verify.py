"""Runs checks, here or on the cluster. `stackyard verify` runs them on what is live."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from stackyard import check
from stackyard.cluster_checks import run_checks_on_cluster
from stackyard.jobs.schedulers import scheduler_of
from stackyard.manifest import Manifest
from stackyard.names import Names
from stackyard.render.init import render_init
from stackyard.root import Root


def check_tree(
    trees: Path, names: Iterable[str], manifest: Manifest, root: Root, on_cluster: bool
) -> check.Results:
    """`trees` is the folder that holds the module trees: the root, or a staged generation."""
    init = render_init(trees, Path(manifest.module_tool, "init"))["init.sh"]
    if not on_cluster:
        return check.run_checks(names, manifest.modules, init, root.logs)
    scheduler_of(manifest.cluster)
    return run_checks_on_cluster(names, manifest.modules, init, root.logs, manifest.cluster)


def verify(root: Root, only: Sequence[str], on_cluster: bool) -> check.Results:
    root.require_live()
    with root.writing():
        manifest = root.require_live()
        names = Names(manifest.modules)
        chosen = {build.name for name in only for build in names.builds[names.resolve(name)]}
        return check_tree(root.path, chosen or names.builds, manifest, root, on_cluster)
