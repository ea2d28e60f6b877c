"""Choosing among a fleet's processes, and among their traces."""

import time
from pathlib import Path

import pytest

from tests.harness.fleet import by_pid, records, start_workers
from tests.harness.machine import free_address
from tests.harness.network import Network
from tests.harness.paths import FLEETPROF
from tests.harness.puppet import Puppet
from tests.harness.traces import Trace, trace_files


def ranks(output):
    return sorted(entry["identity"]["rank"] for entry in output["processes"])


def test_filters_choose_among_the_workers_behind_each_address(machine):
    first, second = free_address(), free_address()
    roles = ["prefill", "decode", "decode", "prefill"]
    envs = [{"RANK": str(rank), "FLEETPROF_LABELS": f"role={role}"} for rank, role in enumerate(roles)]
    start_workers(machine, *zip([first, first, second, second], envs))

    def listed(*options, **keywords):
        return machine.fleetprof_json("list", first, second, "local", *options, **keywords)

    assert ranks(listed()) == [0, 1, 2, 3]
    assert ranks(listed("--label", "role=decode")) == [1, 2]
    assert ranks(listed("--label", "role", "--label", "role!=decode", "--rank", "1-3")) == [3]
    assert ranks(listed("--command", "worker", "--rank", "0,2")) == [0, 2]
    assert "none passes the filter" in machine.fleetprof("list", first, "--command", "python", status=1).stderr

    options = "--rank", 1, "--steps", 1, "--logdir", machine.logdir
    assert ranks(machine.fleetprof_json("capture", first, second, *options)) == [1]
    assert len(records(machine.logdir)) == 1


def test_a_sample_wakes_only_those_that_it_takes(machine):
    workers = start_workers(machine, *((free_address(), {}) for _ in range(8)))

    def sample(seed):
        addresses = (worker.address for worker in workers)
        return set(by_pid(machine.fleetprof_json("list", *addresses, "--sample", 2, "--seed", seed)))

    chosen = sample(1)
    assert len(chosen) == 2 and sample(1) == chosen
    assert {worker.pid for worker in workers if "grpc" in Path(f"/proc/{worker.pid}/maps").read_text()} == chosen
    assert any(sample(seed) != chosen for seed in range(2, 6))


def test_a_name_stands_for_all_of_its_addresses(machine):
    network = Network()
    (machine.folder / "hosts").write_text("127.0.0.2 llm.test\n127.0.0.3 llm.test\n")
    (machine.folder / "host.conf").write_text("multi on\n")
    with network.entered():
        workers = start_workers(machine, ("127.0.0.2:9012", {}), ("127.0.0.3:9012", {}))
        with_hosts = "unshare", "-m", "sh", "-c", 'mount --bind hosts /etc/hosts && exec "$@"', "sh", FLEETPROF, "list"
        env = {"RESOLV_HOST_CONF": "host.conf"}
        listed = machine.run(*with_hosts, "dns:llm.test:9012", "127.0.0.[2-3]:9012", env=env).stdout.splitlines()
        assert [row.split()[2] for row in listed[1:]] == [str(worker.pid) for worker in workers]
        assert "cannot look up" in machine.run(*with_hosts, "dns:absent.test:9012", status=1).stderr
    network.close()


def test_summaries_find_the_slow_worker_and_only_two_traces_are_fetched(machine):
    address = free_address()
    envs = [{"RANK": str(rank), "WORKER_COMPUTE_MS": "200" if rank == 3 else "50"} for rank in range(6)]
    start_workers(machine, *((address, env) for env in envs))
    result = machine.fleetprof("capture", address, "--duration", "1s", "--summary-only", "--logdir", machine.logdir)
    assert "Of 6 summaries, 1 stands out" in result.stdout

    manifest = {record["report"]["identity"]["rank"]: record for record in records(machine.logdir)}
    slow = manifest.pop(3)
    assert slow["outcome"] == "saved" and "multiply takes" in slow["finding"]
    others = sorted((record["outcome"], record["finding"]) for record in manifest.values())
    assert others == [("saved", "typical"), *[("summarised", "")] * 4]
    assert len(trace_files(machine.logdir)) == 2

    trace = Trace(next(machine.logdir.rglob(slow["parts"][0]["name"])))
    top = slow["summary"]["names"][0]
    assert (top["name"], top["calls"]) == ("multiply", len(trace.named("multiply")))
    assert top["self_ns"] == pytest.approx(sum(event.duration_ps for event in trace.named("multiply")) / 1000, abs=100)
    assert [entry["session"] for entry in machine.fleetprof_json("list", address)["processes"]] == [None] * 6
    assert "only a summary" in machine.fleetprof("summary", machine.logdir).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shard", "0/2"], "the same --run and --start-at"),
        (["--shard", "2/2"], "counts from 0"),
        (["local", "--shard", "0/2"], "that every shard can reach"),
        (["--start-at", "2026-03-14 09:26"], "with its zone"),
        (["--start-at", "30"], "within a day"),
        (["--bandwidth", "100Mb"], "not bits"),
        (["--run", "../up"], "cannot name a run"),
        (["--rank", "3-1"], "rising"),
        (["--sample", "0"], "above zero"),
        (["--outliers", "3"], "is for --summary-only"),
        (["k8s:app=llm"], "k8s:NAMESPACE/SELECTOR"),
    ],
)
def test_wrong_usage_names_its_cause(machine, options, cause):
    result = machine.fleetprof("capture", free_address(), *options, "--duration", "1s", "--logdir", "logs", status=2)
    assert cause in result.stderr and not machine.logdir.exists()


def test_a_window_that_is_over_is_not_recorded_late(machine):
    options = "--start-at", time.time() - 60, "--duration", "1s", "--logdir", "logs"
    assert "the window is over" in machine.fleetprof("capture", free_address(), *options, status=1).stderr


def test_the_past_of_a_large_fleet_is_not_waited_for(machine):
    puppet = Puppet(machine, "--flight-recorder", "1MiB")
    puppet.do("scopes", 10)
    absent = "127.0.1.[1-70]:" + free_address().split(":")[1]
    machine.fleetprof("capture", puppet.address, absent, "--last", "9m", "--logdir", "logs", status=3)
    assert [len(Trace(file).events) for file in trace_files(machine.logdir)] == [10]


def test_summaries_come_with_the_traces_of_a_few_ranks_that_did_nothing(machine):
    busy = start_workers(machine, (free_address(), {"RANK": "0"}))
    silent = [Puppet(machine, env={"RANK": str(rank)}) for rank in (1, 2, 3)]
    options = "--duration", "500ms", "--summary-only", "--outliers", "2", "--logdir", "logs"
    machine.fleetprof("capture", *(host.address for host in busy + silent), *options, "--sources", "annotations")
    assert sorted(len(record["parts"]) for record in records(machine.logdir) if record["outcome"] == "empty") == [
        0,
        1,
        1,
    ]


@pytest.mark.parametrize("command", ["watch", "serve"])
def test_targets_that_are_read_again_may_not_come_from_a_pipe(machine, command):
    script = f'"$0" {command} --logdir logs @<(echo {free_address()})'
    assert "must be a regular file" in machine.run("bash", "-c", script, FLEETPROF, status=2).stderr
