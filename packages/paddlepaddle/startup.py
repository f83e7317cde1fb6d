"""Runs right before `import paddle`, which is when Paddle reads its FLAGS_ variables."""

import glob
import os
import re


def before_import():
    if not os.environ.get("FLAGS_selected_xpus"):
        cards = allocated_cards()
        if cards:
            os.environ["FLAGS_selected_xpus"] = ",".join(map(str, cards))


def allocated_cards():
    """Paddle's numbers for this job's cards. Empty outside a job."""
    visible = os.environ.get("XPU_VISIBLE_DEVICES")
    if visible:
        # The runtime numbers the visible cards from zero.
        return list(range(len(visible.split(","))))
    # Grid Engine's resource map named xpu holds the cards' own numbers.
    granted = re.findall(r"\d+", os.environ.get("SGE_HGR_xpu", ""))
    if granted:
        return sorted(map(int, granted))
    if not (os.environ.get("SLURM_JOB_ID") or os.environ.get("JOB_ID")):
        return []
    # Slurm names no generic resource in the environment, but lets a job open only its own.
    devices = filter(_can_open, glob.glob("/dev/xpu[0-9]*"))
    return sorted(int(re.search(r"\d+", device).group()) for device in devices)


def _can_open(device):
    try:
        os.close(os.open(device, os.O_RDWR))
    except OSError:
        return False
    return True
