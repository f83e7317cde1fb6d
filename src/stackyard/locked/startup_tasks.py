"""Tells a process which task of a job it is. Installed as _stackyard_tasks.py, for Python 2.7 too.

An application's startup.py plugs in here: `this_task` gives the ranks, `meet` the addresses, and
`before_calling` and `when_required` put both off until the program asks for distribution.
"""

import os
import sys

from _stackyard_startup import read

GPUS = "CUDA_VISIBLE_DEVICES"
# Holds the task's own GPUs and the node's, once they are divided.
_DIVIDED = "__STACKYARD_GPUS"
_SLURM_BINDS_GPUS = ("SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_NTASKS_PER_GPU")


class Task(object):
    """One of the processes that a launcher started. `local_` counts those on this node."""

    def __init__(self, launcher, rank, size, local_rank, local_size):
        self.launcher = launcher
        self.rank, self.size = rank, size
        self.local_rank, self.local_size = local_rank, local_size

    def share_of(self, devices):
        """Return this task's part of a node's devices. With too few, neighbours share one."""
        start = self.local_rank * len(devices) // self.local_size
        return devices[start : start + max(len(devices) // self.local_size, 1)]


def count(name):
    """Return a variable's value as a whole number, or 0."""
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0


def job_id():
    """Return the scheduler's number for this job, or nothing outside a job."""
    return os.environ.get("SLURM_JOB_ID") or os.environ.get("JOB_ID", "")


def _open_mpi():
    names = ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")
    return [count("OMPI_COMM_WORLD_" + name) for name in names]


def _hydra():
    """Read the variables of the mpirun that MPICH and Intel MPI have."""
    return [count(name) for name in ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS")]


def _srun():
    size, nodes = count("SLURM_STEP_NUM_TASKS"), count("SLURM_STEP_NUM_NODES") or 1
    # Written like 4(x2),3 for three nodes.
    on_each = []
    for part in os.environ.get("SLURM_STEP_TASKS_PER_NODE", "").split(","):
        tasks, _, repeats = part.rstrip(")").partition("(x")
        if (tasks + repeats).isdigit():
            on_each += [int(tasks)] * int(repeats or 1)
    node = count("SLURM_NODEID")
    local_size = on_each[node] if node < len(on_each) else -(-size // nodes)
    return count("SLURM_PROCID"), size, count("SLURM_LOCALID"), local_size


def _job_script():
    """Read the variables of our own scripts, which start the tasks under Grid Engine."""
    hosts, rank = os.environ.get("STACKYARD_TASK_HOSTS", "").split(), count("STACKYARD_TASK")
    if "STACKYARD_TASK" not in os.environ or rank >= len(hosts):
        return 0, 0, 0, 0
    return rank, len(hosts), hosts[:rank].count(hosts[rank]), hosts.count(hosts[rank])


# An mpirun starts its helpers with srun, so its tasks inherit srun's variables. It goes first.
_LAUNCHERS = (("mpirun", _open_mpi), ("mpirun", _hydra), ("srun", _srun), ("script", _job_script))


def this_task():
    """Return this process's place among a launcher's tasks, or None if it is alone."""
    for launcher, numbers in _LAUNCHERS:
        task = Task(launcher, *numbers())
        if task.size and task.local_size:
            return task if task.size > 1 else None
    return None


def task_unless_described(rank_variable, size_variable):
    """Return `this_task`, or None if these variables of a framework describe another world."""
    task = this_task()
    for name, ours in ((rank_variable, task.rank), (size_variable, task.size)) if task else ():
        if os.environ.get(name, "") not in ("", str(ours)):
            return None
    return task


def set_defaults(**variables):
    """Set the variables that the user has not."""
    for name, value in variables.items():
        if not os.environ.get(name):
            os.environ[name] = str(value)


def grid_engine_hosts():
    """Return the job's hosts, each with its slots."""
    rows = [row.split() for row in read(os.environ.get("PE_HOSTFILE", "")).splitlines()]
    return [(row[0], int(row[1])) for row in rows if len(row) > 1 and row[1].isdigit()]


def _first_host(task):
    import re

    if task.size == task.local_size:
        return "127.0.0.1"
    nodes = os.environ.get(
        "SLURM_STEP_NODELIST" if task.launcher == "srun" else "SLURM_JOB_NODELIST"
    )
    # Slurm writes node[01-04,07],other.
    slurm = re.sub(r"\[(\d+)[^]]*]", r"\1", nodes).split(",") if nodes else []
    hosts = slurm or os.environ.get("STACKYARD_TASK_HOSTS", "").split()
    hosts = hosts or [host for host, _ in grid_engine_hosts()]
    first = os.environ.get("STACKYARD_FIRST_HOST") or (hosts and hosts[0])
    if not first:
        raise RuntimeError("no scheduler names the host of task 0; set STACKYARD_FIRST_HOST to it")
    return first


def meet(task):
    """Wait for all the tasks, and return a host and a free port for each, in the order of ranks."""
    import _stackyard_meeting

    names = ["SLURM_JOB_ID", "JOB_ID", "SGE_TASK_ID"]
    names += {"srun": ["SLURM_STEP_ID"], "mpirun": ["PMIX_NAMESPACE"]}.get(task.launcher, [])
    launch = [str(os.getuid()), str(task.size)] + [os.environ.get(name, "") for name in names]
    return _stackyard_meeting.meet(task, _first_host(task), "/".join(launch))


def before_calling(owner, name, prepare):
    """Make the function `owner.name` call `prepare` first, with a dictionary of its arguments.

    `prepare` may add to that dictionary.
    """
    import functools
    import inspect

    function = getattr(owner, name)

    @functools.wraps(function)
    def prepared(*positional, **named):
        call = inspect.signature(function).bind_partial(*positional, **named)
        prepare(call.arguments)
        return function(*call.args, **call.kwargs)

    setattr(owner, name, prepared)


def when_required(names, supply):
    """Call `supply` when the program reads one of these variables as os.environ[NAME].

    A program that cannot do without its rank has asked for distribution. Libraries that only look
    whether a rank is set, with `in` or `get`, must find none: they would join independent tasks.
    """
    plain = type(os.environ)

    class Environment(plain):
        def __getitem__(self, name):
            try:
                return plain.__getitem__(self, name)
            except KeyError:
                # `in`, `get` and `setdefault` come here too, from the file that defines Mapping.
                if name not in names or "Mapping" in sys._getframe(1).f_globals.get("__all__", ()):
                    raise
            supply()
            return plain.__getitem__(self, name)

    os.environ.__class__ = Environment


def take_own_gpus():
    """Hide the GPUs of the node's other tasks, unless Slurm or the user has divided them."""
    task = this_task()
    if not (task and task.local_size > 1 and job_id()) or has_own_gpus():
        return
    if os.environ.get("STACKYARD_SHARE_GPUS") == "1" or os.environ.get("LOCAL_RANK"):
        return
    granted = os.environ.get("SGE_HGR_gpu", "").split()  # noqa: SIM112
    listed = os.environ.get(GPUS, ",".join(name for name in granted if name.isdigit()))
    gpus = listed.split(",")
    allocated = count("SLURM_GPUS_ON_NODE") or len(granted) or len(gpus)
    if len(gpus) == allocated > 1 and not any(map(os.environ.get, _SLURM_BINDS_GPUS)):
        os.environ[GPUS] = ",".join(task.share_of(gpus))
        os.environ[_DIVIDED] = os.environ[GPUS] + " " + listed


def has_own_gpus():
    """Say whether `take_own_gpus` has acted, in this process or in its parent."""
    return os.environ.get(_DIVIDED, "").split()[:1] == [os.environ.get(GPUS)]


def show_all_gpus():
    """Undo `take_own_gpus`, for a framework that divides a node's GPUs itself."""
    if has_own_gpus():
        os.environ[GPUS] = os.environ.pop(_DIVIDED).split()[1]
        os.environ["STACKYARD_SHARE_GPUS"] = "1"


def visible_gpus():
    """Return how many GPUs this task is limited to, or 0 if nothing says."""
    return len([name for name in os.environ.get(GPUS, "").split(",") if name])


def gpu_number(task):
    """Return the number of this task's GPU among those that it sees."""
    return 0 if has_own_gpus() else task.local_rank % (visible_gpus() or task.local_size)
