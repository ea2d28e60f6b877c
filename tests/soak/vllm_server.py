"""Follows the vLLM recipe with a real server on the CPU, and checks its workers, ranks, steps, requests and a hang.

./dev soak vllm_server [tensor|single]...
"""

import contextlib
import http.client
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.harness.machine import Machine, free_address, wait_until
from tests.harness.paths import FLEETPROF, require_isolation
from tests.harness.traces import Trace, trace_files

ENV = Path(os.environ["FLEETPROF_TRIAL_ENV"])
TOKENS = 8

# The options of each layout, and its workers' titles and ranks. With -pp 2 this build crashes, also with no agent.
LAYOUTS = {
    "tensor": (["-tp", "2"], {"VLLM::Worker_TP0": 0, "VLLM::Worker_TP1": 1}),
    "single": ([], {"VLLM::Worker": None}),
}
SMALL = [
    "--enforce-eager",
    "--max-model-len",
    "128",
    "--max-num-seqs",
    "4",
    "--max-num-batched-tokens",
    "128",
    "--kv-cache-memory-bytes",
    "100000000",
    "--gpu-memory-utilization",
    "0.1",
]


class Server:
    def __init__(self, machine, options):
        self.machine, self.agent, self.address = machine, free_address(), free_address()
        # This build has another name, and its command asks for the version of `vllm`.
        metadata = machine.folder / "vllm-0.dist-info/METADATA"
        metadata.parent.mkdir()
        metadata.write_text("Name: vllm\nVersion: 0+cpu\n")
        env = {
            "PYTHONPATH": str(machine.folder),
            "PATH": f"{ENV / 'bin'}:{os.environ['PATH']}",
            "VLLM_CUSTOM_SCOPES_FOR_PROFILING": "1",
            "VLLM_CACHE_ROOT": str(machine.folder),
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "VLLM_HOST_IP": "127.0.0.1",
            "VLLM_NO_USAGE_STATS": "1",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        run = FLEETPROF, "run", "--listen", self.agent, "--job", "llm", "--flight-recorder", "64MiB", "--"
        serve = "vllm", "serve", "distilbert/distilgpt2", "--host", "127.0.0.1", "--port", self.address.split(":")[1]
        to_stderr = "sh", "-c", 'exec "$@" >&2', "sh"
        middleware = "--middleware", "fleetprof.asgi.Middleware"
        self.host = machine.spawn(*to_stderr, *run, *serve, *middleware, *SMALL, *options, env=env)
        wait_until(self._answers, "vLLM to start", timeout=900)

    def _answers(self):
        assert self.host.poll() is None, self.host.errors()[-5000:]
        time.sleep(0.5)
        with contextlib.suppress(OSError):
            return self.ask("warm-up").getresponse().status == 200

    def ask(self, request):
        connection = http.client.HTTPConnection(self.address, timeout=300)
        body = {"prompt": "Hello there", "max_tokens": TOKENS, "ignore_eos": True}
        headers = {"Content-Type": "application/json", "X-Request-Id": request}
        connection.request("POST", "/v1/completions", json.dumps(body), headers)
        return connection

    def traces(self, logdir):
        traces = map(Trace, trace_files(self.machine.folder / logdir))
        return {trace.report["identity"]["command"]: trace for trace in traces}

    def summary(self, logdir, *window):
        self.machine.fleetprof("capture", self.agent, *window, "--logdir", logdir, status=None)
        print(self.machine.fleetprof("summary", logdir, "--top", 3, status=None).stdout, flush=True)
        return self.machine.fleetprof_json("summary", logdir, status=None)


def check_one_request(server, workers):
    machine = server.machine
    machine.fleetprof("start", server.agent)
    assert server.ask("traced").getresponse().status == 200
    time.sleep(1)  # For the batch of no tokens that follows a request, and must not count as a step.
    machine.fleetprof("stop", server.agent)
    print(machine.fleetprof("collect", server.agent, "--logdir", "request").stdout, flush=True)
    traces = server.traces("request")
    assert {name: trace.report["identity"]["rank"] for name, trace in traces.items() if trace.steps} == workers
    for name in workers:
        steps = [(step.name, step.stats["tokens"]) for step in traces[name].steps]
        assert steps == [("execute_model", 2)] + [("execute_model", 1)] * (TOKENS - 1), steps
        assert len(traces[name].named("gpu_model_runner: forward")) == TOKENS
        assert traces[name].warnings == [], traces[name].warnings
    (request,) = (event for trace in traces.values() for event in trace.named("request"))
    assert (request.stats["id"], request.stats["path"]) == ("traced", "/v1/completions")
    if len(workers) > 1:
        assert all(any("collective" in event.stats for event in traces[name].events) for name in workers)
        print(machine.fleetprof("stragglers", "request").stdout, flush=True)
    return traces


def trial(machine, options, workers):
    server = Server(machine, options)
    traces = check_one_request(server, workers)
    time.sleep(3)
    idle = server.summary("idle", "--last", "30s")
    found = [finding for process in idle["processes"] for finding in process["findings"]]
    assert idle["hang"] is None and not [finding for finding in found if finding["id"] in ("stuck", "gil_held")], found
    assert all(len(server.traces("idle")[name].steps) >= TOKENS for name in workers)
    if "VLLM::Worker_TP1" in workers:
        os.kill(traces["VLLM::Worker_TP1"].report["identity"]["pid"], signal.SIGSTOP)
        with contextlib.closing(server.ask("hangs")):
            time.sleep(3)
            hung = server.summary("hung", "--last", "10s", "--patience", "2s")
        (rank,) = (process for process in hung["processes"] if process["identity"]["rank"] == 0)
        assert rank["findings"][0]["id"] in ("stuck", "gil_held"), rank["findings"]
    assert "fleetprof:" not in server.host.errors()


def main():
    require_isolation()
    for layout in sys.argv[1:] or LAYOUTS:
        with tempfile.TemporaryDirectory(prefix="fp-", dir="/tmp") as scratch:
            machine = Machine(Path(scratch), Path(scratch) / "agents")
            try:
                trial(machine, *LAYOUTS[layout])
            finally:
                machine.close()
        print(f"{layout}: passed", flush=True)


if __name__ == "__main__":
    main()
