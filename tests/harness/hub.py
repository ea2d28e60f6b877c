"""Runs `fleetprof serve`, and calls it as a script would."""

import contextlib
import http.client
import json
import urllib.parse

from tests.harness.machine import free_address, wait_until
from tests.harness.paths import FLEETPROF


def run_folder(machine, name):
    return machine.logdir / "plugins/profile" / name


class HubClient:
    def __init__(self, address, tls=None, headers=None):
        self.address, self.tls, self.headers = address, tls, headers or {}

    def request(self, method, path, body=None, headers=None, source=None, **query):
        """Returns the response, with its body as `data`. A dict is sent as JSON."""
        headers = self.headers | (headers or {})
        options = {"timeout": 100, "source_address": source and (source, 0)}
        address = self.address.replace("0.0.0.0", "127.0.0.1")
        if self.tls:
            connection = http.client.HTTPSConnection(address, context=self.tls, **options)
        else:
            connection = http.client.HTTPConnection(address, **options)
        with contextlib.closing(connection):
            target = path + ("?" + urllib.parse.urlencode(query) if query else "")
            connection.request(method, target, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            response.data = response.read()
        return response

    def call(self, method, path, body=None, status=200, **options):
        response = self.request(method, "/api/" + path, body, **options)
        assert response.status == status, response.data
        return json.loads(response.data)

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def refusal(self, status, method, path, body=None, **options):
        return self.call(method, path, body, status, **options)["error"]

    def runs(self, **options):
        return {run["name"]: run for run in self.get("runs", **options)["runs"]}

    def open(self, run):
        opened = self.get(f"runs/{urllib.parse.quote(run, safe='')}", wait_ms=60_000)
        assert opened["state"] == "ready"
        return opened

    def fleet(self, count):
        """The processes, once that many answer."""

        def found():
            processes = self.get("fleet").get("processes", [])
            return sum(process["state"] != "unreachable" for process in processes) == count and processes

        return wait_until(found, f"{count} processes")

    def capture_when(self, capture, condition=lambda capture: capture["state"] != "running"):
        def reached():
            now = self.get(f"captures/{capture['id']}")
            return condition(now) and now

        return wait_until(reached, "the capture")

    def metric(self, series):
        lines = self.request("GET", "/metrics").data.decode().splitlines()
        values = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return float(values.get("fleetprof_hub_" + series, 0))


class Hub(HubClient):
    def __init__(self, machine, *arguments, logdir=None, cache="cache", address=None, env=None, tls=None):
        super().__init__(address or free_address(), tls)
        self.cache = machine.folder / cache
        options = "--logdir", logdir or machine.logdir, "--listen", self.address, "--cache", self.cache
        self.process = machine.spawn(FLEETPROF, "serve", *arguments, *options, env=env)
        while not (line := self.process.read_line()).startswith("The hub is at "):
            pass
        self.url = line.split()[-1]
