"""Runs right after `import torch`, and lets a job's tasks form a process group."""

import os
import sys
from urllib.parse import parse_qsl, urlparse

import _stackyard_tasks as tasks

RANKS = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


def after_import(torch):
    if not (tasks.this_task() and torch.distributed.is_available()):
        return
    tasks.when_required(RANKS, _describe_ranks)
    # Every way to the default process group ends in this handler, which reads the variables.
    handlers = sys.modules["torch.distributed.rendezvous"]._rendezvous_handlers
    from_variables = handlers["env"]

    def with_variables(url, **options):
        _describe_world(dict(parse_qsl(urlparse(url).query)))
        return from_variables(url, **options)

    handlers["env"] = with_variables


def _describe_ranks():
    """Set the ranks as torchrun would. LOCAL_RANK is what programs take for their GPU's number."""
    if task := tasks.task_unless_described("RANK", "WORLD_SIZE"):
        tasks.set_defaults(
            RANK=task.rank,
            WORLD_SIZE=task.size,
            LOCAL_RANK=tasks.gpu_number(task),
            LOCAL_WORLD_SIZE=task.local_size,
        )


def _describe_world(given):
    """Set what is missing, unless the program's own arguments describe another world."""
    task = tasks.task_unless_described("RANK", "WORLD_SIZE")
    if not task:
        return
    ours = {"rank": str(task.rank), "world_size": str(task.size)}
    if any(given.get(name, value) != value for name, value in ours.items()):
        return
    _describe_ranks()
    if not (os.environ.get("MASTER_ADDR") and os.environ.get("MASTER_PORT")):
        host, port = tasks.meet(task)[0]
        tasks.set_defaults(MASTER_ADDR=host, MASTER_PORT=port)
