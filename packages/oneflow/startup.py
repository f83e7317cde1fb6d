"""Runs around `import oneflow`, which is when OneFlow's processes find each other."""

import os
import subprocess
import sys

WORLD = ("WORLD_SIZE", "RANK", "LOCAL_RANK", "MASTER_ADDR", "MASTER_PORT")


def before_import():
    """The tasks that srun or mpirun has started make one world, unless the user describes one."""
    if any(map(os.environ.get, WORLD)):
        return
    tasks = _open_mpi_tasks() or _slurm_tasks()
    if tasks:
        job = os.environ.get("SLURM_JOB_ID") or os.environ.get("JOB_ID") or 0
        # Jobs and steps that share a node must not share a port.
        port = 20000 + (int(job) * 16 + int(os.environ.get("SLURM_STEP_ID", 0))) % 12000
        os.environ.update(zip(WORLD, [*tasks, _first_host(), str(port)], strict=True))


def _tasks(*names):
    values = [os.environ.get(name, "") for name in names]
    return values if all(values) and values[0] != "1" else None


def _open_mpi_tasks():
    return _tasks("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK")


def _slurm_tasks():
    return _tasks("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID")


def _first_host():
    if int(os.environ.get("SLURM_JOB_NUM_NODES", 1)) > 1:
        through_srun = not _open_mpi_tasks()
        nodes = os.environ["SLURM_STEP_NODELIST" if through_srun else "SLURM_JOB_NODELIST"]
        return subprocess.check_output(["scontrol", "show", "hostnames", nodes], text=True).split()[
            0
        ]
    if int(os.environ.get("NHOSTS", 1)) > 1:
        raise RuntimeError(f"on several Grid Engine hosts, set {', '.join(WORLD)} yourself")
    return "127.0.0.1"


def after_import(oneflow):
    import oneflow_config

    oneflow.config = sys.modules["oneflow.config"] = oneflow_config
    oneflow_config.apply_defaults()
