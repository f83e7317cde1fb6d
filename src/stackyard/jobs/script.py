"""Chooses the build that a job loads, and writes the job's script."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.base.templates import render
from stackyard.jobs.job import Job
from stackyard.jobs.launchers import launched
from stackyard.jobs.placement import place
from stackyard.jobs.schedulers import scheduler_of
from stackyard.model.accelerators import GPU, Card, CardNeeds
from stackyard.model.cluster import Cluster
from stackyard.model.hardware import Needs
from stackyard.model.manifest import Manifest
from stackyard.model.module import Module
from stackyard.model.names import Names


@dataclass(frozen=True)
class Work:
    """What a job script loads and runs, and where the user wants it to run."""

    module: str
    # Shell text.
    command: str
    # Loaded first. These may be modules from outside this site.
    also_load: Sequence[str] = ()
    node_type: str | None = None
    # Accelerators whose kind follows from the modules, or from `card_model`.
    cards: int = 0
    card_model: str | None = None


def job_script(work: Work, job: Job, manifest: Manifest, root: Path) -> str:
    """Write the script that asks for `job` on fit nodes and does `work` there."""
    names, cluster = manifest.names, manifest.cluster
    scheduler = scheduler_of(cluster)
    name, build = _choose_build(names.resolve(work.module), names, job, bool(work.cards))
    needs = build.needs
    for other in work.also_load:
        if other in names:
            needs = names.preferred(other).needs.together_with(needs)
    needs, job = _with_cards(name, work, needs, job, cluster)
    job = place(needs, job, cluster, work.node_type)
    return render(
        "jobs/job.sh",
        directive=scheduler.directive,
        options=scheduler.options(job),
        init=root / "init.sh",
        names=[*work.also_load, name],
        command=launched(work.command, job, scheduler.launcher),
    )


def _with_cards(
    name: str, work: Work, needs: Needs, job: Job, cluster: Cluster
) -> tuple[Needs, Job]:
    """Turn --card and --cards into a need and a count of one kind of accelerator."""
    count = work.cards
    if work.card_model:
        card = _card_of_model(work.card_model, cluster)
        if needs.card and not needs.card.accepts(card):
            raise BadInput(f"{name} needs {needs.card}. {needs.card.otherwise}")
        needs = needs.together_with(Needs(card=CardNeeds(kind=card.kind, models=(card.model,))))
        count = count or card.count
    if not count:
        return needs, job
    if not needs.card:
        raise BadInput(f"{name} needs no card; say which model you want with --card")
    return needs, replace(job, accelerators={**job.accelerators, needs.card.kind: count})


def _card_of_model(model: str, cluster: Cluster) -> Card:
    cards = {node.card.model.lower(): node.card for node in cluster.nodes.values() if node.card}
    if model.lower() not in cards:
        known = ", ".join(card.model for card in cards.values()) or "none"
        raise BadInput(f"no node type has a {model} card; the site's cards are: {known}")
    return cards[model.lower()]


def _choose_build(name: str, names: Names, job: Job, wants_card: bool) -> tuple[str, Module]:
    """Return the name to load, and the least demanding build that loading it can give."""
    builds, wants_gpu = names.builds[name], GPU in job.accelerators
    usable = [build for build in builds if bool(build.needs.gpu) == wants_gpu]
    if wants_gpu and not usable:
        siblings = names.builds.get(builds[0].short_name or "", [])
        others = [build.name for build in siblings if build.needs.gpu]
        way_out = f"use {others[0]}" if others else "leave out --gpus"
        raise BadInput(f"{name} is a CPU build, and can use 0 GPUs; {way_out}")
    usable = usable or builds
    usable = [build for build in usable if bool(build.needs.card) == wants_card] or usable
    # A short name would follow the node, which may have a GPU that this job did not ask for.
    return usable[0].name if len(usable) == 1 and len(builds) > 1 else name, usable[-1]
