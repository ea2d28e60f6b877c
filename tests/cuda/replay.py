"""Plays a PyTorch recording of a real GPU through the stand-ins, as one step, and saves the capture."""

import gzip
import json
import sys
import threading
import time
from decimal import Decimal

import fleetprof

from tests.cuda import gpu

_KINDS = {
    "kernel": gpu.KERNEL,
    "gpu_memcpy": gpu.COPY,
    "gpu_memset": gpu.MEMSET,
    "cuda_runtime": gpu.RUNTIME_CALL,
    "cuda_driver": gpu.DRIVER_CALL,
}
_DIRECTIONS = {"HtoD": gpu.HOST_TO_DEVICE, "DtoH": gpu.DEVICE_TO_HOST, "DtoD": gpu.DEVICE_TO_DEVICE}


def main(path, logdir):
    with gzip.open(path) as file:
        events = [event for event in json.load(file, parse_float=Decimal)["traceEvents"] if event.get("cat") in _KINDS]
    first = min(event["ts"] for event in events)
    main_thread = next(event["pid"] for event in events if event["cat"] == "cuda_runtime")
    gpu.init()
    with fleetprof.profile(logdir), fleetprof.step("replay", 0):
        origin = last = time.time_ns() + 1_000_000
        for event in events:
            args, kind = event["args"], _KINDS[event["cat"]]
            start = origin + int((event["ts"] - first) * 1000)
            end = start + int(event["dur"] * 1000)
            last = max(last, end)
            thread = threading.get_native_id() if event["tid"] == main_thread else 4_000_000 + event["tid"] % 100_000
            gpu.work(
                kind,
                event["name"],
                start=start,
                end=end,
                correlation=args["correlation"],
                stream=args.get("stream", thread),
                code=args.get("cbid") or _DIRECTIONS.get(event["name"][7:11], 0),
                bytes=args.get("bytes", 0),
                grid=args.get("grid", (1, 1, 1)),
                block=args.get("block", (1, 1, 1)),
                registers=args.get("registers per thread", 0),
                shared=args.get("shared memory", 0),
            )
        time.sleep(max(last - time.time_ns(), 0) / 1e9 + 0.001)


if __name__ == "__main__":
    main(*sys.argv[1:])
