"""For a test's host process: makes up a GPU's activity through the stand-ins, as an application would cause it."""

import ctypes
import itertools
import os
import threading
import time

KERNEL, COPY, PEER_COPY, MEMSET, RUNTIME_CALL, DRIVER_CALL, SYNC, OVERHEAD, GARBAGE = range(9)
LAUNCH_KERNEL, GRAPH_LAUNCH = 211, 311  # The runtime's calls.
HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, PEER_TO_PEER = 1, 2, 8, 10

_NUMBERS = ["start", "end", "correlation", "device", "stream", "graph", "code", "bytes", "registers", "shared"]


class _Work(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_uint8),
        ("name", ctypes.c_char_p),
        *((name, ctypes.c_uint64) for name in _NUMBERS),
        ("grid", ctypes.c_uint64 * 3),
        ("block", ctypes.c_uint64 * 3),
    )


driver = ctypes.CDLL(os.environ["STANDIN_FOLDER"] + "/libcuda.so.1")
_cupti = None
_correlations = itertools.count(1)


def cupti():
    """Loads it, unless the agent has."""
    global _cupti
    if _cupti is None:
        _cupti = ctypes.CDLL(os.environ["STANDIN_CUPTI"])
        _cupti.standin_get.restype = ctypes.c_int64
    return _cupti


def init(**values):
    cupti()
    configure(**values)
    driver.cuInit(0)


def configure(**values):
    for name, value in values.items():
        cupti().standin_set(name.encode(), ctypes.c_int64(value))


def get(name):
    return cupti().standin_get(name.encode())


def rival(action):
    cupti().standin_rival(action.encode())


def wait_for(name, value, meanwhile=lambda: None):
    deadline = time.monotonic() + 60
    while get(name) != value:
        assert time.monotonic() < deadline, f"{name} is {get(name)}, not {value}"
        meanwhile()
        time.sleep(0.005)


def record(kind, name=None, grid=(1, 1, 1), block=(128, 1, 1), stream=7, **fields):
    return _Work(kind, name and name.encode(), stream=stream, grid=tuple(grid), block=tuple(block), **fields)


def work(*arguments, **fields):
    cupti().standin_work(ctypes.byref(record(*arguments, **fields)))


def call(code=LAUNCH_KERNEL, kind=RUNTIME_CALL):
    """Makes a call on this thread, and returns its correlation id and its end."""
    correlation, start, end = next(_correlations), time.time_ns(), time.time_ns()
    work(kind, code=code, correlation=correlation, start=start, end=end, stream=threading.get_native_id())
    return correlation, end


def launch(name="kernel", kind=KERNEL, delay=5000, length=1000, **fields):
    correlation, now = call()
    work(kind, name, correlation=correlation, start=now + delay, end=now + delay + length, **fields)
