"""The owner's limits, the local socket, neighbours with other settings, and what stays out of traces."""

import contextlib
import os
import queue
import socket

import grpc
import pytest

from tests.harness.hosts import WORK
from tests.harness.machine import wait_until
from tests.harness.paths import PUPPET, PYTHON
from tests.harness.tls import Certs, bearer, call, key_of, plain_channel
from tests.harness.traces import trace_files


def pair(machine, owners, neighbours):
    """Two processes behind one port, with the metadata that names the second."""
    owner = machine.serve(PUPPET, run_options=owners)
    neighbour = machine.serve(PUPPET, run_options=neighbours, address=owner.address)
    return owner, neighbour, [("fleetprof-process", key_of(machine, neighbour))]


def unknown_field(size):
    """A valid request of any type, with about so many bytes."""
    return b"\xfa\x7f\x64".ljust(103, b"x") * (size // 103)


@contextlib.contextmanager
def open_call(channel, metadata=()):
    """Holds a call that the agent is answering."""
    pings = queue.Queue()
    pings.put(b"")
    pongs = channel.stream_stream("/fleetprof.v1.Agent/ReadClock")(iter(pings.get, None), metadata=metadata)
    try:
        next(pongs)
        yield
    finally:
        pings.put(None)


def test_a_lax_owner_of_the_port_does_not_open_its_neighbour(machine):
    certs = Certs(machine)
    owner, neighbour, onward = pair(machine, [], certs.with_token)
    strict = machine.serve(PUPPET, run_options=["--tls-cert", certs.agent], address=owner.address)
    with plain_channel(owner.address) as channel:
        assert call(channel) == "OK"
        assert call(channel, metadata=onward) == "UNAUTHENTICATED"
        assert call(channel, "/tensorflow.ProfilerService/Terminate", metadata=onward) == "UNAUTHENTICATED"
        assert call(channel, metadata=onward + bearer(certs.token.read_text().strip())) == "OK"
        forged = [("fleetprof-process", key_of(machine, strict)), ("fleetprof-caller", "loopback tls")]
        assert call(channel, metadata=forged) == "UNAUTHENTICATED"
        # XProf's calls go to every process at once.
        monitor = channel.unary_unary("/tensorflow.ProfilerService/Monitor")(b"\x08\x01")
    assert f"pid {neighbour.pid} failed: the agent requires a token".encode() in monitor
    assert f"pid {strict.pid} failed: this process requires TLS".encode() in monitor
    with plain_channel(f"unix:{machine.runtime / key_of(machine, owner)}.sock") as own_user:
        assert call(own_user, metadata=onward) == "OK"


def test_a_neighbour_checks_the_client_certificate_itself_and_takes_over_with_its_own(machine):
    first, second = Certs(machine, "first"), Certs(machine, "second")
    owner, neighbour, onward = pair(machine, first.mutual_agent, second.mutual_agent)
    with first.channel(owner.address) as channel:
        assert (call(channel), call(channel, metadata=onward)) == ("OK", "UNAUTHENTICATED")
    owner.finish()
    wait_until(
        lambda: machine.fleetprof("list", owner.address, *second.mutual_client, status=None).returncode == 0,
        "the takeover",
    )
    assert neighbour.finish() == "" and neighbour.errors() == ""


def test_xprof_gets_in_through_loopback_only_where_that_is_trusted(machine):
    certs = Certs(machine)
    owner, _, onward = pair(machine, [*certs.mutual_agent, "--trust-loopback"], certs.mutual_agent)
    trusting = machine.serve(PUPPET, run_options=[*certs.mutual_agent, "--trust-loopback"], address=owner.address)
    with plain_channel(owner.address) as channel:
        assert call(channel, "/tensorflow.ProfilerService/Terminate") == "OK"
        assert call(channel, metadata=[("fleetprof-process", key_of(machine, trusting))]) == "OK"
        assert call(channel, metadata=onward) == "UNAUTHENTICATED"
    for source, speaks_plaintext in (("127.0.0.1", True), ("127.0.0.6", False)):
        with socket.create_connection(owner.address.split(":"), source_address=(source, 0)) as connection:
            connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            reply = b""
            with contextlib.suppress(ConnectionResetError):
                reply = connection.recv(9)
            assert (reply[3:4] == b"\x04") == speaks_plaintext  # HTTP/2's first frame is SETTINGS.


def test_a_neighbours_limits_hold_for_relayed_calls(machine):
    limits = ["--max-buffer", "2MiB", "--time-limit", "1m", "--max-request", "8KiB", "--max-calls", "2"]
    owner, neighbour, onward = pair(machine, [], limits)
    with plain_channel(owner.address) as channel:
        assert call(channel, request=unknown_field(7_000), metadata=onward) == "OK"
        assert call(channel, request=unknown_field(9_000), metadata=onward) == "RESOURCE_EXHAUSTED"
        assert call(channel, request=unknown_field(250_000)) == "OK"
        assert call(channel, request=unknown_field(270_000)) == "RESOURCE_EXHAUSTED"
        assert call(channel, request=unknown_field(9_000_000), compression=grpc.Compression.Gzip) != "OK"
        with open_call(channel, onward), open_call(channel, onward):
            assert (call(channel), call(channel, metadata=onward)) == ("OK", "RESOURCE_EXHAUSTED")
        wait_until(lambda: call(channel, metadata=onward) == "OK", "room for a call")

    def start(*options, status):
        started = machine.fleetprof("start", owner.address, "--force", *options, status=status)
        stopped = machine.fleetprof_json("stop", owner.address, status=None)["processes"]
        return started.stderr, {p["identity"]["pid"]: p["report"]["buffer_bytes"] >> 20 for p in stopped if p["report"]}

    said, budgets = start("--buffer", "3MiB", status=3)
    assert "FLEETPROF_MAX_BUFFER" in said and budgets == {owner.pid: 3}
    assert "FLEETPROF_TIME_LIMIT" in start("--duration", "2m", status=3)[0]
    assert start(status=0)[1][neighbour.pid] == 2


def test_strangers_who_hold_connections_give_way_and_clients_do_not(machine):
    certs = Certs(machine)
    host = machine.serve(PUPPET, run_options=[*certs.mutual_agent, "--max-connections", "3"])
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(certs.channel(host.address))
        stack.enter_context(open_call(first))
        strangers = [stack.enter_context(socket.create_connection(host.address.split(":"), 15)) for _ in range(20)]
        for _ in range(2):
            stack.enter_context(open_call(stack.enter_context(certs.channel(host.address))))
        assert [stranger.recv(1) for stranger in strangers] == [b""] * 20
        with certs.channel(host.address) as fourth:
            assert call(fourth) == "UNAVAILABLE"
        assert call(first) == "OK"
        machine.fleetprof("list", f"pid:{host.pid}")
    machine.fleetprof("list", host.address, *certs.mutual_client)
    assert host.finish() == "" and host.errors() == ""


def test_another_user_is_turned_away_even_if_the_socket_is_opened_to_all(machine):
    host = machine.serve(PUPPET)
    path = machine.runtime / f"{key_of(machine, host)}.sock"
    knock = """
        import os, socket, sys
        try:
            os.setuid(int(sys.argv[2]))
        except OSError:
            sys.exit(print("no such user"))
        try:
            door = socket.socket(socket.AF_UNIX)
            door.connect(sys.argv[1])
            print("served" if door.recv(1) else "closed")
        except PermissionError:
            print("denied")
    """

    def answer(user):
        return machine.run(PYTHON, machine.script(knock), path, user).stdout.strip()

    if answer(65534) == "no such user":
        pytest.skip("only root can act as another user")
    assert answer(65534) == "denied"
    machine.runtime.chmod(0o777)
    assert answer(65534) == "denied"
    path.chmod(0o777)
    assert (answer(65534), answer(os.getuid())) == ("closed", "served")


def test_arguments_and_variables_stay_out_of_all_that_is_saved_or_shown(machine):
    certs = Certs(machine)
    program = machine.script(WORK + "work('job'); print('ready'); input()")
    env = {"HF_TOKEN": "hush-variable", "AWS_SECRET_ACCESS_KEY": "hush-key"}
    options = [*certs.mutual_agent, *certs.with_token]
    host = machine.serve(PYTHON, program, "--api-key", "hush-argument", "hush-word", run_options=options, env=env)
    login = [host.address, *certs.mutual_client, *certs.with_token, "--json"]
    shown = machine.fleetprof("list", *login).stdout
    shown += machine.fleetprof(
        "capture", *login, "--duration", "200ms", "--logdir", "logs", "--sources", "annotations,python"
    ).stdout
    files = [file for folder in (machine.logdir, machine.runtime) for file in folder.rglob("*") if file.is_file()]
    everything = shown.encode() + b"".join(file.read_bytes() for file in files)
    assert trace_files(machine.logdir) and program.name.encode() in everything
    assert b"hush" not in everything and certs.token.read_bytes().strip() not in everything
