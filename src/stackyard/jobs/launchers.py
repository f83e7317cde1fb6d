"""Launchers: the programs that start a command on each of a job's nodes."""

from collections.abc import Callable

from stackyard.jobs.job import Job

# Returns the words that go before the command.
Launcher = Callable[[Job], list[str]]
_LAUNCHER_PROGRAMS = ("srun", "mpirun", "mpiexec")


def _srun(job: Job) -> list[str]:
    # Some releases of srun do not take the cores of a task from the job.
    return ["srun", f"--cpus-per-task={job.cores}"]


LAUNCHERS: dict[str, Launcher] = {"srun": _srun}


def launched(command: str, job: Job, launcher: str | None) -> str:
    """Put the named launcher before `command`, unless it needs none or brings its own."""
    if not launcher or job.nodes == 1 or command.split()[0] in _LAUNCHER_PROGRAMS:
        return command
    return " ".join([*LAUNCHERS[launcher](job), command])
