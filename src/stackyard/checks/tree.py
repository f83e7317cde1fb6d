"""Runs every kind of check on a module tree: its installs' files, and then the loads."""

from collections.abc import Iterable
from pathlib import Path

from stackyard.base import progress
from stackyard.checks import check
from stackyard.checks.cluster_checks import run_checks_on_cluster
from stackyard.checks.inspection import inspect_install
from stackyard.checks.programs import programs_check
from stackyard.jobs.schedulers import scheduler_of
from stackyard.model.manifest import Manifest
from stackyard.root.layout import Root


def check_tree(
    trees: Path, names: Iterable[str], manifest: Manifest, root: Root, on_cluster: bool
) -> check.Results:
    """Check these names in `trees`, which is the root or a staged generation."""
    names = sorted(names)
    if on_cluster:
        scheduler_of(manifest.cluster)
    modules = [manifest.modules[name] for name in names if name in manifest.modules]
    inspected = {}
    # Before any check runs, so that an install is first seen as it was made.
    with progress.step(f"Examining {len(modules)} installs", len(modules)) as advance:
        for module in modules:
            inspected[module.name] = (inspect_install(module, manifest, root),)
            advance(1)
    extended = {
        module.name: module.model_copy(update={"checks": module.checks + programs_check(module)})
        for module in modules
    }
    subject = check.Subject(
        trees, manifest.model_copy(update={"modules": manifest.modules | extended})
    )
    run = run_checks_on_cluster if on_cluster else check.run_checks
    return {
        n: (*found, *inspected.get(n, ()))
        for n, found in run(names, subject, root.check_logs).items()
    }
