"""`python in_oneflow.py PROBE`: runs inside the OneFlow module, and prints what it saw as JSON."""

import inspect
import json
import os
import struct
import sys
import time
from pathlib import Path

import numpy
import oneflow
import oneflow.config as config
from oneflow.core.record import record_pb2
from oneflow.framework import c_api_util


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return type(error).__name__


def run_graph():
    class Doubler(oneflow.nn.Graph):
        def build(self, tensor):
            return tensor * 2

    Doubler()(oneflow.ones(2)).numpy()


def calls(arguments):
    functions = {
        name: [
            str(inspect.signature(getattr(config, name))),
            outcome(getattr(config, name), *given),
        ]
        for name, given in arguments.items()
    }
    run_graph()
    fields = ("reserved_device_mem_mbyte", "enable_tensor_float_32_compute")
    return {
        "functions": functions,
        "session": {field: getattr(c_api_util.CurrentResource(), field) for field in fields},
        "variables": {
            name: value
            for name, value in os.environ.items()
            if name.startswith(("ONEFLOW_COMM", "ONEFLOW_EP", "ONEFLOW_THREAD"))
        },
    }


def write_records():
    record = record_pb2.OFRecord()
    record.feature["data"].float_list.value.extend([1.0] * 2**14)
    data = record.SerializeToString()
    os.makedirs("records")
    Path("records/part-0").write_bytes((struct.pack("q", len(data)) + data) * 64)


def working_threads(threads):
    """How many of these threads wake up while a batch is decoded."""

    def switches():
        texts = [Path(f"/proc/self/task/{thread}/status").read_text() for thread in threads]
        return [text.partition("voluntary_ctxt_switches:")[2] for text in texts]

    time.sleep(0.5)
    before = switches()
    batch = oneflow.nn.OFRecordReader("records", batch_size=32)()
    oneflow.nn.OFRecordRawDecoder("data", shape=(2**14,), dtype=oneflow.float)(batch).numpy()
    time.sleep(0.5)
    return sum(earlier != later for earlier, later in zip(before, switches(), strict=True))


def pool_sizes():
    # The job's pool is the last thing that the import starts.
    started = sorted(os.listdir("/proc/self/task"), key=int)
    sizes = {"in a job of five cores": working_threads(started[-5:])}
    before = set(os.listdir("/proc/self/task"))
    config.compute_thread_pool_size(3)
    sizes["new pool"] = working_threads(set(os.listdir("/proc/self/task")) - before)
    return sizes


def reads(buffer):
    def count():
        return int(Path("/proc/self/io").read_text().split("syscr:")[1].split()[0])

    config.persistence_buf_byte(buffer)
    before = count()
    oneflow.nn.OFRecordReader("records", batch_size=32)()
    oneflow._oneflow_internal.eager.Sync()
    return count() - before


def debug_files(switch):
    config.enable_debug_mode(switch)
    run_graph()
    return sum("plan" in path.name for path in Path("log").rglob("*"))


def allocate():
    return outcome(lambda: numpy.empty(2**31, "uint8").size and "done")


def effects():
    write_records()
    seen = {"pool": pool_sizes()}
    config.load_library("./first.so")
    config.load_library_now("./second.so")
    seen["libraries"] = [name for name in ("first", "second") if os.path.exists(name)]
    seen["reads"] = {"large buffer": reads(2**22), "small buffer": reads(2**10)}
    seen["debug files"] = {"off": debug_files(False), "on": debug_files(True)}
    seen["allocation"] = {"before": allocate()}
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    config.reserved_host_mem_mbyte(total - 2000)
    seen["allocation"]["with memory reserved"] = allocate()
    return seen


print(json.dumps(globals()[sys.argv[1]](*json.loads(Path("arguments.json").read_text()))))
