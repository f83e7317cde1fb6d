"""Runs right after `import tensorflow`, on every Python from 2.7 on."""

import functools
import os

POOLS = {
    "intra_op_parallelism_threads": "TF_NUM_INTRAOP_THREADS",
    "inter_op_parallelism_threads": "TF_NUM_INTEROP_THREADS",
}


def after_import(tensorflow):
    """TensorFlow 2 reads the thread variables itself. Before that, only a ConfigProto counts."""
    if not hasattr(tensorflow, "Session"):
        return
    # Session and InteractiveSession both start here.
    base = tensorflow.Session.__bases__[0]
    start = base.__init__

    @functools.wraps(start)
    def start_with_job_threads(self, target="", graph=None, config=None):
        settings = tensorflow.ConfigProto()
        if isinstance(config, tensorflow.ConfigProto):
            settings.CopyFrom(config)
        elif config is not None:
            return start(self, target, graph, config)
        for pool, variable in POOLS.items():
            threads = os.environ.get(variable, "")
            if threads.isdigit() and not getattr(settings, pool):
                setattr(settings, pool, int(threads))
                config = settings
        return start(self, target, graph, config)

    base.__init__ = start_with_job_threads
