"""The README's three commands, on an unmodified server that generates text while requests arrive."""

import contextlib
import gzip
import json
import signal
import urllib.parse
import urllib.request

from tests.harness import xprof
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import FLEETPROF, PYTHON, ROOT, peers_python
from tests.harness.traces import only_trace

CLIENTS = 3


def fetch(address, path, **query):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}{path}?{urllib.parse.urlencode(query)}", timeout=120) as response:
        body = response.read()
        return gzip.decompress(body) if response.headers["Content-Encoding"] == "gzip" else body


def start_xprof(machine):
    """Returns a function that loads what XProf's pages load."""
    address = free_address()
    ports = "--port", address.split(":")[1], "--grpc_port", free_address().split(":")[1]
    server = machine.spawn(peers_python().with_name("xprof"), "--logdir", "logs", *ports)

    def load(route, **query):
        return json.loads(fetch(address, f"/data/plugin/profile/{route}", **query))

    def answers():
        assert server.poll() is None, server.errors()
        with contextlib.suppress(OSError):
            return load("runs")

    wait_until(answers, "XProf", timeout=120)
    return load


def test_xprof_shows_the_operators_on_every_thread_of_a_busy_server(machine):
    peers_python()
    assert "fleetprof" not in (ROOT / "examples/serve.py").read_text()
    address = free_address()
    server = machine.spawn(FLEETPROF, "run", "--listen", address, "--", PYTHON, ROOT / "examples/serve.py", "--port", 0)
    url = server.read_line().split()[-1]
    service = url.removeprefix("http://")
    text = fetch(service, "/", q="The capital of France is")
    load = machine.spawn(PYTHON, ROOT / "examples/load.py", url, "--clients", CLIENTS)
    load.read_line()
    # Each client keeps its connection, and so its thread, from before the capture.
    wait_until(lambda: server.errors().count('" 200') > 2 * CLIENTS, "the first answers", timeout=120)

    result = machine.fleetprof("capture", address, "--duration", "2s", "--logdir", "logs")
    assert "none lost" in result.stdout
    load.send_signal(signal.SIGINT)
    assert "failed" not in load.finish()
    assert fetch(service, "/", q="The capital of France is") == text
    assert "fleetprof" not in server.errors().replace(str(PYTHON.parents[1]), "")
    server.send_signal(signal.SIGINT)
    server.finish()

    trace = only_trace(machine.logdir)
    assert "aten::addmm" in machine.fleetprof("summary", "logs").stdout
    page = start_xprof(machine)
    (run,) = page("runs")
    assert {"overview_page", "trace_viewer@", "framework_op_stats"} <= set(page("run_tools", run=run))
    (host,) = page("hosts", run=run, tag="trace_viewer@")
    where = {"run": run, "host": host["hostname"]}

    bars = xprof.slices(page("data", tag="trace_viewer@", resolution=0, **where))
    multiplications = [bar for bar in bars if bar.name == "aten::addmm"]
    assert len(multiplications) == len(trace.named("aten::addmm"))
    assert len({bar.thread for bar in bars if bar.name.startswith("aten::")}) == CLIENTS

    operators = xprof.rows(page("data", tag="framework_op_stats", **where)[0])
    assert [row["occurrences"] for row in operators if "addmm" in row["operation"]] == [len(multiplications)]

    # A slow machine may finish no step in two seconds.
    steps = xprof.step_table(page("data", tag="overview_page", **where))
    assert (float(steps["p"]["steptime_ms_average"]) > 0) == bool(trace.steps)
