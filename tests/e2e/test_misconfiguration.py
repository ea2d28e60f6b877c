"""A mistake in the agent's set-up gives one line on stderr, and the application runs on."""

import os
import shutil
import socket
import stat
import subprocess

import pytest

from tests.harness.hosts import WORK, capture
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import AGENT, DIST, PYTHON

# It has children of both kinds, which inherit the mistake.
FAMILY = """
import os, subprocess, warnings
warnings.simplefilter("ignore")
subprocess.run(["cat", "/dev/null"], check=True)
if os.fork() == 0:
    os._exit(0)
os.wait()
print("ran")
"""


def complaint(machine, **variables):
    result = machine.run(PYTHON, "-c", FAMILY, env={"LD_PRELOAD": str(AGENT)} | variables)
    assert result.stdout == "ran\n"
    (line,) = result.stderr.splitlines()
    assert line.startswith("fleetprof: ")
    return line


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("FLEETPROF_BUFFER", "lots\nand lots", "not a size"),
        ("FLEETPROF_BUFFER", "9" * 5000, "too large"),
        ("FLEETPROF_SOURCES", "troch", "The sources are annotations, torch"),
        ("FLEETPROF_LISTEN", "127.0.0.1", "not an address with a port"),
        ("FLEETPROF_LISTEN", "0.0.0.0:9012", "FLEETPROF_INSECURE=1"),
        ("FLEETPROF_RUNTIME_DIR", "/proc/none", "cannot register in /proc/none"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_variable(machine, variable, value, cause):
    assert cause in complaint(machine, **{variable: value})


def test_a_runtime_folder_too_deep_for_a_socket(machine):
    assert "File name too long" in complaint(machine, FLEETPROF_RUNTIME_DIR=str(machine.runtime / ("d" * 120)))


def test_a_port_that_a_stranger_has(machine):
    address = free_address()
    with socket.create_server(("127.0.0.1", int(address.split(":")[1]))):
        assert f"{address}: another program has that port" in complaint(machine, FLEETPROF_LISTEN=address)
        host = machine.serve_python(WORK + "work('job'); print('ready'); input()", address=address)
        assert capture(machine, f"pid:{host.pid}") == {host.pid: {"job"}}


def test_a_missing_library(machine):
    alone = shutil.copy(AGENT, machine.folder)
    assert "libengine.so" in complaint(machine, LD_PRELOAD=alone, FLEETPROF_OUTPUT="logs")

    address = free_address()
    host = machine.spawn("cat", env={"LD_PRELOAD": alone, "FLEETPROF_LISTEN": address})
    host.send("ready")
    host.expect("ready")
    machine.fleetprof("start", address, status=1)
    (line,) = wait_until(host.errors, "the complaint").splitlines()
    assert "cannot answer a client" in line and "No such file" in line
    (machine.folder / "fleetprof").symlink_to(DIST / "lib/fleetprof")
    machine.fleetprof("start", address)
    assert host.errors().splitlines() == [line]
    assert host.finish() == ""


def test_parts_of_another_version(machine):
    (machine.folder / "fleetprof").symlink_to(DIST / "lib/fleetprof")
    version = machine.run(PYTHON, "-c", "import fleetprof; print(fleetprof.__version__)").stdout.strip().encode()
    other = machine.folder / AGENT.name
    other.write_bytes(AGENT.read_bytes().replace(version + b"\0", b"9" + version[1:] + b"\0"))
    assert "is not of version" in complaint(machine, LD_PRELOAD=str(other), FLEETPROF_OUTPUT="logs")


def test_a_complaint_that_nobody_reads_does_no_harm(machine):
    reader, writer = os.pipe()
    os.close(reader)
    environment = machine.env | {"LD_PRELOAD": str(AGENT), "FLEETPROF_BUFFER": "lots"}
    assert subprocess.run(["true"], env=environment, stderr=writer).returncode == 0
    os.close(writer)


def test_only_the_user_can_open_the_local_socket(machine):
    host = machine.serve(PYTHON, "-c", "print('ready'); input()")
    (path,) = machine.runtime.glob(f"{host.pid}-*.sock")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_connection_that_is_not_grpc_prints_nothing(machine):
    host = machine.serve_python(WORK + "work('job'); print('ready'); sys.stdin.read()")
    with socket.create_connection(host.address.split(":")) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert capture(machine, host.address) == {host.pid: {"job"}}
    assert host.finish() == "" and host.errors() == ""


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("RLIMIT_NOFILE", "8", "cannot open 16 more files"),
        ("RLIMIT_AS", "int(open('/proc/self/statm').read().split()[0]) * 4096 + (64 << 20)", "enough threads"),
    ],
)
def test_a_process_with_no_room_for_grpc_refuses_clients_until_it_has(machine, limit, value, words):
    host = machine.serve_python(f"""
        import resource
        before = resource.getrlimit(resource.{limit})
        resource.setrlimit(resource.{limit}, ({value}, before[1]))
        print("ready")
        input()
        resource.setrlimit(resource.{limit}, before)
        print("raised")
        input()
    """)
    machine.fleetprof("list", host.address, "--timeout", "1s", status=1)
    host.send(), host.expect("raised")
    machine.fleetprof("list", host.address)
    host.send(), host.finish()
    (line,) = host.errors().splitlines()
    assert words in line
