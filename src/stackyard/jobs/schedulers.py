"""Grid Engine and Slurm behind one interface."""

import getpass
import re
import shlex
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stackyard.base.errors import BadInput, WorkFailed, last_lines
from stackyard.model.accelerators import Card
from stackyard.model.cluster import Cluster
from stackyard.model.fields import expand
from stackyard.model.units import clock, size

COMMAND_TIMEOUT_SECONDS = 120
State = Literal["queued", "running", "broken", "gone"]


@dataclass(frozen=True)
class Job:
    """Cores, GPUs, cards and memory are for each node."""

    name: str = "job"
    cores: int = 1
    gpus: int = 0
    nodes: int = 1
    seconds: int | None = None
    megabytes: int | None = None
    account: str | None = None
    # The site's own words for the node types that will do.
    request: str = ""
    cards: int = 0
    card: Card | None = None


class Scheduler(ABC):
    title: str
    directive: str
    submit_command: str
    # How to ask for a number of a countable resource.
    resource_request: str
    cancel_command: str

    def __init__(self, cluster: Cluster) -> None:
        self.settings = cluster.jobs

    @abstractmethod
    def options(self, job: Job) -> list[str]:
        """The header of a job script, one option to a line."""

    @abstractmethod
    def either(self, requests: Sequence[str]) -> str | None:
        """One request that any of these node types satisfies, if there is a way to say so."""

    @abstractmethod
    def submit(self, script: Path, log: str) -> str:
        """Submit from the script's folder with this environment, and return the job's id."""

    @abstractmethod
    def state(self, job_id: str) -> State: ...

    @abstractmethod
    def interactive(self, job: Job) -> str:
        """The command that starts a shell on a compute node."""

    def launcher(self, job: Job, command: str) -> str:
        """What goes before a command so that it runs on each of the job's nodes."""
        return ""

    def cancel(self, job_id: str) -> None:
        self._run([self.cancel_command, job_id])

    def _placement(self, job: Job) -> list[str]:
        options = [job.request]
        if job.gpus:
            options.append(self._counted("gpu", job.gpus, self.settings.gpu_request))
        if job.card:
            options.append(self._counted(job.card.kind, job.cards, job.card.request))
        return list(filter(None, options))

    def _counted(self, kind: str, count: int, chosen: str | None) -> str:
        if chosen is None:
            return self.resource_request.format(kind=kind, count=count)
        return expand(chosen, gpus=str(count), cards=str(count))

    def _run(self, command: list[str], folder: Path | None = None) -> str:
        try:
            result = subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=COMMAND_TIMEOUT_SECONDS,
                # Ctrl-C must not end a submission between its acceptance and our reading its id.
                start_new_session=True,
            )
        except FileNotFoundError:
            raise WorkFailed(f"{command[0]} is not on PATH; run this on a submit host") from None
        except subprocess.TimeoutExpired:
            raise WorkFailed(f"{command[0]} did not answer; is {self.title} running?") from None
        if result.returncode:
            raise WorkFailed(f"{command[0]} failed:\n{last_lines(result.stderr + result.stdout)}")
        return result.stdout


def _values_of(pattern: str, requests: Sequence[str]) -> tuple[str, list[str]] | None:
    """The shared start and the differing values, where all requests have the same form."""
    found = [match for request in requests if (match := re.fullmatch(pattern, request))]
    if len(found) != len(requests) or len({match[1] for match in found}) != 1:
        return None
    return found[0][1], [match[2] for match in found]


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
        """Values of one resource can be alternatives. Flags such as `-l haswell` cannot."""
        if shared := _values_of(r"(-l \w+=)((?!(?i:true|false)$)[A-Za-z][\w.-]*)", requests):
            return shared[0] + shlex.quote("|".join(shared[1]))
        if shared := _values_of(r"(-q )([\w.@-]+)", requests):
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


class Slurm(Scheduler):
    title = "Slurm"
    directive = "#SBATCH"
    submit_command = "sbatch"
    cancel_command = "scancel"
    resource_request = "--gres={kind}:{count}"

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
        if shared := _values_of(r"(--constraint[= ]|-C )([\w.-]+)", requests):
            return shared[0] + shlex.quote("|".join(shared[1]))
        if shared := _values_of(r"(--partition[= ]|-p )([\w.-]+)", requests):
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

    def launcher(self, job: Job, command: str) -> str:
        if job.nodes == 1 or command.split()[0] in ("srun", "mpirun", "mpiexec"):
            return ""
        # Some releases of srun do not take the cores of a task from the job.
        return f"srun --cpus-per-task={job.cores} "


def scheduler_of(cluster: Cluster) -> Scheduler:
    if cluster.scheduler == "none":
        raise BadInput("this site has no scheduler; set `scheduler: sge` or `slurm` and deploy")
    return GridEngine(cluster) if cluster.scheduler == "sge" else Slurm(cluster)
