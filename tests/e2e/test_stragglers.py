"""`fleetprof stragglers`. `./dev soak stragglers` repeats the real job with other seeds."""

import random

from tests.harness import gloo_job
from tests.harness.chrome import ChromeTrace, training
from tests.harness.paths import PYTHON, recording

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}


def test_the_slowed_rank_of_a_real_job_is_named_with_its_place(machine):
    seed = 15
    torchrun = (PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", 4, "--master-addr", "127.0.0.1")
    machine.fleetprof("run", "--output", "logs", "--", *torchrun, "-m", gloo_job.__name__, seed, env=LOOPBACK)
    plant = gloo_job.Plant.from_seed(seed)
    result = machine.fleetprof_json("stragglers", "logs")
    assert gloo_job.is_right(result, plant), result
    assert min(result["processes"], key=lambda rank: rank["time_ns"])["identity"]["rank"] == plant.rank
    text = machine.fleetprof("stragglers", "logs").stdout
    assert text.startswith(f"rank {plant.rank} (")
    assert gloo_job.PLACES[plant.place] in text


def write_gpu_rank(machine, rank, slow_rank):
    """An all-reduce ends when the slowest rank has joined. Captures begin at different steps, on different clocks."""
    trace, noise, now = ChromeTrace(rank), random.Random(0), 5_000_000 * rank
    for number in range(40):
        times = [noise.randrange(500, 520) + (300 if other == slow_rank else 0) for other in range(4)]
        length = 20 + max(times) + noise.randrange(50, 90)
        if number >= rank:
            trace.step(number, now, length).kernel("gemm", now + 20, times[rank], launch=now + 1)
            trace.kernel("ncclDevKernel_AllReduce", now + 20 + times[rank], length - 20 - times[rank], launch=now + 5)
            trace.add("cuda_runtime", "cudaDeviceSynchronize", now + 10, length - 10)
        now += length
    trace.write(machine.folder / f"run/{rank}.json")


def test_a_slow_kernel_is_named(machine):
    for rank in range(4):
        write_gpu_rank(machine, rank, slow_rank=2)
    ChromeTrace().scope("launcher", 0, 5).write(machine.folder / "run/launcher.json")
    result = machine.fleetprof_json("stragglers", "run")
    (straggler,) = result["stragglers"]
    assert (straggler["name"], straggler["rounds_last"]) == ("rank 2", result["rounds"])
    assert [(cause["name"], cause["kind"]) for cause in straggler["causes"]] == [("gemm", "kernel")]
    assert 0.31 < straggler["delay"] < 0.35
    assert result["left_out"] == ["pid 100"]
    assert machine.fleetprof_json("stragglers", "run", "--threshold", "50%")["stragglers"] == []


def test_a_healthy_run_names_nobody(machine):
    for rank in range(4):
        write_gpu_rank(machine, rank, slow_rank=None)
    assert machine.fleetprof("stragglers", "run").stdout.startswith("No straggler among 4 processes")


def write_replica(machine, rank, requests, large_share, slowdown=1):
    trace, noise, now = ChromeTrace(rank), random.Random(rank), 0
    for _ in range(requests):
        trace.scope("wait for a request", now, idle := 100_000 // requests)
        size = 8 if noise.random() < large_share else 1
        duration = round(100 * size * slowdown * noise.uniform(0.95, 1.05))
        trace.operator("aten::mm", now + idle, duration, **{"Input Dims": [[size, 64]]})
        trace.operator("aten::add", now + idle + duration, 20)
        now += idle + duration + 20
    trace.write(machine.folder / f"run/{rank}.json")


def test_replicas_are_compared_like_with_like(machine):
    for rank, (requests, large_share) in enumerate([(100, 0.2), (400, 0.2), (100, 0.9), (20, 0.3)]):
        write_replica(machine, rank, requests, large_share)
    result = machine.fleetprof_json("stragglers", "run")
    assert (result["method"], result["stragglers"]) == ("replicas", [])
    write_replica(machine, 3, 20, 0.3, slowdown=1.6)
    (straggler,) = machine.fleetprof_json("stragglers", "run")["stragglers"]
    assert (straggler["name"], straggler["causes"][0]["name"]) == ("rank 3", "aten::mm")


def test_queued_collectives_are_not_taken_for_waiting(machine):
    for rank in range(2):
        trace = training(rank, steps=20)
        trace.events = [event for event in trace.events if event["pid"] == 100]
        trace.write(machine.folder / f"run/{rank}.json")
    result = machine.fleetprof_json("stragglers", "run")
    assert result["method"] == "replicas"
    assert "the traces lack that work" in result["warnings"][0]


def test_one_process_is_not_a_run(machine):
    path = training().write(machine.folder / "t.json")
    assert "it has only one process" in machine.fleetprof("stragglers", path, status=1).stderr


def test_two_steps_of_a_recorded_job_accuse_nobody(machine):
    for rank in range(2):
        (machine.folder / f"{rank}.json.gz").symlink_to(recording(f"kineto_multirank_rank{rank}.json.gz"))
    result = machine.fleetprof_json("stragglers", ".")
    assert (result["method"], result["collectives"], result["stragglers"]) == ("collectives", 10, [])
