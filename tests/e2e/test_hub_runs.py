"""The hub's API over a logdir: what it shows is what the files hold, and it keeps them safe."""

import csv
import gzip
import io
import json
import os
import socket
import tarfile
import time

import pytest

from tests.harness.analysis import by_name, query, summary
from tests.harness.chrome import ChromeTrace, training
from tests.harness.hub import Hub, run_folder
from tests.harness.machine import wait_until
from tests.harness.paths import recording
from tests.harness.puppet import Puppet

DAY = 86400


def write_job(machine, name, ranks=2, steps=3):
    for rank in range(ranks):
        training(rank, steps, offset=100 * rank).write(run_folder(machine, name) / f"rank{rank}.json")
    return run_folder(machine, name)


def drawn(hub, run, process, style, **window):
    """(start, width, name, count) of each cell of a process's tracks of one style."""
    tracks = hub.get(f"runs/{run}/tracks", process=process)["tracks"]
    rows = [f"{process}.{i}.0.{track['depths']}" for i, track in enumerate(tracks) if track["style"] == style]
    picture = hub.get(f"runs/{run}/picture", rows=",".join(rows), **window)
    cells = []
    for row in picture["rows"]:
        reach = picture["from_ns"]
        for gap, width, name, count, _ in zip(*[iter(row["cells"])] * 5):
            cells.append((reach + gap, width, picture["names"][name][0], count))
            reach += gap + width
    return sorted(cells)


def test_ranks_lie_on_one_axis_with_each_kernel_at_its_time(machine):
    hub = Hub(machine)
    assert hub.runs() == {}
    write_job(machine, "job")
    wait_until(lambda: "job" in hub.runs(), "the run to appear")
    assert [(p["name"], p["start_ns"]) for p in hub.open("job")["processes"]] == [("rank 0", 0), ("rank 1", 100_000)]
    window = {"from": 0, "to": 4_000_000}
    work = [event for event in training(1, offset=100).events if event["pid"] == 0]
    expected = sorted((1000 * event["ts"], 1000 * event["dur"], event["name"], 1) for event in work)
    assert drawn(hub, "job", 1, "stream", pixels=4000, **window) == expected
    coarse = drawn(hub, "job", 1, "stream", pixels=1, **window)
    assert len(coarse) < len(work) / 2 and sum(cell[3] for cell in coarse) == len(work)

    totals = by_name(hub.get("runs/job/totals", tracks="1,1.1", **{"from": 1_100_000, "to": 2_100_000})["rows"])
    assert (totals["gemm"]["calls"], totals["aten::linear"]["self_ns"]) == (1, 99_500)
    found = [{"start_ns": 0, "process": -1, "id": -1}]
    for _ in range(7):
        last = found[-1]
        reply = hub.get("runs/job/search", text="GEMM", start=last["start_ns"], process=last["process"], id=last["id"])
        found.append(reply["slice"])
    starts = [1000 * step + 100 * rank + 40 for step in range(3) for rank in range(2)]
    assert [match["start_ns"] // 1000 for match in found[1:]] == [*starts, 40]
    assert (reply["matches"], reply["wrapped"]) == (6, True)
    assert [place["name"] for place in reply["slice"]["launch"]["inside"]][1:] == ["aten::linear", "aten::addmm"]


def test_the_analyses_are_those_of_the_commands(machine):
    before, after = write_job(machine, "before", steps=6), write_job(machine, "after", steps=8)
    training(2, 8).operator("augment", 600, 300).write(after / "rank2.json")
    hub = Hub(machine)
    diff = machine.fleetprof_json("diff", before, after)
    compared = hub.get("runs/after/comparison", before="before")
    assert compared["changes"] == diff["changes"] != [] and compared["whole"] == diff["whole"]
    own = summary(machine, after / "rank2.json")
    overview = hub.get("runs/after/overview")
    assert overview["summaries"][2]["devices"] == own["devices"]
    assert {finding["id"] for finding in overview["findings"]} >= {finding["id"] for finding in own["findings"]}
    assert overview["heat_map"]["rows"][1]["cells"][7] == [7_100_000, 1_000_000, 150_000, 7]
    assert by_name(hub.get("runs/after/kernels")["rows"])["gemm"]["total_ns"] == 3 * 8 * 300_250
    assert by_name(hub.get("runs/after/operators", process=2)["rows"])["augment"]["self_ns"] == 300_000
    frames = hub.get("runs/after/flame", process=2)["frames"]
    assert (frames[0]["host_ns"], frames[0]["device_ns"]) == (own["host_work_ns"], own["device_work_ns"])
    assert by_name(frames)["aten::addmm"]["device_ns"] == 8 * 300_250


@pytest.mark.parametrize("name", ["kineto_b200_eager.json.gz", "xplane_jax_mi300_8gpu.xplane.pb"])
def test_an_uploaded_recording_has_every_event(machine, name):
    hub = Hub(machine)
    run = hub.call("POST", "uploads", recording(name).read_bytes(), name=name)["run"]
    expected = query(machine, recording(name), "select count(*), sum(duration_ns) from events where kind = 'kernel'")
    rows = csv.DictReader(io.StringIO(hub.request("GET", f"/api/runs/{run}/totals?format=csv").data.decode()))
    kernels = [(int(row["calls"]), int(row["total_ns"])) for row in rows if row["kind"] == "kernel"]
    assert [tuple(map(sum, zip(*kernels)))] == expected


def test_a_corrupt_upload_is_an_error_on_its_own_row(machine):
    hub = Hub(machine, "--max-upload", "64KiB")
    whole = json.dumps(training().document()).encode()
    good = hub.call("POST", "uploads", gzip.compress(whole), name="trace (1)")
    assert good["file"] == "trace (1).json.gz"
    bad = hub.call("POST", "uploads", whole.replace(b'"ts":', b'"ts" ?', 1), name="bad.json")["run"]
    assert hub.open(bad)["processes"] == [] and len(hub.open(good["run"])["processes"]) == 1
    assert hub.runs()[bad]["problems"][0].startswith("cannot read bad.json: at byte ")
    assert hub.runs()[good["run"]]["problems"] == []
    assert "bad.json" in hub.refusal(409, "GET", f"runs/{bad}/overview")
    hub.call("POST", "uploads", whole, name="also.json", run=bad)
    assert (len(hub.open(bad)["processes"]), hub.open(bad)["problem_count"]) == (1, 1)
    hub.refusal(409, "POST", "uploads", b"[]", name="also.json", run=bad)

    large = b" " * 70_000
    for body in (large, iter([large])):
        assert "--max-upload" in hub.refusal(413, "POST", "uploads", body, name="large.json")
    assert "empty" in hub.refusal(400, "POST", "uploads", b"", name="empty.json")
    host, port = hub.address.split(":")
    with socket.create_connection((host, int(port))) as broken:
        broken.sendall(b"POST /api/uploads?name=a.json HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n[")
    wait_until(lambda: hub.metric('requests_total{route="/api/uploads",status="400"}') == 2, "the broken upload")
    assert len(list(run_folder(machine, "").iterdir())) == 2 and not list(hub.cache.glob("*upload*"))


def test_hubs_share_labels_pins_and_the_journal_and_a_killed_one_loses_nothing(machine):
    folder = write_job(machine, "job")
    first, second = Hub(machine), Hub(machine, cache="other")
    first.call("PATCH", "runs/job", {"labels": ["incident 4711", "é"], "pinned": True})
    first.process.kill()
    assert second.runs(search="INCIDENT job")["job"]["labels"] == ["incident 4711", "é"]
    assert second.runs(search="baseline") == {}
    assert "pinned" in second.refusal(409, "DELETE", "runs/job")
    assert "no field 'pined'" in second.refusal(400, "PATCH", "runs/job", {"pined": False})
    second.call("PATCH", "runs/job", {"pinned": False})
    second.call("DELETE", "runs/job")
    assert not folder.exists()
    second.refusal(404, "GET", "runs/job/overview")
    assert [entry["action"] for entry in second.get("journal")["entries"]] == ["delete", "unpin", "pin", "label"]


def test_an_index_is_made_once_and_again_when_it_or_its_trace_changes(machine):
    folder = write_job(machine, "job", ranks=1)
    builds = 'index_builds_total{outcome="done"}'
    events = Hub(machine).open("job")["processes"][0]["events"]
    hub = Hub(machine)
    assert hub.open("job")["processes"][0]["events"] == events and hub.metric(builds) == 0
    for ending in ("timeline", "digest"):
        (file,) = hub.cache.glob(f"*.{ending}")
        cut = file.read_bytes()[:-24]
        file.unlink()
        file.write_bytes(cut)
        hub = Hub(machine)
        assert hub.get("runs/job/overview")["summaries"][0]["events"] == events and hub.metric(builds) == 1
    digest = bytearray(file.read_bytes())
    digest[100] ^= 1
    file.unlink()
    file.write_bytes(digest)
    hub = Hub(machine)
    assert "damaged" in hub.refusal(503, "GET", "runs/job/overview")
    assert hub.get("runs/job/overview")["summaries"][0]["events"] == events
    training(0, steps=6).write(folder / "rank0.json")
    assert hub.open("job")["processes"][0]["events"] == 2 * events


def test_the_cache_sheds_only_its_own_old_files(machine):
    write_job(machine, "old", ranks=1)
    hub = Hub(machine, "--cache-size", "1KiB")
    hub.open("old")
    old = set(hub.cache.iterdir())
    (mine := hub.cache / ("0" * 32 + ".txt")).write_text("mine")
    for file in hub.cache.iterdir():
        os.utime(file, (0, time.time() - DAY))
    write_job(machine, "new", ranks=1)
    hub.open("new")
    wait_until(lambda: not old & set(hub.cache.iterdir()), "the old index to go")
    assert mine.exists() and len(list(hub.cache.iterdir())) == 3
    assert hub.get("runs/old/search", text="gemm")["matches"] == 3


def test_downloads_and_exports_hold_the_run(machine):
    name = 'é "long" ' + "n" * 120
    folder = write_job(machine, name)
    hub = Hub(machine)
    path = "/api/runs/%C3%A9%20%22long%22%20" + "n" * 120
    response = hub.request("GET", path + "/archive")
    assert response.headers.get_filename().endswith("n.tar") and '""' not in response.headers["Content-Disposition"]
    with tarfile.open(fileobj=io.BytesIO(response.data)) as archive:
        unpacked = {member.name: archive.extractfile(member).read() for member in archive}
    assert unpacked == {f"{name}/{file.name}": file.read_bytes() for file in folder.iterdir()}
    part = hub.request("GET", path + "/files/rank1.json", headers={"Range": "bytes=5-20"})
    assert (part.status, part.data) == (206, (folder / "rank1.json").read_bytes()[5:21])
    machine.fleetprof("convert", folder, "expected.pftrace")
    assert (
        hub.request("GET", path + "/export", format="pftrace").data
        == (machine.folder / "expected.pftrace").read_bytes()
    )
    one = json.loads(gzip.decompress(hub.request("GET", path + "/export", format="json.gz", file="rank1.json").data))
    assert sum(event.get("name") == "gemm" for event in one["traceEvents"]) == 3


def test_names_stay_text_in_spreadsheets(machine):
    names = ["=1+1", "+a", "-b", "@c", " \t=d", 'say "hi", twice\nplease']
    trace = ChromeTrace()
    for number, name in enumerate(names):
        trace.operator(name, 100 * number, 50).kernel(name, 100 * number + 20, 10, launch=100 * number + 5)
    trace.write(run_folder(machine, "odd") / "trace.json")
    hub = Hub(machine)
    expected = {"'" + name for name in names[:-1]} | {names[-1]}
    for table, column in (("kernels", "name"), ("kernels", "launched_by"), ("operators", "name"), ("totals", "name")):
        text = hub.request("GET", f"/api/runs/odd/{table}?format=csv").data.decode("utf-8-sig")
        assert {row[column] for row in csv.DictReader(io.StringIO(text))} - {"cudaLaunchKernel"} == expected


def test_a_bad_question_names_its_fault(machine):
    write_job(machine, "job")
    hub = Hub(machine)
    for question, fault in {
        "picture?from=0&to=0&pixels=9&rows=0.0.0.1": "'to'",
        "picture?from=0&to=9&pixels=0&rows=0.0.0.1": "'pixels'",
        "picture?from=0&to=9&pixels=9&rows=0.0.4294967295.2": "'rows'",
        "picture?from=0&to=9&pixels=9&rows=0.99.0.1": "'rows'",
        "slice?process=2&id=0": "'process'",
        "slice?process=0&track=0&depth=9&at=0": "'depth'",
        "totals?tracks=0.x": "'tracks'",
        "kernels?process=-1": "'process'",
        "comparison?before=job&per=week": "'per'",
        "export?format=../x": "'format'",
    }.items():
        assert fault in hub.refusal(400, "GET", f"runs/job/{question}")
    assert hub.get("runs/job/slice", process=0, id=4_000_000_000) == {"slice": None}


@pytest.mark.parametrize("limit", [("--keep-age", "14d"), ("--keep-size", "1KiB")])
def test_retention_removes_only_our_own_files_of_unpinned_runs(machine, limit):
    puppet = Puppet(machine)
    puppet.record("scopes", 1000)
    model = machine.folder.joinpath(puppet.collect()["files"][0]).parent
    ours = {file.name for file in model.iterdir()}
    for name in ("old", "pinned", "shared", "recording"):
        run_folder(machine, name).mkdir()
        for file in ours:
            (run_folder(machine, name) / file).write_bytes((model / file).read_bytes())
    (run_folder(machine, "shared") / "notes.txt").write_text("mine")
    (run_folder(machine, "recording") / "late.recording").touch()
    write_job(machine, "foreign")
    for file in run_folder(machine, "").glob("*/*"):
        days = 1 if file.parent == model else 50 if file.parent.name == "old" else 20
        os.utime(file, (0, time.time() - days * DAY))
    # A link is not ours to empty, and what XProf adds to a run does not make it newer.
    run_folder(machine, "baseline").symlink_to("pinned")
    (run_folder(machine, "shared") / "notes.txt").touch()
    before = {folder.name: set(os.listdir(folder)) for folder in run_folder(machine, "").iterdir()}
    Hub(machine).call("PATCH", "runs/pinned", {"pinned": True})

    hub = Hub(machine, *limit)
    wait_until(lambda: any(entry["run"] == "old" for entry in hub.get("journal")["entries"]), "the oldest run to go")
    del before["old"]
    after = {folder.name: set(os.listdir(folder)) for folder in run_folder(machine, "").iterdir()}
    assert after == before | {"shared": {"notes.txt"}}


def test_a_run_that_cannot_be_listed_spares_the_others(machine):
    write_job(machine, "good")
    (write_job(machine, "bad") / "loop").symlink_to("loop")
    runs = Hub(machine).runs()
    assert runs["good"]["problems"] == [] and "cannot read" in runs["bad"]["problems"][0]


def test_nothing_leaves_or_enters_through_a_link_out_of_the_logdir(machine):
    outside = training().write(machine.folder / "elsewhere/t.json")
    (write_job(machine, "job") / "linked.json").symlink_to(outside)
    run_folder(machine, "away").symlink_to(outside.parent)
    hub = Hub(machine)
    assert "leaves the logdir" in hub.refusal(403, "GET", "runs/job/export", format="pftrace")
    assert "leaves the logdir" in hub.refusal(403, "POST", "uploads", outside.read_bytes(), run="away", name="u.json")
    assert os.listdir(outside.parent) == ["t.json"]


def test_an_export_and_a_table_say_what_they_lack(machine):
    trace = ChromeTrace().kernel("gemm", 0, 1)
    for number in range(5003):
        trace.scope(f"scope {number}", 10 + number, 1)
    trace.write(run_folder(machine, "job") / "t.json")
    record = {"version": 1, "target": "gpu-8:9012", "outcome": "failed", "error": "it hung", "parts": []}
    (run_folder(machine, "job") / "gpu-8.failed.fleetprof.json").write_text(json.dumps(record))
    hub = Hub(machine)
    hub.open("job")
    assert hub.get("runs/job/export", format="pftrace", describe=1)["warnings"] == [
        "gpu-8:9012 was not captured: it hung"
    ]
    assert [hub.get(f"runs/job/{table}")["left_out"] for table in ("kernels", "operators")] == [0, 3]
    rows = hub.request("GET", "/api/runs/job/operators", format="csv").data.decode().splitlines()
    assert rows[-1].startswith("(3 lighter rows are left out)")
