"""Slurm: its options and commands."""

import getpass
import shlex
from collections.abc import Sequence
from pathlib import Path

from stackyard.jobs.job import Job
from stackyard.jobs.schedulers.base import Scheduler, State, differing_values
from stackyard.model.units import clock, size


class Slurm(Scheduler):
    title = "Slurm"
    directive = "#SBATCH"
    submit_command = "sbatch"
    cancel_command = "scancel"
    resource_request = "--gres={kind}:{count}"
    launcher = "srun"

    def options(self, job: Job) -> list[str]:
        options = [f"--job-name={job.name}", f"--nodes={job.nodes}", "--ntasks-per-node=1"]
        options += self._resources(job)
        if job.seconds:
            options.append(f"--time={clock(job.seconds)}")
        if job.megabytes:
            options.append(f"--mem={size(job.megabytes)}")
        return [*options, *self.settings.options]

    def _resources(self, job: Job) -> list[str]:
        options = [f"--cpus-per-task={job.cores}"]
        options += self._placement(job)
        if job.account:
            options.append(f"--account={job.account}")
        return options

    def either(self, requests: Sequence[str]) -> str | None:
        if shared := differing_values(r"(--constraint[= ]|-C )([\w.-]+)", requests):
            return shared[0] + shlex.quote("|".join(shared[1]))
        if shared := differing_values(r"(--partition[= ]|-p )([\w.-]+)", requests):
            return shared[0] + ",".join(shared[1])
        return None

    def submit(self, script: Path, log: str) -> str:
        command = ["sbatch", "--parsable", "--export=ALL", f"--output={log}", script.name]
        return self._run(command, script.parent).strip().partition(";")[0]

    def state(self, job_id: str) -> State:
        listing = self._run(
            ["squeue", "--noheader", "--all", "-u", getpass.getuser(), "-o", "%i %T"]
        )
        for row in map(str.split, listing.splitlines()):
            if row[:1] == [job_id]:
                return "running" if row[1] in ("RUNNING", "COMPLETING") else "queued"
        return "gone"

    def interactive(self, job: Job) -> str:
        return " ".join([self.settings.interactive or "srun", *self._resources(job), "--pty bash"])
