"""Hosts that carry their own gRPC and Protobuf, and clients that are not ours."""

import base64
import json

import pytest

from tests.harness.hosts import WORK, capture
from tests.harness.machine import free_address
from tests.harness.paths import TEST_ENV, peers_python
from tests.harness.traces import Trace

# Each defines own_work(), which uses the host's own copies.
GRPCIO = """
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
import concurrent.futures, grpc
server = grpc.server(concurrent.futures.ThreadPoolExecutor(2))
echo = grpc.unary_unary_rpc_method_handler(lambda request, context: request)
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("own", {"Echo": echo})])
server.add_insecure_port(OWN_ADDRESS)
server.start()
def own_work():
    with grpc.insecure_channel(OWN_ADDRESS) as channel:
        assert channel.unary_unary("/own/Echo")(b"hello") == b"hello"
"""

JAX = """
import jax
jax.profiler.start_server(int(OWN_ADDRESS.split(":")[1]))
def own_work():
    with jax.profiler.trace("own logs"):
        assert float(jax.numpy.ones(4).sum()) == 4
"""

TENSORFLOW = """
import tensorflow as tf
tf.profiler.experimental.server.start(int(OWN_ADDRESS.split(":")[1]))
def own_work():
    with tf.profiler.experimental.Profile("own logs"):
        assert float(tf.reduce_sum(tf.ones(4))) == 4
"""


@pytest.mark.parametrize("framework", [GRPCIO, JAX, TENSORFLOW], ids=["grpcio", "jax", "tensorflow"])
def test_a_host_with_its_own_grpc_works_before_during_and_after_a_capture(machine, framework):
    body = """
work("job")
while True:
    own_work()
    print("ready")
    if not sys.stdin.readline():
        break
"""
    source = f"{WORK}\nOWN_ADDRESS = {free_address()!r}\n{framework}{body}"
    host = machine.serve_python(source) if framework is GRPCIO else machine.serve_python(source, peers_python())
    machine.fleetprof("start", host.address)
    host.send()
    host.expect("ready")
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", machine.logdir)
    host.send()
    host.expect("ready")
    assert capture(machine, host.address) == {host.pid: {"job"}}
    host.finish()
    assert "fleetprof" not in host.errors()


def test_the_hosts_grpc_variables_do_not_reach_the_agent(machine):
    variables = {"GRPC_POLL_STRATEGY": "no such engine", "GRPC_VERBOSITY": "debug", "GRPC_TRACE": "all"}
    host = machine.serve_python(WORK + "work('job'); print('ready'); input()", env=variables)
    assert capture(machine, host.address) == {host.pid: {"job"}}
    assert host.errors() == ""


def test_grpcurl_can_run_a_whole_capture_by_reflection(machine):
    host = machine.serve_python(WORK + "work('job'); print('ready'); input()")

    def grpcurl(method, **request):
        data = ["-d", json.dumps(request)] if request else []
        return machine.run(TEST_ENV / "bin/grpcurl", "-plaintext", *data, host.address, method).stdout

    assert {"fleetprof.v1.Agent", "tensorflow.ProfilerService", "grpc.health.v1.Health"} <= set(grpcurl("list").split())
    assert json.loads(grpcurl("grpc.health.v1.Health/Check", service="fleetprof.v1.Agent")) == {"status": "SERVING"}
    grpcurl("fleetprof.v1.Agent/Start", duration_ns=200_000_000)
    report = json.loads(grpcurl("fleetprof.v1.Agent/Stop", wait_ns=60_000_000_000))["report"]
    trace = Trace(base64.b64decode(json.loads(grpcurl("fleetprof.v1.Agent/Collect"))["data"]))
    assert len(trace.named("job")) == int(report["sources"][0]["counts"]["delivered"]) > 0
    grpcurl("fleetprof.v1.Agent/Release")
    assert "session" not in json.loads(grpcurl("fleetprof.v1.Agent/GetStatus"))
