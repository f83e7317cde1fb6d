"""Writes a job's script: the request, the loads, and the command under its launcher."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.base.templates import render
from stackyard.jobs.builds import choose_build, needs_together, with_cards
from stackyard.jobs.job import Job
from stackyard.jobs.launchers import LAUNCHERS, OwnLauncher, own_launcher
from stackyard.jobs.placement import place
from stackyard.jobs.schedulers import Scheduler, scheduler_of
from stackyard.model.manifest import Manifest
from stackyard.model.module import Module, Owner
from stackyard.model.names import Names, build_variable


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
    # The folder of a venv. None stands for the one that the job inherits, and "" for none.
    venv: str | None = None


@dataclass(frozen=True)
class Script:
    # Complete, with the site's defaults and the request for fit nodes.
    job: Job
    # Everything below the scheduler's options.
    body: str

    def text(self, scheduler: Scheduler) -> str:
        options = scheduler.options(self.job)
        return render("jobs/job.sh", directive=scheduler.directive, options=options, body=self.body)

    def encoded(self, scheduler: Scheduler) -> bytes:
        """Return the script as bytes, in which an argument that is not UTF-8 survives too."""
        return self.text(scheduler).encode(errors="surrogateescape")


def plan_script(work: Work, job: Job, manifest: Manifest, root: Path) -> Script:
    """Work out the script that asks for `job` on fit nodes and does `work` there.

    It is for this node's architecture, which the user's venvs and programs are for, unless only
    the other can run it.
    """
    node = manifest.cluster.nodes.get(work.node_type or "")
    refusals = []
    for machine in [node.machine] if node else manifest.machines:
        try:
            return _plan_for(machine, work, job, manifest.on(machine), root)
        except BadInput as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _plan_for(machine: str, work: Work, job: Job, manifest: Manifest, root: Path) -> Script:
    names, cluster = manifest.names, manifest.cluster
    scheduler = scheduler_of(cluster)
    wanted = names.resolve(work.module)
    name, build = choose_build(wanted, names, job, bool(work.cards), machine)
    needs = needs_together(build, work.also_load, names)
    needs, job = with_cards(name, work.cards, work.card_model, needs, job, cluster)
    own = own_launcher(work.command, job.nodes)
    job = place(needs, _with_tasks(job, own), cluster, work.node_type)
    # A vendor's folder under its only name has no identity beyond what the script already says.
    is_logged = build.owner is not Owner.VENDOR or len(names.builds[wanted]) > 1
    setup = render(
        "jobs/set-up.sh",
        init=root / "init.sh",
        names=[*work.also_load, name],
        logged=_build_name(name, build, names) if is_logged else "",
        has_programs="PATH" in build.environment.prepend,
        venv=work.venv,
    ).rstrip()
    command = work.command
    if not own and (launcher := scheduler.launcher(job, build.mpi)):
        command = LAUNCHERS[launcher](job, command, setup)
    variables = scheduler.variables(job, own.program if own else None)
    return Script(job, "\n\n".join(filter(None, ["\n".join(variables), setup, command])))


def _build_name(name: str, build: Module, names: Names) -> str:
    """Return shell text for the full name of the build that loading `name` has given."""
    is_short = names.builds[name][0].name != name
    return f"${{{build_variable(build.application)}:-{name}}}" if is_short else name


def _with_tasks(job: Job, own: OwnLauncher | None) -> Job:
    """Settle the tasks and cores of each node. Either can follow from the other."""
    if job.tasks and job.cores % job.tasks:
        raise BadInput(
            f"{job.tasks} tasks cannot share {job.cores} cores evenly; --cores counts for the "
            f"whole node, so give a multiple of {job.tasks}"
        )
    if own and not job.tasks and 0 < own.node_tasks <= job.cores:
        return replace(job, tasks=own.node_tasks, cores=job.cores - job.cores % own.node_tasks)
    return job
