"""Grid Engine: its options and commands."""

import getpass
import shlex
from collections.abc import Sequence
from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.jobs.job import Job
from stackyard.jobs.schedulers.base import Scheduler, State, differing_values
from stackyard.model.units import clock, size


class GridEngine(Scheduler):
    title = "Grid Engine"
    directive = "#$"
    submit_command = "qsub"
    cancel_command = "qdel"
    resource_request = "-l {kind}={count}"

    def options(self, job: Job) -> list[str]:
        # Grid Engine refuses a job name that starts with a digit.
        name = job.name if job.name[0].isalpha() else f"job-{job.name}"
        options = ["-S /bin/bash", "-cwd", f"-N {name}", *self._resources(job)]
        if job.seconds:
            options.append(f"-l h_rt={clock(job.seconds)}")
        if job.megabytes:
            per_slot = -(-job.megabytes // job.cores)
            options.append(f"-l {self.settings.memory_resource}={size(per_slot)}")
        return [*options, *self.settings.options]

    def _resources(self, job: Job) -> list[str]:
        options = []
        if job.cores * job.nodes > 1:
            key = "multi_node_environment" if job.nodes > 1 else "parallel_environment"
            if not (environment := getattr(self.settings, key)):
                raise BadInput(
                    f"this site names no `jobs: {key}`, so such a job cannot be asked for"
                )
            options.append(f"-pe {environment} {job.cores * job.nodes}")
        options += self._placement(job)
        if job.account:
            options.append(f"-A {job.account}")
        return options

    def either(self, requests: Sequence[str]) -> str | None:
        """Join queues, or values of one resource. Flags such as `-l haswell` cannot be joined."""
        if shared := differing_values(r"(-l \w+=)((?!(?i:true|false)$)[A-Za-z][\w.-]*)", requests):
            return shared[0] + shlex.quote("|".join(shared[1]))
        if shared := differing_values(r"(-q )([\w.@-]+)", requests):
            return shared[0] + ",".join(shared[1])
        return None

    def submit(self, script: Path, log: str) -> str:
        # Without -w e, a job that no node can ever run is accepted, and waits for good.
        command = ["qsub", "-terse", "-V", "-w", "e", "-j", "y", "-o", log, script.name]
        return self._run(command, script.parent).split()[-1]

    def state(self, job_id: str) -> State:
        for row in map(str.split, self._run(["qstat", "-u", getpass.getuser()]).splitlines()):
            if row[:1] == [job_id]:
                return "broken" if "E" in row[4] else "queued" if "q" in row[4] else "running"
        return "gone"

    def interactive(self, job: Job) -> str:
        return " ".join([self.settings.interactive or "qrsh", *self._resources(job)])
