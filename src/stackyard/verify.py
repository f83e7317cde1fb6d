"""Runs checks, here or on the cluster. `stackyard verify` runs them on what is live."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from stackyard import check, progress
from stackyard.audit import audit
from stackyard.cluster_checks import run_checks_on_cluster
from stackyard.jobs.schedulers import scheduler_of
from stackyard.manifest import CheckResult, Manifest
from stackyard.root import Root


def check_tree(
    trees: Path, names: Iterable[str], manifest: Manifest, root: Root, on_cluster: bool
) -> check.Results:
    """`trees` is the folder that holds the module trees: the root, or a staged generation."""
    names, subject = sorted(names), check.Subject(trees, manifest)
    if on_cluster:
        scheduler_of(manifest.cluster)
    modules = [manifest.modules[name] for name in names if name in manifest.modules]
    audits = {}
    # Before any check runs, so that an install is first seen as it was made.
    with progress.step(f"Examining {len(modules)} installs", len(modules)) as advance:
        for module in modules:
            audits[module.name] = (audit(module, manifest.cluster, root),)
            advance(1)
    run = run_checks_on_cluster if on_cluster else check.run_checks
    return {n: (*found, *audits.get(n, ())) for n, found in run(names, subject, root.logs).items()}


def verify(root: Root, only: Sequence[str], on_cluster: bool) -> check.Results:
    with root.changing():
        manifest = root.require_live()
        names = manifest.names
        chosen = {build.name for name in only for build in names.builds[names.resolve(name)]}
        results = check_tree(root.path, chosen or names.builds, manifest, root, on_cluster)
        if not only and root.was_edited():
            advice = f"files in {root.current} were edited by hand; the next deploy undoes that"
            results["the live generation"] = (
                CheckResult(name="files", outcome="failed", output=advice),
            )
        return results
