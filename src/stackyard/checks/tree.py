"""Runs every kind of check on a module tree: its installs' files, and then the loads."""

from collections.abc import Iterable
from pathlib import Path

from stackyard.base import progress
from stackyard.checks import check
from stackyard.checks.cluster_checks import run_checks_on_cluster
from stackyard.checks.inspection import inspect_install
from stackyard.checks.programs import programs_check
from stackyard.jobs.schedulers import scheduler_of
from stackyard.model.manifest import CheckResult, Manifest
from stackyard.root.layout import Root
from stackyard.root.restricted import is_out_of_reach, restricted_behind, whole_checks

ALL_CHECKS = "all checks"


def check_tree(
    trees: Path, names: Iterable[str], manifest: Manifest, root: Root, on_cluster: bool
) -> check.Results:
    """Check these names in `trees`, which is the root or a staged generation."""
    if on_cluster:
        scheduler_of(manifest.cluster)
    unchecked = {name: (why,) for name in names if (why := barred_check(name, manifest))}
    names = sorted(set(names) - unchecked.keys())
    modules = [manifest.modules[name] for name in names if name in manifest.modules]
    inspected, runnable = {}, dict(manifest.modules)
    # Before any check runs, so that an install is first seen as it was made.
    with progress.step(f"Examining {len(modules)} installs", len(modules)) as advance:
        for module in modules:
            inspected[module.name] = (inspect_install(module, manifest, root),)
            checks = whole_checks(module) + programs_check(module)
            runnable[module.name] = module.model_copy(update={"checks": checks})
            advance(1)
    run = run_checks_on_cluster if on_cluster else check.run_checks
    results = run(names, check.Subject(trees, manifest.with_modules(runnable)), root.check_logs)
    return unchecked | {n: (*found, *inspected.get(n, ())) for n, found in results.items()}


def barred_check(name: str, manifest: Manifest) -> CheckResult | None:
    """The result for a name that this administrator cannot check, for want of a licence."""
    for module in filter(is_out_of_reach, restricted_behind(name, manifest)):
        cause = f"the administrator was not in the group {module.group}"
        return CheckResult(name=ALL_CHECKS, outcome="not checked here", output=cause)
    return None
