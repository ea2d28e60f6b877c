"""For a test's host process: an application of Level Zero, through the real loader."""

import ctypes
import os
import struct
from ctypes import byref, c_uint32, c_uint64, c_void_p

HOST_VISIBLE, TIMESTAMPS = 1, 4
FOREVER = c_uint64(2**64 - 1)
COPY_ENGINE = 1

loader = ctypes.CDLL(os.environ["STANDIN_LOADER"])
_driver = ctypes.CDLL(os.environ["ZE_ENABLE_ALT_DRIVERS"])
_driver.standin_get.restype = ctypes.c_int64


class Failure(Exception):
    pass


def call(name, *arguments):
    if result := getattr(loader, "ze" + name)(*arguments):
        raise Failure(f"ze{name} gave {result:#x}")


def _make(name, *arguments, after=()):
    call(name, *arguments, byref(handle := c_void_p()), *after)
    return handle


def _desc(stype, layout="", *fields):
    return struct.pack("IP" + layout, stype, 0, *fields) + bytes(32)


def _handles(name, *arguments):
    count, handles = c_uint32(0), (c_void_p * 8)()
    call(name, *arguments, byref(count), None)
    call(name, *arguments, byref(count), handles)
    return [c_void_p(handle) for handle in handles[: count.value]]


def _array(handles):
    return len(handles), (c_void_p * len(handles))(*handles) if handles else None


def configure(**values):
    for name, value in values.items():
        _driver.standin_set(name.encode(), ctypes.c_int64(value))


def objects():
    """How many of each kind the driver holds."""
    return {kind: _driver.standin_get(kind.encode()) for kind in ("events", "pools", "lists", "allocations")}


def layer_is_on():
    call("lGetTracingLayerState", byref(state := ctypes.c_bool()))
    return state.value


class Context:
    def __init__(self, **values):
        configure(**values)
        call("Init", 1)
        (driver,) = _handles("DriverGet")
        self.devices = _handles("DeviceGet", driver)
        self.devices += _handles("DeviceGetSubDevices", self.devices[1])
        self.handle = _make("ContextCreate", driver, _desc(0xD))
        code = ctypes.create_string_buffer(8)
        source = _desc(0x1B, "INP", 0, 8, ctypes.addressof(code))
        self.module = _make("ModuleCreate", self.handle, self.devices[0], source, after=[None])
        self.kernels, self.pools = {}, {}

    def memory(self, size=4, device=None):
        if device is None:
            return _make("MemAllocHost", self.handle, _desc(0x16), c_uint64(size), c_uint64(8))
        return _make("MemAllocDevice", self.handle, _desc(0x15), c_uint64(size), c_uint64(8), self.devices[device])

    def event(self, flags=HOST_VISIBLE):
        if flags not in self.pools:
            self.pools[flags] = _make("EventPoolCreate", self.handle, _desc(0x10, "II", flags, 1024), 0, None)
        return _make("EventCreate", self.pools[flags], _desc(0x11))

    def _engine(self, name, device, ordinal, in_order):
        return _make(name, self.handle, self.devices[device], _desc(0xE, "III", ordinal, 0, 2 * in_order))

    def immediate(self, device=0, ordinal=0, in_order=True):
        return List(self, self._engine("CommandListCreateImmediate", device, ordinal, in_order))

    def queue(self, device=0, ordinal=0):
        return self._engine("CommandQueueCreate", device, ordinal, False)

    def regular(self, device=0, ordinal=0, in_order=True):
        wanted = _desc(0xF, "II", ordinal, 8 * in_order)
        return List(self, _make("CommandListCreate", self.handle, self.devices[device], wanted))

    def kernel(self, name, word=None, number=0, micros=0):
        if name not in self.kernels:
            text = ctypes.create_string_buffer(name.encode())
            self.kernels[name] = _make("KernelCreate", self.module, _desc(0x1D, "IP", 0, ctypes.addressof(text)))
        kernel = self.kernels[name]
        call("KernelSetGroupSize", kernel, 32, 2, 1)
        for index, value in enumerate([word.value if word else 0, number, micros]):
            call("KernelSetArgumentValue", kernel, index, c_uint64(8), byref(c_uint64(value)))
        return kernel


class List:
    def __init__(self, context, handle):
        self.context, self._as_parameter_ = context, handle

    def append(self, name, *arguments, signal=None, waits=()):
        call("CommandListAppend" + name, self, *arguments, signal, *_array(waits))

    def launch(self, name="kernel", word=None, number=0, micros=0, **events):
        self.append(
            "LaunchKernel", self.context.kernel(name, word, number, micros), struct.pack("3I", 8, 4, 1), **events
        )
        return self

    def copy(self, to, source, size, **events):
        self.append("MemoryCopy", to, source, c_uint64(size), **events)
        return self

    def close(self):
        call("CommandListClose", self)
        return self

    def wait(self):
        call("CommandListHostSynchronize", self, FOREVER)


def execute(queue, *lists, wait=True):
    call("CommandQueueExecuteCommandLists", queue, *_array([each._as_parameter_ for each in lists]), None)
    if wait:
        call("CommandQueueSynchronize", queue, FOREVER)


def wait(event):
    call("EventHostSynchronize", event, c_uint64(60 * 10**9))


def read(word):
    return c_uint32.from_address(word.value).value


def ticks_of(event):
    """How long a command took, by its timestamp event."""
    call("EventQueryKernelTimestamp", event, times := (c_uint64 * 4)())
    return (times[1] - times[0]) % 2**32
