"""Chooses the build that a job loads, and adds up what its modules need."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import permutations

from stackyard.base.errors import BadInput
from stackyard.jobs.job import Job
from stackyard.model.accelerators import GPU, Card, CardNeeds
from stackyard.model.cluster import Cluster
from stackyard.model.hardware import Needs
from stackyard.model.module import Module
from stackyard.model.names import Names


def needs_together(build: Module, also_load: Sequence[str], names: Names) -> Needs:
    """Add the needs of the site's other modules in a job. Refuse two that cannot both be loaded."""
    others = [names.preferred(other) for other in also_load if other in names]
    for first, second in permutations([build, *others], 2):
        if reason := names.why_not_together(first, second):
            raise BadInput(reason)
    return reduce(Needs.together_with, (other.needs for other in others), build.needs)


def with_cards(
    name: str, count: int, model: str | None, needs: Needs, job: Job, cluster: Cluster
) -> tuple[Needs, Job]:
    """Turn --card and --cards into a need and a count of one kind of accelerator."""
    if model:
        card = _card_of_model(model, cluster)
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


def choose_build(
    name: str, names: Names, job: Job, wants_card: bool, machine: str
) -> tuple[str, Module]:
    """Return the name to load, and the least demanding build that loading it can give."""
    builds, wants_gpu = names.builds[name], GPU in job.accelerators
    own = [build for build in builds if build.needs.machine in ("", machine)] or builds
    usable = [build for build in own if bool(build.needs.gpu) == wants_gpu]
    if wants_gpu and not usable:
        siblings = names.builds.get(builds[0].short_name or "", [])
        others = [build.name for build in siblings if build.needs.gpu]
        way_out = f"use {others[0]}" if others else "leave out --gpus"
        raise BadInput(f"{name} is a CPU build, and can use 0 GPUs; {way_out}")
    usable = usable or own
    usable = [build for build in usable if bool(build.needs.card) == wants_card] or usable
    # A short name would follow the node, which may have a GPU that this job did not ask for.
    return usable[0].name if len(usable) == 1 and len(builds) > 1 else name, usable[-1]
