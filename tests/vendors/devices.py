"""For a test's host process: makes up the activity of Ascend's, Cambricon's and Kunlun's devices."""

import ctypes
import functools
import itertools
import os
import struct
import threading
import time

_correlations = itertools.count(1)


@functools.cache
def _kept(text):
    return ctypes.create_string_buffer(text.encode())


def _address(name):
    """A number stands for itself."""
    return ctypes.addressof(_kept(name)) if isinstance(name, str) else name


class _Vendor:
    def __init__(self, **values):
        self.library = ctypes.CDLL(f"{os.environ['STANDIN_VENDORS']}/lib{type(self).__name__.lower()}.so")
        self.library.standin_get.restype = ctypes.c_int64
        self.configure(**values)

    def configure(self, **values):
        for name, value in values.items():
            self.library.standin_set(name.encode(), ctypes.c_int64(value))

    def get(self, name):
        return self.library.standin_get(name.encode())

    def record(self, size, layout, *fields):
        self.library.standin_record(struct.pack("=" + layout, *fields).ljust(size, b"\0"), ctypes.c_size_t(size))

    def wait_for(self, name, value):
        deadline = time.monotonic() + 60
        while self.get(name) != value:
            assert time.monotonic() < deadline, f"{name} is not {value}"
            time.sleep(0.002)


class Mspti(_Vendor):
    def call(self, name="Launch", kind=3):
        correlation, now = next(_correlations), time.time_ns()
        self.record(
            48, "IQQIIQQ", kind, now, now + 100, os.getpid(), threading.get_native_id(), correlation, _address(name)
        )
        return correlation, now + 5000

    def launch(self, name="MatMul", device=0, length=1000):
        correlation, start = self.call()
        self.record(
            56, "IQQIIQQQ", 2, start, start + length, device, 3, correlation, _address("KERNEL_AICORE"), _address(name)
        )

    def transfer(self, kind, way, size):
        correlation, start = self.call("aclrtMemcpy", 10)
        self.record(56, "IIQQQIIQ", kind, way, size, start, start + 1000, 0, 4, correlation)

    def all_reduce(self):
        """Both kinds of record, of which one is enabled."""
        correlation, start = self.call()
        self.record(56, "IQQIIdQ", 4, start, start + 1000, 0, 5, 12.5, _address("HcclAllReduce"))
        self.record(72, "IIQIIQQQQQQ", 9, 0, 64, 0, 5, start, start + 1000, 0, _address("AllReduce"), 0, correlation)


class Cnpapi(_Vendor):
    def __init__(self, kernel_bytes=120, **values):
        super().__init__(kernel_bytes=kernel_bytes, **values)
        self.library.cnpapiGetTimestamp.restype = ctypes.c_uint64
        self.kernel_bytes = kernel_bytes

    def call(self, kind=3, number=5):
        correlation, now = next(_correlations), self.library.cnpapiGetTimestamp()
        self.record(
            56, "I4xQI4xQQII", kind, correlation, number, now, now + 100, os.getpid(), threading.get_native_id()
        )
        return correlation, now + 5000

    def launch(self, name="MLUMatMul", device=0, length=1000):
        correlation, start = self.call()
        self.record(self.kernel_bytes, "I4xQQQ24xQQQ", 1, correlation, start, start + length, device, _address(name), 2)

    def copy(self, way, size):
        correlation, start = self.call()
        self.record(104, "I4xQQI4xQQ24xQQ", 9, correlation, size, way, start, start + 1000, 0, 2**40 + 3)

    def memset(self, size):
        correlation, start = self.call()
        self.record(104, "I4xQQQQ24xQQ", 10, correlation, size, start, start + 1000, 0, 4)


class Xpti(_Vendor):
    WAIT, KERNEL, MEMCPY, API, NEW = range(5)

    def event(self, kind, name, token=0, delay=0, length=100):
        start, thread = time.time_ns() + delay, threading.get_native_id()
        self.library.standin_event(
            kind, name.encode(), ctypes.c_int64(start), ctypes.c_int64(start + length), token, thread
        )

    def launch(self, name="xdnn_fc", length=1000):
        self.event(self.API, "xpu_launch_async", token := next(_correlations))
        self.event(self.KERNEL, name, token, 5000, length)
