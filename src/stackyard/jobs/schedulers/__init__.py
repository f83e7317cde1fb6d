"""The batch schedulers, by their names in a site file. Each has one file in this folder."""

from stackyard.base.errors import BadInput
from stackyard.jobs.schedulers.base import JobId, Scheduler
from stackyard.jobs.schedulers.grid_engine import GridEngine
from stackyard.jobs.schedulers.slurm import Slurm
from stackyard.model.cluster import Cluster

__all__ = ["SCHEDULERS", "JobId", "Scheduler", "scheduler_of"]

SCHEDULERS: dict[str, type[Scheduler]] = {"sge": GridEngine, "slurm": Slurm}


def scheduler_of(cluster: Cluster) -> Scheduler:
    """Return the site's scheduler, or refuse a site that has none."""
    if cluster.scheduler not in SCHEDULERS:
        raise BadInput("this site has no scheduler; set `scheduler: sge` or `slurm` and deploy")
    return SCHEDULERS[cluster.scheduler](cluster.jobs)
