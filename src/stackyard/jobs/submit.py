"""Submits a user's job script."""

import tempfile
from pathlib import Path

from stackyard.base.errors import BadInput
from stackyard.jobs.schedulers import JobId, Scheduler
from stackyard.jobs.script import Script


def submit_script(script: Script, scheduler: Scheduler) -> JobId:
    """Submit from the current folder. The scheduler keeps its own copy of the script."""
    folder = Path(script.job.output or "").parent
    # The scheduler would accept such a job, and then have nowhere to say why it failed.
    if "%" not in str(folder) and not folder.is_dir():
        raise BadInput(f"--output: there is no folder {folder}; make it first")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "job.sh")
        path.write_bytes(script.encoded(scheduler))
        return scheduler.submit(path, script.job, Path.cwd())
