"""replay_raw.py FOLDER LOGDIR: plays the GPU kit's raw buffers through the stand-ins, and saves the capture."""

import struct
import sys
import time
from pathlib import Path

import fleetprof

from tests.cuda import gpu

# By CUPTI's kind: ours, and the offsets of the times and of other fields. They are the same in every release.
_LAYOUTS = {
    10: (
        gpu.KERNEL,
        16,
        {"device": "40xI", "stream": "48xI", "correlation": "92xI", "graph": "156xI", "registers": "6xH"},
    ),
    1: (gpu.COPY, 16, {"code": "4xB", "bytes": "8xQ", "device": "32xI", "stream": "40xI", "correlation": "44xI"}),
    2: (gpu.MEMSET, 16, {"bytes": "8xQ", "device": "32xI", "stream": "40xI", "correlation": "44xI"}),
    4: (gpu.DRIVER_CALL, 8, {"code": "4xI", "stream": "28xI", "correlation": "32xI"}),
    5: (gpu.RUNTIME_CALL, 8, {"code": "4xI", "stream": "28xI", "correlation": "32xI"}),
}


def records(folder):
    data = (folder / "buffers.bin").read_bytes()
    for line in (folder / "records.tsv").read_text().splitlines()[1:]:
        _, offset, kind, name = line.split("\t", 3)
        if int(kind) not in _LAYOUTS:
            continue
        at, (ours, times, layout) = int(offset), _LAYOUTS[int(kind)]
        fields = {field: struct.unpack_from("=" + form, data, at)[0] for field, form in layout.items()}
        if ours == gpu.KERNEL:
            fields |= {
                "grid": struct.unpack_from("3I", data, at + 52),
                "block": struct.unpack_from("3I", data, at + 64),
            }
        yield ours, name or None, struct.unpack_from("2Q", data, at + times), fields


def main(folder, logdir):
    saved = list(records(Path(folder)))
    moments = [moment for _, _, times, _ in saved for moment in times if moment]
    gpu.init()
    with fleetprof.profile(logdir):
        shift = time.time_ns() + 1_000_000 - min(moments)
        for kind, name, (start, end), fields in saved:
            gpu.work(kind, name, start=start and start + shift, end=end and end + shift, **fields)
        time.sleep(max(max(moments) + shift - time.time_ns(), 0) / 1e9 + 0.001)


if __name__ == "__main__":
    main(*sys.argv[1:])
