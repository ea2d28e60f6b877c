"""Builds traces in Chrome's format, as PyTorch writes them. Times are microseconds."""

import itertools
import json


class ChromeTrace:
    def __init__(self, rank=None):
        self.header = {"schemaVersion": 1} | ({} if rank is None else {"distributedInfo": {"rank": rank}})
        self.events = []
        self._correlations = itertools.count(1)

    def add(self, category, name, start, duration, pid=100, tid=100, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": duration}
        self.events.append(event | ({"args": args} if args else {}))
        return self

    def step(self, number, start, duration):
        return self.scope(f"ProfilerStep#{number}", start, duration)

    def scope(self, name, start, duration, **options):
        return self.add("user_annotation", name, start, duration, **options)

    def operator(self, name, start, duration, **options):
        return self.add("cpu_op", name, start, duration, **options)

    def kernel(self, name, start, duration, launch=None, stream=7, device=0, category="kernel"):
        """`launch` is when its launching call, which takes 2 us, begins."""
        correlation = next(self._correlations)
        if launch is not None:
            self.add("cuda_runtime", "cudaLaunchKernel", launch, 2, correlation=correlation)
        args = {"correlation": correlation, "device": device, "stream": stream, "grid": [8, 1, 1], "block": [128, 1, 1]}
        return self.add(category, name, start, duration, pid=device, tid=stream, **args)

    def document(self):
        return self.header | {"traceEvents": self.events}

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self.document()))
        return path


def training(rank=None, steps=3, offset=0):
    """Steps of 1000 us. In each, two kernels overlap on a stream, and NCCL's runs partly beside them."""
    trace = ChromeTrace(rank)
    for number in range(steps):
        start = offset + 1000 * number
        trace.step(number, start, 1000)
        trace.operator("aten::linear", start + 10, 200).operator("aten::addmm", start + 20, 100.5)
        trace.kernel("gemm", start + 40, 300.25, launch=start + 30)
        trace.operator("aten::relu", start + 250, 50).kernel("relu_é", start + 340, 60, launch=start + 260)
        trace.scope("nccl:all_reduce", start + 310, 20)
        trace.kernel("ncclDevKernel_AllReduce", start + 350, 150, launch=start + 315, stream=9)
        trace.kernel("Memcpy DtoH (Device -> Pinned)", start + 500, 25, launch=start + 400, category="gpu_memcpy")
    return trace
