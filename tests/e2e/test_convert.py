"""`fleetprof convert`, checked by each format's own reader. trace/convert/convert_test.cc has the property tests."""

import collections
import json
import random
import resource
import signal

import pytest

from tests.harness import xprof
from tests.harness.analysis import query, summary
from tests.harness.chrome import ChromeTrace, training
from tests.harness.paths import CHECKS_PYTHON, recording

# Each prints, for every file, its kernels as [name, start, duration].
PERFETTO = """
import collections, json, sys
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

def kernels(file):
    trace = Trace.FromString(open(file, "rb").read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    names, categories, stacks, flows, found = {}, {}, {}, collections.Counter(), []
    times = collections.defaultdict(int)
    for packet in trace.packet:
        names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
        categories |= {entry.iid: entry.name for entry in packet.interned_data.event_categories}
        if packet.HasField("track_descriptor"):
            stacks[packet.track_descriptor.uuid] = []
        if not packet.HasField("track_event"):
            continue
        event = packet.track_event
        stack = stacks[event.track_uuid]
        assert packet.timestamp >= times[event.track_uuid]
        times[event.track_uuid] = packet.timestamp
        flows.update(event.flow_ids)
        flows.subtract(event.terminating_flow_ids)
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            (category,) = [*event.categories, *(categories[iid] for iid in event.category_iids)]
            stack.append((category, names[event.name_iid], packet.timestamp))
        elif event.type == TrackEvent.TYPE_SLICE_END:
            category, name, start = stack.pop()
            if category in ("kernel", "communication"):
                found.append((name, start, packet.timestamp - start))
    assert flows and not any(flows.values()) and not any(stacks.values())
    return found

print(json.dumps([kernels(file) for file in sys.argv[1:]]))
"""

PARQUET = """
import json, sys
import pyarrow.parquet

def kernels(file):
    assert pyarrow.parquet.read_metadata(file).metadata[b"fleetprof_version"] == b"1"
    table = pyarrow.parquet.read_table(file, filters=[("kind", "in", ["kernel", "communication"])])
    return [(row["name"], row["unix_ns"], row["duration_ns"]) for row in table.to_pylist()]

print(json.dumps([kernels(file) for file in sys.argv[1:]]))
"""


def check_with_own_reader(machine, sources, ending):
    files = [f"out{index}{ending}" for index in range(len(sources))]
    for source, file in zip(sources, files):
        machine.fleetprof("convert", source, file)
    reader = PERFETTO if ending == ".pftrace" else PARQUET
    return [sorted(map(tuple, found)) for found in json.loads(machine.run(CHECKS_PYTHON, "-c", reader, *files).stdout)]


def write_random_run(machine, seed):
    """Ranks whose kernels overlap, repeat, take no time and share their ids. Returns the kernels."""
    draw, kernels = random.Random(seed), []
    for rank in range(draw.randint(1, 3)):
        trace = ChromeTrace(rank)
        trace.header["baseTimeNanoseconds"] = base = 1_767_000_000_000_000_000 + draw.randrange(10**9)
        for _ in range(draw.randint(1, 200)):
            name, start = draw.choice(["gemm", "ncclKernel", 'k<"é">\n']), draw.randrange(10_000, 99_000)
            duration = draw.choice([0, 1, 1000, draw.randrange(20_000)])
            where = {"stream": draw.randrange(3), "device": draw.randrange(2)}
            trace.kernel(name, start / 1000, duration / 1000, launch=start // 1000 - 5, **where)
            kernels.append((name, base + start, duration))
        trace.write(machine.folder / f"run{seed}/{rank}.json")
    return sorted(kernels)


@pytest.mark.parametrize("ending", [".pftrace", ".parquet"])
def test_every_kernel_of_seeded_runs_survives_on_one_timeline(machine, ending):
    expected = [write_random_run(machine, seed) for seed in range(12)]
    assert check_with_own_reader(machine, [f"run{seed}" for seed in range(12)], ending) == expected


@pytest.mark.parametrize("ending", [".xplane.pb", ".json.gz", ".pftrace", ".parquet"])
def test_the_recordings_kernels_survive(machine, ending):
    sources = [recording(name) for name in ("kineto_b200_eager.json.gz", "xplane_jax_mi300_8gpu.xplane.pb")]
    sql = "SELECT name, unix_ns, duration_ns FROM kernels"
    expected = [sorted(query(machine, source, sql)) for source in sources]
    assert [len(kernels) for kernels in expected] == [768, 235]
    if ending in (".pftrace", ".parquet"):
        assert check_with_own_reader(machine, sources, ending) == expected
        return
    for source, kernels in zip(sources, expected):
        machine.fleetprof("convert", source, f"out{ending}", "--force")
        assert sorted(query(machine, f"out{ending}", sql)) == kernels
        before, after = summary(machine, source), summary(machine, f"out{ending}")
        assert [after[key] for key in ("events", "devices", "kernels", "host")] == [
            before[key] for key in ("events", "devices", "kernels", "host")
        ]


def test_pytorchs_trace_opens_in_xprof_with_its_kernel_stats_and_steps(machine):
    for rank in range(2):
        training(rank, steps=4, offset=100 * rank).write(machine.folder / f"run/{rank}.json")
    machine.fleetprof("convert", "run/0.json", one := machine.folder / "one/host.xplane.pb")
    machine.fleetprof("convert", "run", both := machine.folder / "both/host.xplane.pb")
    kernels, overview, viewer = xprof.convert(
        machine, (one, "kernel_stats"), (one, "overview_page"), (both, "trace_viewer")
    )
    keys = ("kernel_name", "occurrences", "total_duration_us", "op_name", "grid_dim")
    assert [tuple(row[key] for key in keys) for row in xprof.rows(kernels)] == [
        ("gemm", 4, 1201, "aten.addmm", "8,1,1"),
        ("ncclDevKernel_AllReduce", 4, 600, "nccl_all_reduce", "8,1,1"),
        ("relu_é", 4, 240, "aten.relu", "8,1,1"),
    ]
    assert len(xprof.rows(xprof.step_table(overview))) == 4
    starts = collections.defaultdict(list)
    for bar in xprof.slices(viewer):
        if bar.name == "gemm":
            starts[bar.thread].append(bar.start_us)
    assert starts == {"rank 0: stream 7": [40, 1040, 2040, 3040], "rank 1: stream 7": [140, 1140, 2140, 3140]}


def test_merged_json_keeps_its_ranks_apart_and_its_warnings(machine):
    training(0).write(machine.folder / "run/0.json")
    cut = training(1, offset=250).write(machine.folder / "run/1.json")
    cut.write_bytes(cut.read_bytes()[:-30])
    assert "cut short" in machine.fleetprof("convert", "run", "all.json").stderr
    json.loads((machine.folder / "all.json").read_text())
    sql = "SELECT rank, operator, start_ns FROM kernels ORDER BY ALL"
    assert query(machine, "all.json", sql) == query(machine, "run", sql)
    assert query(machine, "all.json", "SELECT rank FROM losses JOIN processes USING (process_id)") == [(1,)]


@pytest.mark.parametrize("ending", [".json", ".parquet"])
def test_a_file_is_replaced_only_on_request_and_never_by_half_of_one(machine, ending):
    training(steps=300).write(machine.folder / "t.json")
    out = machine.folder / "it's new" / f"out{ending}"
    machine.fleetprof("convert", "t.json", out)
    whole = out.read_bytes()
    assert "--force replaces it" in machine.fleetprof("convert", "t.json", out, status=1).stderr

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    error = machine.fleetprof("convert", "t.json", out, "--force", status=1, preexec_fn=fill_the_disk).stderr
    assert "File too large" in error
    assert [(file, file.read_bytes()) for file in out.parent.iterdir()] == [(out, whole)]


def test_an_unknown_ending_lists_the_known_ones(machine):
    assert ".xplane.pb, .json, .json.gz" in machine.fleetprof("convert", "a", "b.txt", status=2).stderr
