"""The agent through fork, exec and exit, and in hosts that do not expect it."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.harness.hosts import WORK, capture, compiled
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import CC, FLEETPROF, PYTHON
from tests.harness.traces import only_trace


def thread_names(pid):
    names = []
    for task in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            names.append(Path(f"/proc/{pid}/task/{task}/comm").read_text().strip())
    return sorted(names)


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def test_an_agent_that_nobody_contacts_is_one_thread_and_no_more_libraries(machine):
    host = machine.serve(PYTHON, "-c", "print('ready'); input()")
    machine.fleetprof("list")
    wait_until(lambda: "fleetprof-idle" in thread_names(host.pid), "the thread to name itself")
    assert len(thread_names(host.pid)) == 2
    assert "fprof000" not in Path(f"/proc/{host.pid}/maps").read_text()


def test_a_capture_leaves_the_hosts_signals_and_descriptors_as_they_were(machine):
    host = machine.serve_python(WORK + "work('job'); print('ready'); sys.stdin.read()")

    def handlers():
        lines = Path(f"/proc/{host.pid}/status").read_text().splitlines()
        return [line for line in lines if line.startswith(("SigCgt", "SigIgn"))]

    before = handlers()
    assert capture(machine, host.address) == {host.pid: {"job"}}
    assert handlers() == before
    assert sorted(os.listdir(f"/proc/{host.pid}/fd")) == ["0", "1", "2"]
    assert host.finish() == "" and host.errors() == ""
    assert not list(machine.runtime.glob(f"{host.pid}-*"))


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_are_captured_through_their_parents_address(machine, method):
    host = machine.serve_python(
        WORK
        + f"""
import multiprocessing
def worker(name, started):
    work(name)
    started.release()
    time.sleep(600)
if __name__ == "__main__":
    context = multiprocessing.get_context("{method}")
    started = context.Semaphore(0)
    for name in "ab":
        context.Process(target=worker, args=(name, started), daemon=True).start()
        started.acquire()
    print("ready")
    sys.stdin.read()
"""
    )
    assert sorted(map(sorted, capture(machine, host.address).values())) == [["a"], ["b"]]
    host.finish()
    assert host.errors() == ""


def test_children_and_grandchildren_forked_after_a_capture_can_be_captured(machine):
    host = machine.serve_python(
        WORK
        + """
print("ready")
for name in ("parent", "child", "grandchild"):
    work(name)
    print(os.getpid())
    input()
    if os.fork():
        time.sleep(600)
"""
    )
    expected = {}
    for name in ("parent", "child", "grandchild"):
        expected[int(host.read_line())] = {name}
        assert capture(machine, host.address) == expected
        host.send()
    assert host.errors() == ""


def test_a_fork_during_a_capture_leaves_the_parents_trace_whole(machine):
    host = machine.serve_python(
        WORK
        + """
print("ready")
input()
with fleetprof.scope("around the forks"):
    for _ in range(30):
        with fleetprof.scope("fork"):
            child = os.fork()
        if child == 0:
            assert not fleetprof.session_active()
            fleetprof.instant("in the child")
            sys.exit(7)
        assert os.waitpid(child, 0)[1] == 7 << 8
print("forked")
sys.stdin.read()
"""
    )
    machine.fleetprof("start", host.address)
    host.send()
    host.expect("forked")
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", machine.logdir)
    events = only_trace(machine.logdir).events
    assert sorted(event.name for event in events) == ["around the forks"] + ["fork"] * 30
    assert not any(event.stats for event in events) and host.errors() == ""


def test_children_forked_while_the_service_loads_can_be_captured(machine):
    host = machine.serve_python(
        WORK
        + """
print("ready")
while len(os.listdir("/proc/self/task")) < 3:
    time.sleep(0.001)
for _ in range(3):
    if os.fork() == 0:
        work("child")
        print("forked")
        time.sleep(600)
    time.sleep(0.01)
time.sleep(600)
"""
    )
    assert is_listening(host.address)
    for _ in range(3):
        host.expect("forked")
    assert list(capture(machine, host.address).values()) == [{"child"}] * 3


def test_a_fork_while_another_thread_makes_threads_leaves_the_childs_heap_whole(machine, tmp_path):
    libraries = {size: tmp_path / f"storage{size}.so" for size in (16, 3000)}
    for size, library in libraries.items():
        source = f"__thread char storage[{size}];"
        subprocess.run([CC, "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    result = machine.run(compiled("forks_amid_threads.c"), *libraries.values())
    assert result.stdout.startswith("0 broken"), result.stderr


def test_no_follow_fork_leaves_a_child_with_one_thread(machine):
    source = WORK + "if os.fork() == 0: print(len(os.listdir('/proc/self/task')), len(os.listdir('/proc/self/fd')))"
    result = machine.fleetprof("run", "--listen", free_address(), "--no-follow-fork", "--", PYTHON, "-c", source)
    assert result.stdout == "1 4\n"


def test_a_neighbour_takes_over_the_port(machine):
    source = WORK + "work('job'); print('ready'); sys.stdin.read()"
    first = machine.serve_python(source)
    others = [machine.serve_python(source, address=first.address) for _ in range(2)]
    assert len(capture(machine, first.address)) == 3
    first.kill()
    first.wait()
    wait_until(lambda: is_listening(first.address), "a new owner")
    assert capture(machine, first.address) == {other.pid: {"job"} for other in others}
    assert [other.errors() for other in others] == ["", ""]


def test_the_agent_comes_back_after_exec(machine):
    second = machine.script(WORK + "work('after'); print('again'); sys.stdin.read()")
    host = machine.serve_python(
        WORK + f"work('before'); print('ready'); input(); os.execv(sys.executable, [sys.executable, '{second}'])"
    )
    assert capture(machine, host.address) == {host.pid: {"before"}}
    machine.fleetprof("start", host.address)
    host.send()
    host.expect("again")
    assert capture(machine, host.address) == {host.pid: {"after"}}
    assert host.errors() == ""


@pytest.mark.parametrize("target", ["address", "pid"])
def test_a_host_may_close_every_descriptor_at_any_time(machine, target):
    host = machine.serve_python(
        WORK
        + """
work("job")
while True:
    os.closerange(3, 65536)
    own = [os.open("own file", os.O_RDWR | os.O_CREAT) for _ in range(50)]
    print("ready")
    input()
    assert own == list(range(3, 53)) and all(os.fstat(fd).st_size == 0 for fd in own)
"""
    )
    target = host.address if target == "address" else f"pid:{host.pid}"
    wait_until(lambda: str(host.pid) in machine.fleetprof("list").stdout, "the agent to be listed")
    assert capture(machine, target) == {host.pid: {"job"}}
    machine.fleetprof("start", target)
    host.send()
    host.expect("ready")
    machine.fleetprof("stop", target)
    machine.fleetprof("collect", target, "--logdir", machine.logdir)
    assert only_trace(machine.logdir).named("job") and host.errors() == ""


def test_exit_is_clean_at_any_point_of_a_capture(machine):
    program = compiled("cpp_api.cc")
    for libraries in (1, 20, 50, 80, None):
        host = machine.serve(program, "work")
        client = machine.spawn(FLEETPROF, "capture", host.address, "--duration", "5m", "--logdir", "logs")
        maps = Path(f"/proc/{host.pid}/maps")
        if libraries:
            while len({line.split()[-1] for line in maps.read_text().splitlines() if "fprof" in line}) < libraries:
                if "fleetprof-sess" in thread_names(host.pid):
                    break
        else:
            wait_until(lambda host=host: "fleetprof-pages" in thread_names(host.pid), "the capture to begin")
        assert host.finish() == "" and host.errors() == ""
        assert client.wait() == 1 and host.address in client.errors()


def test_the_process_still_ends_with_its_last_thread(machine):
    host = machine.serve(compiled("cpp_api.cc"), "outlive-main", run_options=["--output", "logs"])
    capture(machine, host.address)
    host.send()
    assert host.finish() == "flushed by exit\n"
    assert only_trace(machine.logdir).named("after main")


def test_a_signal_that_the_host_blocks_stays_pending(machine):
    host = machine.serve_python("""
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        print("ready")
        input()
        print(signal.sigwait([signal.SIGTERM]).name)
    """)
    machine.fleetprof("start", host.address)
    host.send_signal(signal.SIGTERM)
    host.send()
    host.expect("SIGTERM")


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("options", [["--listen"], ["--output", "logs", "--listen"]], ids=["listen", "output"])
def test_shell_scripts_and_tools_behave_as_before(machine, shell, options):
    script = """
        exec 3>three 4>&1 9</dev/null
        seq 100000 | sort -rn | head -n 2 >&3; cat three
        echo a b | xargs -n 1 echo | tr a-z A-Z >&4
        (sleep 0.01 & wait $!; echo "waited $?")
        find three -exec wc -l {} +; tar cf - three | tar tf -
        timeout 0.05 sleep 30; echo "timed out $?"
        unshare --user true 2>/dev/null; echo "unshared $?"
        cat missing; exit 5
    """
    plain = machine.run(shell, "-c", script, status=5, stdin=subprocess.DEVNULL)
    loaded = machine.fleetprof("run", *options, free_address(), "--", shell, "-c", script, status=5)
    assert (loaded.stdout, loaded.stderr) == (plain.stdout, plain.stderr)


@pytest.mark.parametrize("forbidden", [[436], [436, 272]], ids=["no close_range", "nor unshare"])
def test_an_old_kernel_or_a_sandbox_still_serves_and_children_inherit_no_socket(machine, forbidden):
    # The launcher makes the system calls fail with ENOSYS, by a seccomp filter that the host inherits.
    launcher = f"""
        import ctypes, os, struct, sys
        rules = [(0x20, 0, 0, 0)]
        for number in {forbidden}:
            rules += [(0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | 38)]
        rules += [(0x06, 0, 0, 0x7FFF0000)]
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
        prctl = ctypes.CDLL(None).prctl
        assert prctl(38, 1, 0, 0, 0) == 0
        assert prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(program))) == 0
        os.execv(sys.executable, [sys.executable, sys.argv[1]])
    """
    source = """
import glob, stat
work("job")
print("ready")
input()
if os.fork() == 0:
    print(sum(os.path.exists(fd) and stat.S_ISSOCK(os.stat(fd).st_mode) for fd in glob.glob("/proc/self/fd/*")))
    os._exit(0)
sys.stdin.read()
"""
    host = machine.serve(
        PYTHON, machine.script(launcher), machine.script(WORK + source), run_options=["--no-follow-fork"]
    )
    with socket.create_connection(host.address.split(":")):
        assert capture(machine, host.address) == {host.pid: {"job"}}
        shares_table = len(os.listdir(f"/proc/{host.pid}/fd")) > 3
        assert shares_table == (len(forbidden) == 2)
        host.send()
        host.expect("0")
    assert host.finish() == "" and host.errors() == ""
