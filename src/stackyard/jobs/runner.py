"""Runs jobs of our own to their end, and leaves none behind."""

import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from stackyard.base import progress
from stackyard.base.errors import WorkFailed, last_lines
from stackyard.base.templates import render
from stackyard.jobs.job import Job
from stackyard.jobs.schedulers import JobId, Scheduler, scheduler_of
from stackyard.model.cluster import Cluster
from stackyard.model.units import clock

LOG = "job.log"
STATUS = "job.status"
# A file that a job wrote can take this long to show on another NFS client.
FILE_DELAY_SECONDS = 60
# A scheduler that restarts is silent for a while, and its jobs carry on.
SILENCE_SECONDS = 300
LONGEST_PAUSE_SECONDS = 10


@dataclass(frozen=True)
class Task:
    job: Job
    # On a file system that compute nodes share.
    folder: Path
    commands: str


@dataclass(frozen=True)
class Ending:
    kind: Literal["done", "failed", "rejected", "queued too long"]
    detail: str = ""


@dataclass
class _Submitted:
    task: Task
    id: JobId
    # When it was submitted, or last seen running.
    since: float
    last_answer: float
    last_seen: float

    def log(self) -> str:
        path = self.task.folder / LOG
        return f"\n{last_lines(path.read_text(errors='replace'), 30)}" if path.exists() else ""


def run_tasks(tasks: Mapping[str, Task], cluster: Cluster) -> dict[str, Ending]:
    """Submit every task, wait for them all, and return how each one ended."""
    scheduler = scheduler_of(cluster)
    endings: dict[str, Ending] = {}
    active: dict[str, _Submitted] = {}
    try:
        for key, task in tasks.items():
            try:
                with _uninterrupted():
                    active[key] = _submit(task, scheduler)
                progress.say(f"Submitted job {active[key].id} for {key}")
            except WorkFailed as error:
                endings[key] = Ending("rejected", f"the job was rejected: {error}")
        with progress.step(f"Waiting for {scheduler.title}", len(active)) as advance:
            pause = 0.5
            while active:
                time.sleep(pause := min(pause * 1.2, LONGEST_PAUSE_SECONDS))
                for key in list(active):
                    if ending := _ending(active[key], scheduler, cluster.jobs.queue_limit):
                        endings[key] = ending
                        del active[key]
                        advance(1)
    finally:
        with _uninterrupted():
            for submitted in active.values():
                _cancel(submitted, scheduler)
    return endings


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back, so that no job exists whose id we do not know."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _submit(task: Task, scheduler: Scheduler) -> _Submitted:
    task.folder.mkdir(parents=True, exist_ok=True)
    for name in (LOG, STATUS):
        (task.folder / name).unlink(missing_ok=True)
    script = task.folder / "job.sh"
    job = replace(task.job, output=LOG)
    scheduler.ask_about(job)
    if job.nodes > 1:
        # Slurm would queue it for good on a cluster that has too few nodes.
        scheduler.require_room(job)
    options = scheduler.options(job)
    script.write_text(
        render(
            "jobs/task.sh", directive=scheduler.directive, options=options, task=task, status=STATUS
        )
    )
    job_id, now = scheduler.submit(script.absolute(), job, task.folder), time.monotonic()
    return _Submitted(task, job_id, now, now, now)


def _cancel(submitted: _Submitted, scheduler: Scheduler) -> None:
    try:
        scheduler.cancel(submitted.id)
        progress.say(f"Cancelled job {submitted.id}")
    except WorkFailed as error:
        progress.say(f"Could not cancel job {submitted.id}: {error}")


def _ending(submitted: _Submitted, scheduler: Scheduler, queue_limit: int) -> Ending | None:
    """Say how a job ended, or return None while it is still queued or running."""
    status_file, label = submitted.task.folder / STATUS, f"job {submitted.id}"
    if status_file.exists() and (status := status_file.read_text().strip()):
        if status == "0":
            return Ending("done")
        return Ending("failed", f"{label} ended with status {status}{submitted.log()}")

    now = time.monotonic()
    try:
        state = scheduler.state(submitted.id)
    except WorkFailed:
        if now - submitted.last_answer > SILENCE_SECONDS:
            raise
        return None
    submitted.last_answer = now
    if state == "gone":
        if now - submitted.last_seen < FILE_DELAY_SECONDS:
            return None
        return Ending("failed", f"{label} was ended before it finished{submitted.log()}")
    submitted.last_seen = now
    if state == "running":
        submitted.since = now
    if state == "broken":
        _cancel(submitted, scheduler)
        return Ending(
            "failed", f"{label} could not start; can its node reach {status_file.parent}?"
        )
    if state == "queued" and now - submitted.since > queue_limit:
        _cancel(submitted, scheduler)
        return Ending("queued too long", f"{label} was still queued after {clock(queue_limit)}")
    return None
