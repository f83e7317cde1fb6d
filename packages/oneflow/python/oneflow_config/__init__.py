"""oneflow.config, for releases that have lost it.

Each function takes effect, or raises NoSuchSetting. Asking for what already holds is no error.
ONEFLOW_CONFIG_<FUNCTION>=VALUE calls a function at import, which is how a site sets defaults.
"""

import inspect
import os
import resource
import warnings

import oneflow
from oneflow.framework import config_util

from oneflow_config._thread_pool import replace_pool

MEGABYTE = 2**20
DEFAULT_PREFIX = "ONEFLOW_CONFIG_"
_SWITCH_WORDS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class NoSuchSetting(NotImplementedError):
    """This release of OneFlow cannot do what was asked."""


def _refuse(function: str, reason: str) -> None:
    raise NoSuchSetting(f"OneFlow {oneflow.__version__} has no such setting: {function}. {reason}")


def _count(val: int, least: int = 1) -> int:
    if isinstance(val, bool) or not isinstance(val, int):
        raise TypeError(f"expected a whole number, not {val!r}")
    if val < least:
        raise ValueError(f"expected {least} or more, not {val}")
    return val


def _switch(val: bool) -> bool:
    if not isinstance(val, bool):
        raise TypeError(f"expected True or False, not {val!r}")
    return val


def _export(name: str, value: int) -> None:
    os.environ[f"ONEFLOW_{name}"] = str(int(value))


def _set_in_session(field: str, value: int) -> None:
    config_util._set_resource_attr(field, value, type(value))


def _require_launched_with(function: str, wanted: int, actual: int, how: str) -> None:
    if _count(wanted, least=0) != actual:
        _refuse(f"{function}({wanted})", f"This run has {actual}, fixed at its start by {how}.")


def collect_act_event(val: bool = True) -> None:
    """No such setting. Use oneflow.profiler."""
    if _switch(val):
        _refuse("collect_act_event", "Use oneflow.profiler.")


def comm_net_worker_num(val: int) -> None:
    """No such setting. The workers start during the import."""
    _refuse("comm_net_worker_num", "The network's workers start while oneflow is imported.")


def compute_thread_pool_size(val: int) -> None:
    """Sets the pool that reads and decodes data. The default is the job's cores."""
    replace_pool(_count(val))


def cpu_device_num(val: int) -> None:
    """Follows the job's tasks on each node. Any other number is refused."""
    per_node = oneflow.env.get_world_size() // oneflow.env.get_node_size()
    _require_launched_with("cpu_device_num", val, per_node, "the number of tasks on each node")


def enable_debug_mode(val: bool) -> None:
    """Makes graphs write their jobs and plans under ./log."""
    _export("DEBUG_MODE", _switch(val))
    _set_in_session("enable_debug_mode", val)


def enable_legacy_model_io(val: bool = True):
    """No such setting. Use oneflow.save and oneflow.load."""
    if _switch(val):
        _refuse("enable_legacy_model_io", "Use oneflow.save and oneflow.load.")


def enable_model_io_v2(val):
    """No such setting. Use oneflow.save and oneflow.load."""
    if _switch(val):
        _refuse("enable_model_io_v2", "Use oneflow.save and oneflow.load.")


def enable_numa_aware_cuda_malloc_host(val: bool = True) -> None:
    """Always on. Switching it off is refused."""
    if not _switch(val):
        _refuse("enable_numa_aware_cuda_malloc_host(False)", "It is always on.")


def enable_tensor_float_32_compute(val: bool = True) -> None:
    """Sets TF32 for GPUs. Call it before the first GPU operation."""
    _export("EP_CUDA_ENABLE_TF32_EXECUTION", _switch(val))
    _set_in_session("enable_tensor_float_32_compute", val)


def gpu_device_num(val: int) -> None:
    """Follows the job's GPUs. Any other number is refused."""
    how = "the job's GPUs, or CUDA_VISIBLE_DEVICES"
    _require_launched_with("gpu_device_num", val, oneflow.cuda.device_count(), how)


def legacy_model_io_enabled():
    """Always False."""
    return False


def load_library(val: str) -> None:
    """Loads a shared library, at once."""
    load_library_now(val)


def load_library_now(val: str) -> None:
    """Loads a shared library."""
    oneflow._oneflow_internal.LoadLibrary(os.fspath(val))


def machine_num(val: int) -> None:
    """Follows the job's nodes. Any other number is refused."""
    _require_launched_with("machine_num", val, oneflow.env.get_node_size(), "the job's nodes")


def max_mdsave_worker_num(val: int) -> None:
    """No such setting. oneflow.save has no workers."""
    _refuse("max_mdsave_worker_num", "oneflow.save has no workers.")


def persistence_buf_byte(val: int) -> None:
    """Sets the buffer of the data readers that are made afterwards."""
    _export("PERSISTENT_IN_STREAM_BUFFER_SIZE_BYTES", _count(val))


def rdma_mem_block_mbyte(val: int) -> None:
    """Sets RDMA's block size. Call it before use_rdma."""
    if oneflow.env.rdma_is_initialized():
        _refuse("rdma_mem_block_mbyte after use_rdma", "Call it first.")
    _export("COMM_NET_IB_MEM_BLOCK_SIZE", _count(val) * MEGABYTE)


def rdma_recv_msg_buf_mbyte(val: int) -> None:
    """No such setting. The nearest is ONEFLOW_COMM_NET_IB_QUEUE_DEPTH."""
    _refuse("rdma_recv_msg_buf_mbyte", "The nearest is ONEFLOW_COMM_NET_IB_QUEUE_DEPTH.")


def reserved_device_mem_mbyte(val: int) -> None:
    """Sets the GPU memory that OneFlow's session is told to leave free."""
    _set_in_session("reserved_device_mem_mbyte", _count(val, least=0))


def reserved_host_mem_mbyte(val: int) -> None:
    """Limits this process to the node's memory less this much."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    allowed = total - _count(val, least=0) * MEGABYTE
    if allowed <= 0:
        raise ValueError(f"cannot reserve {val} MB of this node's {total // MEGABYTE} MB")
    # The session stores this value, but its allocator does not keep to it. The kernel does.
    _set_in_session("reserved_host_mem_mbyte", val)
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    soft = allowed if hard == resource.RLIM_INFINITY else min(allowed, hard)
    resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def save_downloaded_file_to_local_fs(val: bool = True) -> None:
    """No such setting. Readers keep no local copy."""
    if _switch(val):
        _refuse("save_downloaded_file_to_local_fs", "Copy the data to the node in your job.")


def thread_enable_local_message_queue(val: bool) -> None:
    """Sets the queues of the threads that later graphs start."""
    _export("THREAD_ENABLE_LOCAL_MESSAGE_QUEUE", _switch(val))


def use_rdma(val: bool = True) -> None:
    """Starts RDMA between the job's processes. Every process has to call it."""
    if not _switch(val):
        if oneflow.env.rdma_is_initialized():
            _refuse("use_rdma(False) once RDMA runs", f"Set {DEFAULT_PREFIX}USE_RDMA=no instead.")
    elif oneflow.env.get_world_size() > 1:
        # OneFlow aborts the process where it finds the library but no device.
        if os.path.isdir("/sys/class/infiniband") and os.listdir("/sys/class/infiniband"):
            oneflow.env.init_rdma()
        if not oneflow.env.rdma_is_initialized():
            raise RuntimeError("use_rdma: this node has no RDMA device, or lacks libibverbs")


def _functions() -> dict:
    """In the order of their names, which puts use_rdma after its block size."""
    return {
        name: value
        for name, value in sorted(globals().items())
        if inspect.isfunction(value) and name[0] != "_" and value not in (describe, apply_defaults)
    }


def describe() -> str:
    """What each function does in this release."""
    return "\n".join(f"{name}: {function.__doc__}" for name, function in _functions().items())


def apply_defaults() -> None:
    """A default that cannot be met on this node warns, so that the import still works."""
    functions = {DEFAULT_PREFIX + name.upper(): function for name, function in _functions().items()}
    for variable in sorted(name for name in os.environ if name.startswith(DEFAULT_PREFIX)):
        try:
            if variable not in functions:
                raise ValueError("oneflow.config has no such function")
            functions[variable](_parsed(os.environ[variable], functions[variable]))
        except (RuntimeError, TypeError, ValueError) as error:
            warnings.warn(f"{variable} was not applied: {error}", RuntimeWarning, stacklevel=2)


def _parsed(text: str, function) -> object:
    kind = function.__annotations__.get("val", bool)
    return _SWITCH_WORDS.get(text.lower(), text) if kind is bool else kind(text)
