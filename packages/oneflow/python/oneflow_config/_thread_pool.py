"""Replaces the pool that OneFlow makes at import, with a thread for each core of the node.

No function of these releases does that: their wheels have neither OpenMP nor TBB, so
set_num_threads changes nothing. The locks fix the binaries that the two symbols are from.
"""

import ctypes
from pathlib import Path

import oneflow

CURRENT_POOL = "_ZZN7oneflow9SingletonINS_10ThreadPoolEvE7GetPPtrEvE3ptr"
CONSTRUCTOR = "_ZN7oneflow10ThreadPoolC1Ei"
# Far more than its two vectors and one counter take.
POOL_BYTES = 4096


def replace_pool(threads: int) -> None:
    (path,) = Path(oneflow.__file__).parents[1].glob("oneflow.libs/liboneflow-*.so")
    library = ctypes.CDLL(str(path))
    allocate = ctypes.CDLL(None).malloc
    allocate.restype = ctypes.c_void_p
    pool = ctypes.c_void_p(allocate(ctypes.c_size_t(POOL_BYTES)))
    library[CONSTRUCTOR](pool, ctypes.c_int(threads))
    # The old pool stays, asleep, because a data reader may be in the middle of using it.
    ctypes.c_void_p.in_dll(library, CURRENT_POOL).value = pool.value
