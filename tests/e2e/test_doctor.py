"""`doctor` names the cause and the fix of each usual failure, which each test brings about for real."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.harness.cgroup import control_group
from tests.harness.fleet import faked_clock
from tests.harness.machine import free_address, wait_until
from tests.harness.network import Network
from tests.harness.paths import AGENT, CC, DEBIAN_ENV, DEVICES_ENV, FLEETPROF, PYTHON, unavailable
from tests.harness.tls import Certs

WAIT = "print('ready', flush=True); input()"
WAITER = (PYTHON, "-S", "-c", WAIT)
C_WAITER = """
long write(int, const void*, long), read(int, void*, long);
void _exit(int);
void ENTRY(void) { char letter; write(1, "ready\\n", 6); read(0, &letter, 1); _exit(0); }
"""


def diagnosis(machine, *arguments, **options):
    """The texts of the checks that fail."""
    checks = machine.fleetprof_json("doctor", *arguments, status=1, **options)["checks"]
    return "\n".join(check["detail"] for check in checks if check["verdict"] == "failed")


def check(machine, target, subject):
    checks = machine.fleetprof_json("doctor", target, status=None)["checks"]
    return next((check["verdict"], check["detail"]) for check in checks if check["subject"] == f"{target} {subject}")


def started(machine, *command, **options):
    host = machine.spawn(*command, **options)
    host.expect("ready")
    return f"pid:{host.pid}"


def test_a_static_program(machine):
    machine.run(CC, "-xc", "-", "-DENTRY=main", "-static", "-o", "server", input=C_WAITER)
    target = started(machine, FLEETPROF, "run", "--", "./server")
    assert "/server is linked statically" in diagnosis(machine, target)
    assert "without -static" in diagnosis(machine, "--program", "./server")
    script = machine.folder / "launch"
    script.write_text("#!/usr/bin/env server\n")
    path = {"PATH": f"{machine.folder}:{os.environ['PATH']}"}
    assert "is run by server, which is linked statically" in diagnosis(machine, "--program", script, env=path)
    assert "is neither a program nor a script" in diagnosis(machine, "--program", __file__)
    machine.fleetprof("doctor", "--program", PYTHON)


def test_a_musl_program_is_explained_and_still_runs(machine):
    musl = next(DEBIAN_ENV.rglob("ld-musl-x86_64.so.1"), None) or pytest.skip("this needs Debian's musl")
    link = ["-DENTRY=_start", "-nostdlib", "-xnone", musl, f"-Wl,--dynamic-linker={musl}"]
    machine.run(CC, "-xc", "-", *link, "-o", "server", input=C_WAITER)
    assert machine.run("./server", env={"LD_PRELOAD": str(AGENT)}, input="", status=None).returncode != 0
    host = machine.spawn(FLEETPROF, "run", "--", "./server")
    host.expect("ready")
    assert "is built for musl" in host.errors() and "Running without" in host.errors()
    assert "an image with glibc" in diagnosis(machine, f"pid:{host.pid}")


def test_a_setgid_program(machine):
    if os.geteuid() != 0:
        pytest.skip("only root may give a file to another group")
    program = shutil.copy(shutil.which("cat"), machine.folder)
    try:
        os.chown(program, -1, 12345)
    except OSError as error:
        pytest.skip(f"this namespace has no other group: {error}")
    os.chmod(program, 0o2755)
    assert "gains privileges" in diagnosis(machine, "--program", program)


def test_an_agent_that_was_not_loaded(machine):
    assert "Start it with `fleetprof run" in diagnosis(machine, started(machine, *WAITER))
    misspelt = started(machine, *WAITER, env={"LD_PRELOAD": "/opt/nowhere/libfleetprof.so"})
    assert "/opt/nowhere/libfleetprof.so, which is not there" in diagnosis(machine, misspelt)
    parent = machine.serve_python(
        f"""
        import subprocess, sys
        child = subprocess.Popen([sys.executable, "-c", {WAIT!r}], env={{}}, stdout=subprocess.PIPE)
        child.stdout.readline()
        print("ready", child.pid, sep="\\n")
        child.wait()
        """
    )
    assert "did not pass LD_PRELOAD on" in diagnosis(machine, f"pid:{parent.read_line()}")


def test_an_agent_that_is_loaded_and_not_found(machine):
    other = machine.runtime / "other"
    hidden = started(machine, FLEETPROF, "run", "--runtime-dir", other, "--", *WAITER)
    assert f"Set FLEETPROF_RUNTIME_DIR={other} " in diagnosis(machine, hidden)
    machine.fleetprof("doctor", hidden, env={"FLEETPROF_RUNTIME_DIR": str(other)})

    shell = started(machine, FLEETPROF, "run", "--", "sh", "-c", '"$@"; true', "sh", *WAITER)
    (child,) = machine.fleetprof_json("list")["processes"]
    text = diagnosis(machine, shell)
    assert "leaves shells" in text and f"Its descendants have agents: {child['target']}." in text


def test_an_agent_in_a_container(machine):
    if machine.run("unshare", "-rm", "true", status=None).returncode != 0:
        unavailable("this needs mount namespaces")
    script = 'mount -t tmpfs -o mode=700 none "$FLEETPROF_RUNTIME_DIR" && exec "$@"'
    target = started(machine, "unshare", "-rm", "sh", "-c", script, "sh", FLEETPROF, "run", "--", *WAITER)
    folder = diagnosis(machine, target).split("inside its container. Set FLEETPROF_RUNTIME_DIR=")[1].split()[0]
    assert len(machine.fleetprof_json("list", "local", env={"FLEETPROF_RUNTIME_DIR": folder})["processes"]) == 1


def test_a_port_of_this_machine(machine):
    wrong = free_address()
    assert "no process of this user on this machine has an agent" in diagnosis(machine, wrong)
    portless = started(machine, FLEETPROF, "run", "--", *WAITER)
    refusing = started(machine, *WAITER, env={"LD_PRELOAD": str(AGENT), "FLEETPROF_LISTEN": "0.0.0.0:9012"})
    host = machine.serve(*WAITER)
    text = diagnosis(machine, wrong)
    assert f"{portless} has no port" in text
    assert f"{refusing} refused its FLEETPROF_LISTEN" in text
    assert f"pid:{host.pid} listens on {host.address}. Use that address." in text
    assert "not listening on 0.0.0.0:9012" in diagnosis(machine, refusing)

    host.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{host.pid}/stat").read_text(), "the host to stop")
    assert diagnosis(machine, host.address, f"pid:{host.pid}", "--timeout", "2s").count("kill -CONT") == 2


def test_a_port_of_another_host(machine):
    here, there = Network(), Network()
    address = here.connect(there, 1)
    with there.entered():
        machine.serve(*WAITER, address="127.0.0.1:9012")
    with here.entered():
        assert "serves only its own host" in diagnosis(machine, f"{address}:9012")
        assert "in another network namespace" in diagnosis(machine, "127.0.0.1:9012")
        there.filter("tcp dport 9012 drop")
        assert "allow TCP port 9012" in diagnosis(machine, f"{address}:9012", "--timeout", "2s")
        here.ip("link set to1 down")
        assert "cannot reach the host (Network is unreachable)" in diagnosis(machine, f"{address}:9012")
    here.close()
    there.close()


def test_certificates_that_do_not_match(machine):
    ours, others = Certs(machine), Certs(machine, "others")
    address = machine.serve(*WAITER, run_options=ours.mutual_agent).address
    machine.fleetprof("doctor", address, *ours.mutual_client)
    assert "the agent requires TLS. Give --tls-ca" in diagnosis(machine, address)
    assert f"no authority in {others.ca} vouches for it" in diagnosis(machine, address, *others.mutual_client)
    assert "Give yours with --tls-cert" in diagnosis(machine, address, *ours.trust)
    assert "Give another --tls-cert" in diagnosis(machine, address, *ours.trust, "--tls-cert", others.client)
    text = diagnosis(machine, address, *ours.mutual_client, "--tls-server-name", "gpu-7")
    name = text.split("and not for gpu-7. Give --tls-server-name ")[1].split(",")[0]
    machine.fleetprof("doctor", address, *ours.mutual_client, "--tls-server-name", name)
    late = diagnosis(machine, address, *ours.mutual_client, env=faked_clock(5000 * 86400))
    assert "the agent's certificate expired on" in late and "your certificate expired on" in late


def test_a_missing_driver(machine):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has NVIDIA's driver")
    runtime = DEVICES_ENV / "targets/x86_64-linux/lib/libcudart.so"
    host = machine.serve_python(
        f"import ctypes\nassert ctypes.CDLL({str(runtime)!r}).cudaGetDeviceCount(ctypes.byref(ctypes.c_int()))\n{WAIT}"
    )
    verdict, detail = check(machine, host.address, "cupti")
    assert verdict == "note" and "sees no NVIDIA driver" in detail and "--gpus" in detail
    assert "--gpus" not in check(machine, machine.serve(*WAITER).address, "cupti")[1]
    assert "--gpus" in diagnosis(machine, "--device", "cuda")


def test_too_little_memory(machine):
    with control_group(machine, "memory") as group:
        host = machine.serve("sh", "-c", f'echo $$ > {group.path}/cgroup.procs && exec "$@"', "sh", *WAITER)
        assert check(machine, host.address, "memory") == ("ok", "a capture gets a buffer of 256 MiB")
        used = int(group.file("memory.current", "memory.usage_in_bytes").read_text())
        for spare_mib, expected in ((100, "note"), (12, "failed")):
            group.file("memory.max", "memory.limit_in_bytes").write_text(str(used + (spare_mib << 20)))
            verdict, detail = check(machine, host.address, "memory")
            assert verdict == expected and "Raise th" in detail
        machine.fleetprof("capture", host.address, "--duration", "1ms", "--logdir", machine.logdir)
