"""Files as people have them give the same result as clean ones, and any other gives its cause."""

import gzip
import json
import random
import subprocess

import pytest

from tests.harness.analysis import by_name, query, summary
from tests.harness.chrome import ChromeTrace, training
from tests.harness.paths import BUILD_ENV, FLEETPROF

CLEAN = training().document()
TEXT = json.dumps(CLEAN, indent=1, ensure_ascii=False)


def zstd(data):
    return subprocess.run([BUILD_ENV / "bin/zstd", "-c"], input=data, capture_output=True, check=True).stdout


def with_events(change):
    return json.dumps(CLEAN | {"traceEvents": change(CLEAN["traceEvents"])}).encode()


def quoted(event, *keys):
    return event | {key: str(event[key]) for key in keys}


def as_pairs(events):
    edges = []
    for event in events:
        begin = {key: value for key, value in event.items() if key != "dur"} | {"ph": "B"}
        end = {key: event[key] for key in ("name", "pid", "tid")} | {"ph": "E", "ts": event["ts"] + event["dur"]}
        edges += [begin, end]
    return sorted(edges, key=lambda edge: (edge["ts"], edge["ph"] == "B"))


def shuffled(events):
    return random.Random(1).sample(events, len(events))


FORMS = {
    "byte-order mark": lambda: TEXT.encode("utf-8-sig"),
    "CRLF": lambda: TEXT.replace("\n", "\r\n").encode(),
    "leading newline": lambda: b"\n" + TEXT.encode(),
    "UTF-16": lambda: TEXT.encode("utf-16"),
    "escaped accents": lambda: json.dumps(CLEAN).encode(),
    "gzip": lambda: gzip.compress(TEXT.encode()),
    "gzip in two members": lambda: gzip.compress(TEXT.encode()[:999]) + gzip.compress(TEXT.encode()[999:]),
    "zstd": lambda: zstd(TEXT.encode()),
    "bare array": lambda: json.dumps(CLEAN["traceEvents"]).encode(),
    "unclosed array": lambda: json.dumps(CLEAN["traceEvents"]).encode()[:-1],
    "unclosed array with a comma": lambda: json.dumps(CLEAN["traceEvents"]).encode()[:-1] + b",\n",
    "header last": lambda: json.dumps(dict(reversed(CLEAN.items()))).encode(),
    "string pids": lambda: with_events(lambda events: [quoted(e, "pid", "tid") for e in events[::2]] + events[1::2]),
    "quoted times": lambda: with_events(lambda events: [quoted(e, "ts", "dur") for e in events]),
    "exponents": lambda: with_events(lambda events: [e | {"ts": f"{e['ts']:e}"} for e in events]),
    "unsorted": lambda: with_events(shuffled),
    "pairs": lambda: with_events(as_pairs),
    "unsorted pairs": lambda: with_events(lambda events: shuffled(as_pairs(events))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_summary(machine, form):
    path = machine.folder / "données d'été" / "trace.bin"
    path.parent.mkdir()
    path.write_text(TEXT)
    clean = summary(machine, path)
    path.write_bytes(FORMS[form]())
    assert summary(machine, path) == clean
    assert by_name(clean["kernels"])["relu_é"]["calls"] == 3


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_xplane_may_be_packed_or_piped(machine, pack):
    machine.fleetprof("convert", training().write(machine.folder / "t.json"), "t.xplane.pb")
    clean = summary(machine, "t.xplane.pb")["kernels"]
    (machine.folder / "packed").write_bytes(pack((machine.folder / "t.xplane.pb").read_bytes()))
    assert summary(machine, "packed")["kernels"] == clean
    piped = machine.run("sh", "-c", 'cat packed | "$0" summary /dev/stdin --json', FLEETPROF).stdout
    assert json.loads(piped)["processes"][0]["kernels"] == clean


def test_nanoseconds_survive_a_unix_timestamp(machine):
    (machine.folder / "t.json").write_text('[{"ph":"X","name":"a","ts":1767189312000000.001,"dur":0.0025}]')
    assert query(machine, "t.json", "SELECT unix_ns, duration_ns FROM events") == [(1767189312000000001, 3)]


def test_windows_1252_is_read_with_a_warning(machine):
    (machine.folder / "t.json").write_bytes(TEXT.encode("cp1252"))
    result = summary(machine, "t.json")
    assert "relu_é" in by_name(result["kernels"])
    assert result["losses"] == ["some text is not UTF-8, and was read as Windows-1252"]


def test_the_other_phases(machine):
    events = [
        {"ph": "b", "cat": "net", "id": "0x1", "name": "request", "pid": 1, "tid": 1, "ts": 1, "args": {"a": 1}},
        {"ph": "b", "cat": "net", "id": "0x2", "name": "request", "pid": 1, "tid": 1, "ts": 2},
        {"ph": "e", "cat": "net", "id": "0x1", "name": "request", "pid": 1, "tid": 2, "ts": 5, "args": {"b": [2]}},
        {"ph": "C", "name": "queue", "pid": 1, "ts": 3, "args": {"depth": "4.5"}},
        {"ph": "i", "name": "tick", "pid": 1, "tid": 1, "ts": 9},
        {"ph": "E", "pid": 1, "tid": 1, "ts": 4},
        {"ph": "O", "name": "snapshot", "pid": 1, "ts": 4},
        {"ph": "X", "name": "other process", "pid": "worker", "tid": "main", "ts": 6, "dur": 1},
    ]
    (machine.folder / "t.json").write_text(json.dumps(events))
    assert query(
        machine, "t.json", "SELECT name, duration_ns, unfinished, value, args FROM events ORDER BY start_ns"
    ) == [
        ("request", 4000, False, None, '{"a":1,"b":[2]}'),
        ("request", 7000, True, None, None),
        ("queue depth", 0, False, 4.5, None),
        ("other process", 1000, False, None, None),
        ("tick", 0, False, None, None),
    ]
    processes = machine.fleetprof_json("summary", "t.json")["processes"]
    assert sorted(process["name"] for process in processes) == ["pid 1", "worker"]
    assert [loss for process in processes for loss in process["losses"]] == [
        "left out 1 end event with no begin",
        "cut 1 unfinished range at the end of the trace",
        'left out 1 event of phase "O", which fleetprof does not read',
        "in its file: left out 1 end event with no begin, and 2 more warnings",
    ]


@pytest.mark.parametrize("damage", ["plain", "zeros", "gzip", "xplane"])
def test_a_file_that_was_cut_short_gives_what_it_holds(machine, damage):
    path = training(steps=200).write(machine.folder / "whole.json")
    if damage == "xplane":
        machine.fleetprof("convert", path, path := machine.folder / "whole.xplane.pb")
    data = gzip.compress(path.read_bytes()) if damage == "gzip" else path.read_bytes()
    (machine.folder / "cut").write_bytes(data[: len(data) // 2] + bytes(5000 if damage == "zeros" else 0))
    result = summary(machine, "cut")
    assert 1000 < result["events"] < 2600
    assert result["losses"][0].startswith("cut is cut short: whatever followed byte ")


BAD = {
    b"": "it is empty",
    b"name,time\na,1\n": "at byte 0: it is neither XPlane nor Chrome JSON",
    b"PK\x03\x04....": "it is a zip archive. Unpack it first",
    b'{"model": "gpt2"}': 'it is JSON, but has no "traceEvents"',
    b"[1, 2]": "at byte 1: it is JSON, but no list of events",
    b'[{"model": "gpt2"}]': 'it is JSON, but no event has a "ph"',
    b'{"traceEvents": 5}': "at byte 16: expected '[', and found '5'",
    b'[{"ph":"X","ts":1,"dur":2} {"ph":"X"}]': "at byte 27: expected ',' or ']', and found '{'",
    b'[{"ph":"X","ts":"soon","dur":2}]': 'at byte 1: an event\'s "ts" is soon, which is not a number',
    b'[{"ph":"X","ts":"1,5","dur":2}]': 'at byte 1: an event\'s "ts" is 1,5, which is not a number',
    b'[{"ph":"X","dur":2}]': 'at byte 1: an event has no "ts"',
    b'[{"ph":"X","ts":1e30,"dur":2}]': 'at byte 1: an event\'s "ts" is 1e30, which is out of range for microseconds',
    b'{"traceEvents":[]} {"traceEvents":[]}': "at byte 19: expected the end of the file, and found '{'",
    b'[{"args":' + b"[" * 100_000: "at byte 520: arrays and objects nest more than 512 deep",
    b"\x0a\x0f\x12\x09/host:CPU\x1a\x7f..": "at byte 13: a field is longer than the message that holds it",
}


@pytest.mark.parametrize("data", BAD, ids=range(len(BAD)))
def test_a_bad_file_gives_the_offset_and_the_cause(machine, data):
    (machine.folder / "bad").write_bytes(data)
    assert machine.fleetprof("summary", "bad", status=1).stderr == f"fleetprof: cannot read bad: {BAD[data]}\n"


def test_damaged_compression_is_an_error(machine):
    data = bytearray(gzip.compress(TEXT.encode()))
    data[-6] ^= 1
    (machine.folder / "bad.gz").write_bytes(data)
    assert "the gzip data is damaged" in machine.fleetprof("summary", "bad.gz", status=1).stderr


def test_an_endless_name_is_refused(machine):
    (machine.folder / "bomb").write_bytes(zstd(b'[{"name":"') + zstd(b"a" * (1 << 20)) * 100_000)
    assert "at byte 1: one item is larger than 256 MiB" in machine.fleetprof("summary", "bomb", status=1).stderr


def test_a_folder_skips_other_json_and_reports_a_bad_rank(machine):
    training(0).write(machine.folder / "run/rank0.json")
    (machine.folder / "run/config.json").write_text('{"layers": 2}')
    (machine.folder / "run/notes.txt").write_text("slow since Tuesday")
    assert "skipped: run/config.json" in machine.fleetprof("summary", "run").stderr
    (machine.folder / "run/rank1.json").write_text('{"traceEvents": [oops')
    (machine.folder / "run/host_rank2_pid9.recording").touch()
    result = machine.fleetprof_json("summary", "run", status=3)
    assert [process["name"] for process in result["processes"]] == ["rank 0"]
    assert result["missing"] == [
        "cannot read run/rank1.json: at byte 17: expected an event's '{', and found 'o'",
        "host_rank2_pid9 has written no trace: it is still running, or it was killed",
    ]


def test_a_logdir_stands_for_its_newest_run_and_parts_are_one_process(machine):
    runs = machine.logdir / "plugins/profile"
    for name, scope in [("2026_01_02_00_00_00/a", "first"), ("2026_01_02_00_00_00/a.part2", "second")]:
        ChromeTrace().scope(scope, 0, 5).write(machine.folder / "t.json")
        machine.fleetprof("convert", "t.json", runs / f"{name}.xplane.pb")
    training().write(runs / "2026_01_02_00_00_00/a.trace.json")  # As JAX leaves a copy.
    training().write(runs / "2026_01_01_00_00_00/old.json")
    for path in (machine.logdir, runs, runs / "2026_01_02_00_00_00/a.xplane.pb"):
        result = summary(machine, path)
        assert by_name(result["host"]).keys() == {"first", "second"}
        assert len(result["threads"]) == 1


def test_no_trace(machine):
    assert "cannot read nowhere: No such file" in machine.fleetprof("summary", "nowhere", status=1).stderr
    assert "there is no trace in ." in machine.fleetprof("summary", ".", status=1).stderr
