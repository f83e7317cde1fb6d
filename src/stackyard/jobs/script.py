"""Works out what a module's job must ask for, and writes its script."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from stackyard.base.errors import BadInput, did_you_mean
from stackyard.base.templates import render
from stackyard.jobs.schedulers import Job, scheduler_of
from stackyard.model.accelerators import Card, CardNeeds
from stackyard.model.cluster import Cluster
from stackyard.model.hardware import Needs, NodeType, fit_nodes
from stackyard.model.module import Module
from stackyard.model.names import Names
from stackyard.model.units import clock, size


def job_script(
    name: str,
    command: str,
    job: Job,
    names: Names,
    cluster: Cluster,
    root: Path,
    node_type: str | None = None,
    *,
    also_load: Sequence[str] = (),
    card_model: str | None = None,
) -> str:
    """`command` is shell text. `also_load` may name modules from outside this site."""
    scheduler = scheduler_of(cluster)
    name, build = _choose_build(names.resolve(name), names, job)
    needs = build.needs
    for other in also_load:
        if other in names:
            needs = names.preferred(other).needs.together_with(needs)
    if card_model:
        card = _card_of_model(card_model, cluster)
        if needs.card and not needs.card.accepts(card):
            raise BadInput(f"{name} needs {needs.card}. {needs.card.otherwise}")
        needs = needs.together_with(Needs(card=CardNeeds(kind=card.kind, models=(card.model,))))
        job = replace(job, cards=job.cards or card.count)
    elif job.cards and not needs.card:
        raise BadInput(f"{name} needs no card; say which model you want with --card")
    job = place(needs, job, cluster, node_type)
    return render(
        "jobs/job.sh",
        directive=scheduler.directive,
        options=scheduler.options(job),
        init=root / "init.sh",
        names=[*also_load, name],
        command=scheduler.launcher(job, command) + command,
    )


def _card_of_model(model: str, cluster: Cluster) -> Card:
    cards = {node.card.model.lower(): node.card for node in cluster.nodes.values() if node.card}
    if model.lower() not in cards:
        known = ", ".join(card.model for card in cards.values()) or "none"
        raise BadInput(f"no node type has a {model} card; the site's cards are: {known}")
    return cards[model.lower()]


def _choose_build(name: str, names: Names, job: Job) -> tuple[str, Module]:
    """The name to load, and the least demanding build that it may come to."""
    builds = names.builds[name]
    usable = [build for build in builds if bool(build.needs.gpu) == bool(job.gpus)]
    if job.gpus and not usable:
        siblings = names.builds.get(builds[0].short_name or "", [])
        others = [build.name for build in siblings if build.needs.gpu]
        way_out = f"use {others[0]}" if others else "leave out --gpus"
        raise BadInput(f"{name} is a CPU build, and can use 0 GPUs; {way_out}")
    usable = usable or builds
    usable = [build for build in usable if bool(build.needs.card) == bool(job.cards)] or usable
    # A short name would follow the node, which may have a GPU that this job did not ask for.
    return usable[0].name if len(usable) == 1 and len(builds) > 1 else name, usable[-1]


def place(needs: Needs, job: Job, cluster: Cluster, node_type: str | None = None) -> Job:
    """Completes a job with the site's defaults and the request that keeps it off unfit nodes."""
    settings = cluster.jobs
    job = replace(
        job,
        gpus=job.gpus or int(bool(needs.gpu)),
        cards=job.cards or int(bool(needs.card)),
        seconds=job.seconds or settings.time,
        account=job.account or settings.account,
    )
    if job.seconds and settings.max_time and job.seconds > settings.max_time:
        raise BadInput(f"jobs may run for at most {clock(settings.max_time)} here")
    if node_type and node_type not in cluster.nodes:
        hint = did_you_mean(node_type, cluster.nodes) or f"; there are {', '.join(cluster.nodes)}"
        raise BadInput(f"this site has no node type '{node_type}'{hint}")
    if not cluster.nodes:
        return job

    offered = {node_type: cluster.nodes[node_type]} if node_type else cluster.nodes
    fit = list(fit_nodes(needs, offered).values())
    if not fit:
        lacking = "; ".join(f"{n} lacks {', '.join(t.lacks(needs))}" for n, t in offered.items())
        raise BadInput(f"no node type can run this build: {lacking}")
    fit = _large_enough(fit, job.cores, lambda node: node.cores, "{} cores".format)
    fit = _large_enough(fit, job.gpus, lambda n: n.gpu.count if n.gpu else 0, "{} GPUs".format)
    fit = _large_enough(fit, job.cards, lambda n: n.card.count if n.card else 0, "{} cards".format)
    if job.cards:
        # Cards of two models are two resources, and a job can ask for only one.
        job = replace(job, card=fit[0].card)
        fit = [node for node in fit if node.card == job.card]
    fit = _large_enough(
        fit, job.megabytes or 0, lambda n: n.memory, lambda m: f"{size(m)} of memory"
    )
    most = max(node.count or job.nodes for node in fit)
    if job.nodes > most:
        raise BadInput(f"{job.nodes} nodes are too many: the limit for one node type is {most}")
    fit = [node for node in fit if job.nodes <= (node.count or job.nodes)]

    runs_anywhere = not any(node.lacks(needs) for node in cluster.nodes.values())
    if runs_anywhere and not (node_type or job.gpus or job.cards):
        return job
    requests = list(dict.fromkeys(node.request for node in fit))
    either = scheduler_of(cluster).either(requests) if len(requests) > 1 else None
    # A type with no request of its own cannot be told from the unfit ones.
    return replace(job, request=either or next(filter(None, requests), ""))


def _large_enough(
    nodes: Sequence[NodeType],
    wanted: int,
    amount: Callable[[NodeType], int | None],
    words: Callable[[int], str],
) -> list[NodeType]:
    """An amount that the site leaves out is no limit."""
    if enough := [node for node in nodes if (has := amount(node)) is None or has >= wanted]:
        return enough
    limit = max(amount(node) or 0 for node in nodes)
    raise BadInput(f"cannot ask for {words(wanted)}: a suitable node has at most {words(limit)}")
