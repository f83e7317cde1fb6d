"""`python in_oneflow.py PROBE`: runs inside the OneFlow module, and prints what it saw as JSON."""

import inspect
import json
import os
import struct
import sys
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


def busy_threads():
    def ticks():
        return {
            task.name: int((task / "stat").read_text().rpartition(")")[2].split()[11])
            for task in Path("/proc/self/task").iterdir()
        }

    tensor, before = oneflow.ones(2**23), ticks()
    for _ in range(40):
        oneflow.pow(tensor, tensor)
    oneflow._oneflow_internal.eager.Sync()
    spent = [value - before.get(name, 0) for name, value in ticks().items()]
    return sum(value > max(spent) / 3 for value in spent)


def reads(buffer):
    def count():
        return int(Path("/proc/self/io").read_text().split("syscr:")[1].split()[0])

    record = record_pb2.OFRecord()
    record.feature["data"].bytes_list.value.append(b"x" * 2**16)
    data = record.SerializeToString()
    os.makedirs("records", exist_ok=True)
    Path("records/part-0").write_bytes((struct.pack("q", len(data)) + data) * 64)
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
    seen = {"cores": len(os.sched_getaffinity(0))}
    seen["busy threads"] = {"in a one-core job": busy_threads()}
    config.compute_thread_pool_size(2)
    seen["busy threads"]["with two"] = busy_threads()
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
