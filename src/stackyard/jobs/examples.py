"""The jobs that the pages show and that checks run."""

from dataclasses import replace

from stackyard.jobs.job import Job
from stackyard.model.cluster import Cluster
from stackyard.model.hardware import Needs, fit_nodes

MULTI_NODE_CHECK = "multi-node example"
EXAMPLE_SECONDS = 3600
EXAMPLE_MEGABYTES = 6 * 1024
TASKS_ON_EACH_NODE = 2


def with_time_and_memory(job: Job, needs: Needs, cluster: Cluster) -> Job:
    """State a time and a memory size that every node type fit for the build can give."""
    sizes = [node.memory for node in fit_nodes(needs, cluster.nodes).values() if node.memory]
    seconds = cluster.jobs.time or cluster.jobs.within_limit(EXAMPLE_SECONDS)
    return replace(job, seconds=seconds, megabytes=min([EXAMPLE_MEGABYTES, *sizes]))


def two_node_job(name: str, needs: Needs, cluster: Cluster) -> Job:
    """Return a small job on two nodes, in which each task has a core and an accelerator."""
    fit = fit_nodes(needs, cluster.nodes).values()
    tasks = TASKS_ON_EACH_NODE
    for kind in needs.accelerators if fit else ():
        tasks = min(tasks, max(node.accelerators[kind].count for node in fit))
    accelerators = dict.fromkeys(needs.accelerators, tasks)
    job = Job(name, cores=tasks, nodes=2, tasks=tasks, accelerators=accelerators)
    return with_time_and_memory(job, needs, cluster)
