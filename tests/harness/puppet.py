"""Drives tests/puppet/puppet.cc, a host that annotates only when told to."""

from tests.harness.machine import wait_until
from tests.harness.paths import FLEETPROF, PUPPET


class Puppet:
    def __init__(self, machine, *run_options, env=None):
        self.machine = machine
        self.host = machine.serve(PUPPET, run_options=run_options, env=env)
        self.address = self.host.address
        self.pid = self.host.pid

    def do(self, verb, argument="-"):
        self.host.send(f"{verb} {argument}")
        self.host.expect("done")

    def record(self, verb, argument, *start_options):
        """Leaves the agent with a stopped session that holds the events of one order."""
        self.machine.fleetprof("start", self.address, *start_options)
        self.do(verb, argument)
        return self.machine.fleetprof_json("stop", self.address)["processes"][0]

    def begin_capture(self, duration="9m"):
        """Returns the process of a `fleetprof capture`, once that is recording."""
        arguments = "capture", self.address, "--duration", duration, "--logdir", self.machine.logdir
        capture = self.machine.spawn(FLEETPROF, *arguments)

        def began():
            assert capture.poll() is None, capture.errors()
            return (self.session() or {}).get("state") == "recording"

        wait_until(began, "the capture to begin")
        return capture

    def collect(self, *options, **keywords):
        arguments = "collect", self.address, "--logdir", self.machine.logdir, *options
        return self.machine.fleetprof_json(*arguments, **keywords)["processes"][0]

    def session(self):
        return self.machine.fleetprof_json("list", self.address)["processes"][0]["session"]
