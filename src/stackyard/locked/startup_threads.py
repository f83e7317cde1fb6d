"""Sizes thread pools by the job. Installed as _stackyard_threads.py, for Python 2.7 too."""

import os

from _stackyard_startup import read

LIBRARY_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def _count(name):
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0


def allocated_cores():
    """Zero where neither a job nor an affinity mask limits this process."""
    if _count("NHOSTS") > 1:
        host = os.uname()[1].split(".")[0]
        rows = [row.split() for row in read(os.environ.get("PE_HOSTFILE", "")).splitlines()]
        slots = sum(int(row[1]) for row in rows if len(row) > 1 and row[0].split(".")[0] == host)
    else:
        slots = _count("NSLOTS")
    shares_node = _count("SLURM_STEP_NUM_TASKS") > max(_count("SLURM_STEP_NUM_NODES"), 1)
    slurm = _count("SLURM_CPUS_PER_TASK") or (1 if shares_node else _count("SLURM_CPUS_ON_NODE"))
    if slurm or slots:
        return slurm or slots
    mask = read("/proc/self/status").partition("Cpus_allowed:")[2].partition("\n")[0]
    allowed = bin(int(mask.strip().replace(",", "") or "0", 16)).count("1")
    return allowed if allowed < os.sysconf("SC_NPROCESSORS_ONLN") else 0


def default_threads(thread_variables):
    names = LIBRARY_THREAD_VARIABLES + thread_variables
    # Defaults inherited from another process, say through `qsub -V`, are not the user's choice.
    for setting in os.environ.pop("__STACKYARD_THREADS", "").split():
        name, _, value = setting.partition("=")
        if os.environ.get(name) == value:
            del os.environ[name]
    cores = allocated_cores()
    unset = [name for name in names if not os.environ.get(name)]
    if cores and unset:
        os.environ.update((name, str(cores)) for name in unset)
        os.environ["__STACKYARD_THREADS"] = " ".join("%s=%d" % (name, cores) for name in unset)
