"""The commands of docs/recipes.md. test_torch_cpp.py has libtorch's, and tests/soak/ those of vLLM and Ray."""

import contextlib
import gzip
import json
import urllib.error
import urllib.request

from tests.harness.hosts import WORK
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import PYTHON, peers_python
from tests.harness.traces import Trace, only_trace, trace_files

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}

TRAINING = """
import torch, torch.distributed as dist

def train():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    dist.barrier()
    if dist.get_rank() == 0:
        print("ready")
    while True:
        model(torch.ones(4, 8)).sum().backward()
        optimizer.step()
"""


def ranks_and_steps(machine):
    processes = machine.fleetprof_json("summary", machine.logdir)["processes"]
    return [(process["identity"]["rank"], process["steps"][0]["count"]) for process in processes]


def test_torchrun(machine):
    script = machine.script(f"{TRAINING}\ndist.init_process_group('gloo')\ntrain()")
    torchrun = PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"
    job = machine.serve(*torchrun, "--master-port", free_address().split(":")[1], script, env=LOOPBACK)
    try:
        machine.fleetprof("capture", job.address, "--rank", "0-7", "--steps", 5, "--logdir", machine.logdir)
    finally:
        job.terminate()  # Its workers have process groups of their own.
        job.wait()
    assert ranks_and_steps(machine) == [(0, 5), (1, 5)]


def test_workers_that_no_launcher_numbered_get_the_ranks_of_their_process_group(machine):
    source = f"""{TRAINING}
import os
rank = int(os.fork() == 0)
dist.init_process_group("gloo", init_method=f"file://{{os.getcwd()}}/store", rank=rank, world_size=2)
train()
"""
    job = machine.serve_python(source, env=LOOPBACK)
    machine.fleetprof("capture", job.address, "--steps", 3, "--logdir", machine.logdir)
    assert ranks_and_steps(machine) == [(0, 3), (1, 3)]
    (first,) = (trace.report["identity"] for trace in map(Trace, machine.logdir.rglob("*rank0*.xplane.pb")))
    assert first["pid"] == job.pid


def test_jax(machine):
    own = free_address()
    source = f"""
        import fleetprof, jax, jax.numpy as jnp
        jax.profiler.start_server({own.split(":")[1]})
        square = jax.jit(lambda matrix: matrix @ matrix)
        matrix = square(jnp.eye(256))
        print("ready")
        while True:
            with fleetprof.scope("multiply"):
                square(matrix).block_until_ready()
        """
    host = machine.serve_python(source, peers_python())
    sources = "--sources", "annotations,threads"
    machine.fleetprof("capture", own, host.address, "--duration", "1s", *sources, "--logdir", machine.logdir)
    ours, theirs = sorted(map(Trace, trace_files(machine.logdir)), key=lambda trace: not trace.named("multiply"))
    assert ours.named("multiply") and any("hlo_op" in event.stats for event in theirs.events)
    assert len(machine.fleetprof_json("summary", machine.logdir)["processes"]) == 2


def test_tensorboards_capture_button(machine):
    host = machine.serve_python(f"{WORK}\nwork('serve')\nprint('ready')\ninput()")
    board = free_address()
    options = "--logdir", machine.logdir, "--host", "127.0.0.1", "--port", board.split(":")[1], "--load_fast=false"
    tensorboard = machine.spawn(peers_python().with_name("tensorboard"), *options)

    def call(route, method="GET"):
        url = f"http://{board}/data/plugin/profile/{route}"
        request = urllib.request.Request(url, method=method, headers={"Origin": f"http://{board}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read()

    def is_up():
        assert tensorboard.poll() is None, tensorboard.errors()
        with contextlib.suppress(urllib.error.URLError):
            return call("index.html")

    wait_until(is_up, "TensorBoard", timeout=200)
    reply = json.loads(gzip.decompress(call(f"capture_profile?service_addr={host.address}&duration=500", "POST")))
    assert "error" not in reply, reply
    trace = only_trace(machine.logdir)
    assert trace.named("serve") and trace.source("threads")["state"] == "recorded"
