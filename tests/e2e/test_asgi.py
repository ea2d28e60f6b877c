"""The ASGI middleware, under uvicorn and Starlette on Python 3.9."""

import contextlib
import http.client
import itertools
import os
import socket
import time
from pathlib import Path

import pytest

from tests.harness.machine import free_address, wait_until
from tests.harness.paths import PYTHON, ROOT
from tests.harness.rings import last
from tests.harness.traces import only_trace

SERVER = """
import asyncio, socket, sys
import fleetprof, fleetprof.asgi, uvicorn
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

gates = {}
def gate(name):
    return gates.setdefault(name, asyncio.Event())

async def wait(request):
    print("waiting")
    await gate(request.path_params["name"]).wait()
    return PlainTextResponse(fleetprof.asgi.request_id(), status_code=201)

async def release(request):
    gate(request.path_params["name"]).set()
    return PlainTextResponse("")

async def fail(request):
    raise KeyError("planted")

async def stream(request):
    async def pieces():
        try:
            yield "first"
            await gate(request.path_params["name"]).wait()
            fleetprof.instant("last piece")
            yield "last"
        finally:
            print("stream ended")
    return StreamingResponse(pieces())

async def later(request):
    async def clean_up():
        fleetprof.instant("background")
        print("cleaned up")
    return PlainTextResponse("done", background=BackgroundTask(clean_up))

routes = [Route("/wait/{name}", wait, methods=["POST"]), Route("/open/{name}", release), Route("/fail", fail),
          Route("/stream/{name}", stream), Route("/later", later)]
app = Starlette(routes=routes)
app.add_middleware(fleetprof.asgi.Middleware, skip=["/health", "/wait/skipped"])
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("ready")
uvicorn.Server(uvicorn.Config(app, lifespan="on", log_level="critical")).run([listener])
"""


class Server:
    def __init__(self, machine, *run_options):
        self.machine = machine
        self.address = free_address()
        python = Path(os.environ["FLEETPROF_ASGI_ENV"]) / "bin/python"
        self.host = machine.serve(python, machine.script(SERVER), self.address.split(":")[1], run_options=run_options)

    def send(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.address, timeout=60)
        connection.request(method, path, headers={name.replace("_", "-"): text for name, text in headers.items()})
        return connection

    def get(self, path, **headers):
        with contextlib.closing(self.send(path, **headers)) as connection:
            return connection.getresponse().status

    @contextlib.contextmanager
    def recording(self):
        self.machine.fleetprof("start", self.host.address)
        yield
        self.get("/health")  # By its answer, the event loop is done with what came before.
        self.machine.fleetprof("stop", self.host.address)
        self.machine.fleetprof("collect", self.host.address, "--logdir", self.machine.logdir)
        self.trace = only_trace(self.machine.logdir)

    def events(self, name):
        return {event.stats["id"]: event for event in self.trace.named(name)}


@pytest.fixture
def server(machine):
    return Server(machine)


def test_requests_that_overlap_each_keep_their_own_range_and_id(server):
    with server.recording():
        first = server.send("/wait/a?key=secret", "POST", X_Request_Id="first")
        server.host.expect("waiting")
        second = server.send("/wait/b", "POST")
        server.host.expect("waiting")
        server.get("/open/a")
        assert first.getresponse().read() == b"first"
        server.get("/open/b")
        made_up = second.getresponse().read().decode()
    requests = server.events("request")
    one, two = requests["first"], requests[made_up]
    assert len(requests) == 4 and one.start_ps < two.start_ps < one.end_ps < two.end_ps
    assert (one.stats["method"], one.stats["path"]) == ("POST", "/wait/a")
    assert not any("unfinished" in event.stats for event in requests.values())
    statuses = {request: event.stats["status"] for request, event in server.events("response").items()}
    assert statuses == {request: 201 if request in ("first", made_up) else 200 for request in requests}
    sql = (ROOT / "docs/recipes.md").read_text().split("```sql")[1].split("```")[0]
    rows = server.machine.fleetprof_json("query", server.machine.logdir, sql)["rows"]
    assert ["first", "/wait/a", "201"] in [row[:3] for row in rows]


def test_an_exception_ends_the_range_and_reaches_the_server(server):
    with server.recording():
        assert server.get("/fail", X_Request_Id="bad") == 500
        assert server.get("/missing", X_Request_Id="\xe9" * 500) == 404
    assert "unfinished" not in server.events("request")["bad"].stats
    assert server.events("request failed")["bad"].stats["error"] == "KeyError"
    assert server.events("response")["\xe9" * 128].stats["status"] == 404


def test_a_range_lasts_to_the_last_piece_and_not_through_background_tasks(server):
    with server.recording():
        response = server.send("/stream/a", X_Request_Id="stream").getresponse()
        assert response.read(5) == b"first"
        server.get("/open/a")
        assert response.read() == b"last"
        server.host.expect("stream ended")
        server.get("/later", X_Request_Id="later")
        server.host.expect("cleaned up")
    requests, trace = server.events("request"), server.trace
    last_piece = trace.named("last piece")[0].start_ps
    assert server.events("response")["stream"].start_ps < last_piece < requests["stream"].end_ps
    assert requests["later"].end_ps < trace.named("background")[0].start_ps


def test_a_client_that_goes_away_ends_its_range(server):
    with server.recording():
        connection = server.send("/stream/never", X_Request_Id="gone")
        assert connection.getresponse().read(5) == b"first"
        connection.sock.shutdown(socket.SHUT_RDWR)
        server.host.expect("stream ended")
        server.get("/health")
    assert "unfinished" not in server.events("request")["gone"].stats


def test_a_request_from_before_the_capture_is_served_and_left_out(server):
    early = server.send("/wait/a", "POST", X_Request_Id="early")
    server.host.expect("waiting")
    with server.recording():
        server.get("/open/a", X_Request_Id="late")
        assert early.getresponse().read() == b"early"
    assert list(server.events("request")) == ["late"]


def test_cancellation_and_trailers(machine):
    program = """
        import asyncio, fleetprof, fleetprof.asgi

        async def app(scope, receive, send):
            await send({"type": "http.response.start", "status": 200, "trailers": True})
            await send({"type": "http.response.body"})
            if scope["path"] == "/cancelled":
                asyncio.current_task().cancel()
                await asyncio.sleep(60)
            fleetprof.instant("before trailers")
            await send({"type": "http.response.trailers"})
            fleetprof.instant("after trailers")

        async def call(path):
            scope = {"type": "http", "method": "GET", "path": path, "headers": [(b"trace", path.encode())]}
            try:
                await fleetprof.asgi.Middleware(app, id_header="Trace")(scope, None, lambda _: asyncio.sleep(0))
            finally:
                assert fleetprof.asgi.request_id() is None

        async def main():
            results = await asyncio.gather(call("/cancelled"), call("/whole"), return_exceptions=True)
            assert isinstance(results[0], asyncio.CancelledError) and results[1] is None, results

        with fleetprof.profile("logs"):
            asyncio.run(main())
        """
    machine.run(PYTHON, machine.script(program))
    trace = only_trace(machine.logdir)
    (failure,) = trace.named("request failed")
    assert (failure.stats["id"], failure.stats["error"]) == ("/cancelled", "CancelledError")
    cancelled, whole = sorted(trace.named("request"), key=lambda event: event.stats["id"])
    assert "unfinished" not in cancelled.stats
    assert trace.named("before trailers")[0].start_ps < whole.end_ps < trace.named("after trailers")[0].start_ps


def test_a_slow_request_fires_a_trigger_and_one_that_is_skipped_does_not(machine):
    server = Server(machine, "--flight-recorder", "4MiB", "--trigger", "request>1s", "--trigger-after", "0s")
    skipped = server.send("/wait/skipped", "POST")
    server.host.expect("waiting")
    slow = server.send("/wait/a", "POST", X_Request_Id="slow")
    server.host.expect("waiting")
    time.sleep(1.1)
    for connection, gate in ((skipped, "skipped"), (slow, "a")):
        server.get(f"/open/{gate}")
        assert connection.getresponse().status == 201
    logdirs = (f"logs{number}" for number in itertools.count())

    def fired():
        trace = last(machine, server.host.address, "1m", next(logdirs))
        return trace.report["triggers"] and trace

    trace = wait_until(fired, "the trigger")
    (trigger,) = trace.report["triggers"]
    (request,) = (event for event in trace.named("request") if event.stats["path"].startswith("/wait"))
    assert (trigger["kind"], trigger["name"], request.stats["id"]) == ("slow", "request", "slow")
    assert trigger["end_unix_ns"] - trigger["start_unix_ns"] == pytest.approx(request.duration_ps / 1000, rel=0.01)
