"""Launchers: the ways to start a command once for each of a job's tasks."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from stackyard.base.templates import render
from stackyard.jobs.job import Job

# Takes the job, the command, and the lines that load the modules. Returns shell text.
Launcher = Callable[[Job, str, str], str]

_PROGRAMS = ("srun", "mpirun", "mpiexec")
_TOTAL = r"-n|--?np|--ntasks"
_PER_NODE = r"--ntasks-per-node|-ppn|-perhost|--?npernode"
# The options that would otherwise be taken to have a value, or only one.
_NO_VALUE = (
    r"-[luvKOQ]|--?(label|unbuffered|verbose|exact|exclusive|overlap|overcommit|oversubscribe"
    r"|allow-run-as-root|tag-output|report-bindings|use-hwthread-cpus|prepend-rank)"
)
_TWO_VALUES = r"--?(g?mca|prtemca|g?env)"


def _srun(job: Job, command: str, _setup: str, options: str = "") -> str:
    # Slurm 22.05 and 23.02 do not pass a job's cores for each task on to srun.
    return f"srun {options}--cpus-per-task={job.task_cores} {command}"


def _mpirun(job: Job, command: str, _setup: str, options: str = "") -> str:
    # Open MPI would bind each of two tasks to one core, however many it has.
    return f"mpirun {options}-n {job.nodes * job.node_tasks} --bind-to none {command}"


def _mpirun_on_slots(job: Job, command: str, setup: str) -> str:
    """Name each task's host, as mpirun would fill all of one host's slots first."""
    if job.nodes == 1:
        return _mpirun(job, command, setup)
    return render("jobs/slots.sh", job=job, command=command, mpi=True)


def _qrsh(job: Job, command: str, setup: str) -> str:
    return render("jobs/slots.sh", job=job, command=command, setup=setup, mpi=False)


LAUNCHERS: dict[str, Launcher] = {
    "srun": _srun,
    "srun-pmix": partial(_srun, options="--mpi=pmix "),
    "srun-pmi2": partial(_srun, options="--mpi=pmi2 "),
    "mpirun": _mpirun,
    "mpirun-on-slots": _mpirun_on_slots,
    "qrsh": _qrsh,
}


@dataclass(frozen=True)
class OwnLauncher:
    """A launcher that the user's command calls itself."""

    program: str
    # How many tasks it puts on each node, or 0 if it does not say.
    node_tasks: int


def own_launcher(command: str, nodes: int) -> OwnLauncher | None:
    """Find the launcher in a command, or in the text that it gives to `bash -c`."""
    words = _words(command)
    if words[1:] and re.fullmatch(r"(.*/)?(ba|z)?sh", words[0]):
        texts = [text for flag, text in pairwise(words) if _is_dash_c(flag)]
        words = _words(texts[0]) if texts else words
    found = [
        OwnLauncher(program, _node_tasks(words[index + 1 :], nodes))
        for index, word in enumerate(words)
        if (program := word.rpartition("/")[2]) in _PROGRAMS and _is_run(words[:index])
    ]
    return max(found, key=lambda launcher: launcher.node_tasks, default=None)


def _is_dash_c(word: str) -> bool:
    return bool(re.fullmatch(r"-[a-z]*c", word))


def _words(text: str) -> list[str]:
    lexer = shlex.shlex(text.replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # Quotes that only bash reads.
        return text.split()


def _is_run(before: list[str]) -> bool:
    """Say whether the word after these is a command, as opposed to an argument."""
    starts = r"[;&|(){]+|env|time|exec|do|then|else|\w+=.*"
    return not before or bool(re.fullmatch(starts, before[-1]))


def _node_tasks(arguments: list[str], nodes: int) -> int:
    """Read the number of tasks for each node from a launcher's options."""
    total, remaining = 0, iter(arguments)
    for word in remaining:
        if not word.startswith("-"):
            break
        option, _, value = re.sub(r"^(-[A-Za-z])(\d+)$", r"\1=\2", word).partition("=")
        if not value and not re.fullmatch(_NO_VALUE, option):
            value = next(remaining, "")
        if re.fullmatch(_TWO_VALUES, option):
            next(remaining, "")
        if value.isdecimal() and re.fullmatch(_PER_NODE, option):
            return int(value)
        if value.isdecimal() and re.fullmatch(_TOTAL, option):
            total = int(value)
    return -(-total // nodes)
