"""Runs programs on PoCL, a real OpenCL driver whose device is the CPU."""

import tempfile

from tests.harness.paths import RUNTIMES_ENV

_cache = tempfile.TemporaryDirectory(prefix="fp-pocl-")

POCL = {
    "OCL_ICD_VENDORS": str(RUNTIMES_ENV / "etc/OpenCL/vendors"),
    "POCL_CACHE_DIR": _cache.name,
    "PYOPENCL_NO_CACHE": "1",
}

# Python source that defines `context`, `data`, `buffer` and launch(queue, rounds). It imports no agent.
PRELUDE = '''
import json, sys, threading, time
import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices())
stir = cl.Program(context, """
    kernel void stir(global uint* data, uint rounds) {
        uint value = data[get_global_id(0)];
        for (uint round = 0; round < rounds; ++round) value = (value ^ value >> 7) * 31 + 1;
        data[get_global_id(0)] = value;
    }""").build().stir
data = np.arange(256, dtype=np.uint32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)

def launch(queue, rounds=1, **options):
    return stir(queue, (256,), (64,), buffer, np.uint32(rounds), **options)

launch(cl.CommandQueue(context)).wait()
'''


def opencl_script(machine, source, first=""):
    return RUNTIMES_ENV / "bin/python", machine.script(source, first + PRELUDE)
