"""Runs right after `import jax`, and lets a job's tasks find each other."""

import os

import _stackyard_tasks as tasks


def after_import(jax):
    if tasks.this_task():
        tasks.before_calling(jax.distributed, "initialize", _describe_processes)


def _describe_processes(arguments):
    """Fill in the arguments that the user has given neither directly nor by a variable.

    JAX's own detection knows no Grid Engine, and gives all the steps of a Slurm job one port.
    """

    def default(name, value):
        if arguments.get(name) is None:
            arguments[name] = value

    task = tasks.this_task()
    # JAX would take the GPU that has the local rank, though a task sees only its own.
    narrowed = tasks.has_own_gpus() or 0 < tasks.visible_gpus() < task.local_size
    if narrowed and not os.environ.get("JAX_LOCAL_DEVICE_IDS"):
        default("local_device_ids", list(range(tasks.visible_gpus())))
    ours = {"num_processes": task.size, "process_id": task.rank}
    differs = any(arguments.get(name) not in (None, value) for name, value in ours.items())
    if differs or arguments.get("cluster_detection_method"):
        return
    for name, value in ours.items():
        default(name, value)
    if not (arguments.get("coordinator_address") or os.environ.get("JAX_COORDINATOR_ADDRESS")):
        host, port = tasks.meet(task)[0]
        arguments["coordinator_address"] = f"{host}:{os.environ.get('JAX_COORDINATOR_PORT', port)}"
