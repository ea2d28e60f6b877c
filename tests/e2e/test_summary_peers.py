"""On other projects' recordings, our figures equal those of XProf and of Holistic Trace Analysis."""

import collections
import gzip
import json
import math
import shutil

import pytest

from tests.harness import xprof
from tests.harness.analysis import summary
from tests.harness.paths import CHECKS_PYTHON, recording

KINETO = [
    "kineto_multirank_rank0",
    "kineto_multirank_rank1",
    "kineto_a100_cudagraph_nccl",
    "kineto_a100_multistream_sync",
    "kineto_b200_eager",
    "kineto_mi250_train",
]

HTA = """
import json, sys
from hta.trace_analysis import TraceAnalysis

results = []
for file in sys.argv[1:]:
    analysis = TraceAnalysis(trace_files={0: file}, trace_dir="/", include_last_profiler_step=True)
    tables = analysis.get_temporal_breakdown(visualize=False), analysis.get_comm_comp_overlap(visualize=False)
    results.append({key: value for table in tables for key, value in table.iloc[0].items()})
print(json.dumps(results))
"""


def test_kernel_totals_equal_xprofs(machine):
    # XProf writes beside the files that it reads.
    names = ("xplane_jax_amd_attention.xplane.pb", "xplane_jax_mi300_8gpu.xplane.pb")
    files = [shutil.copy(recording(name), machine.folder) for name in names]
    for file, table in zip(files, xprof.convert(machine, *((file, "kernel_stats") for file in files))):
        calls, times = collections.Counter(), collections.Counter()
        for row in xprof.rows(table):
            calls[row["kernel_name"]] += row["occurrences"]
            times[row["kernel_name"]] += round(1000 * row["total_duration_us"])
        kernels = [row for row in summary(machine, file)["kernels"] if row["kind"] in ("kernel", "communication")]
        assert sum(calls.values()) >= 150
        assert {row["name"]: row["calls"] for row in kernels} == calls
        assert {row["name"]: row["total_ns"] for row in kernels} == times


def as_hta_sees_it(document):
    """Applies the differences that docs/analysis.md explains."""
    events = [event for event in document["traceEvents"] if event["ph"] == "X"]
    for event in events:
        end = math.floor(event["ts"] + event["dur"])
        event["ts"] = math.ceil(event["ts"])
        event["dur"] = max(0, end - event["ts"])
        on_a_stream = event.get("args", {}).get("stream", -1) != -1
        if on_a_stream and event["cat"] in ("cpu_op", "cuda_sync") and "Sync" not in event["name"]:
            event.update(cat="kernel", pid=0)
        event["name"] = event["name"].replace("multimem_all_reduce", "compute")
    steps = [e for e in events if e["name"].startswith("ProfilerStep#") and e["cat"] == "user_annotation"]
    if len(steps) > 1:
        end = max(step["ts"] + step["dur"] for step in steps)
        launched = {e["args"]["correlation"] for e in events if e["cat"] == "cuda_runtime" and e["ts"] <= end}
        on_device = ("kernel", "gpu_memcpy", "gpu_memset")
        events = [e for e in events if e["cat"] not in on_device or e["args"]["correlation"] in launched]
    return document | {"traceEvents": events}


def test_breakdown_and_overlap_equal_holistic_trace_analysis(machine):
    files = [recording(f"{name}.json.gz") for name in KINETO]
    results = json.loads(machine.run(CHECKS_PYTHON, "-c", HTA, *files).stdout.splitlines()[-1])
    for file, theirs in zip(files, results):
        path = file
        if "multirank" not in file.name:
            path = machine.folder / "adjusted.json"
            path.write_text(json.dumps(as_hta_sees_it(json.loads(gzip.decompress(file.read_bytes())))))
        (device,) = summary(machine, path)["devices"]
        ours = [
            device["span_ns"],
            device["compute_ns"],
            device["communication_ns"] + device["copies_ns"],
            device["idle_ns"],
        ]
        assert ours == [1000 * theirs[f"{part}_time(us)"] for part in ("kernel", "compute", "non_compute", "idle")], (
            file
        )
        communication = device["communication_ns"] + device["hidden_communication_ns"]
        overlap = 100 * device["hidden_communication_ns"] / communication if communication else math.nan
        assert overlap == pytest.approx(theirs["comp_comm_overlap_pctg"], abs=0.005, nan_ok=True), file
