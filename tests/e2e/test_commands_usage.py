"""Help, wrong usage, `run` and `doctor`."""

import re
import shutil

import pytest

from tests.harness.machine import free_address
from tests.harness.paths import AGENT, DIST, FLEETPROF, ROOT
from tests.harness.puppet import Puppet

# The pages that have each command's options. That on security has those for TLS and tokens.
PAGES = {
    "run": ["configuration", "security"],
    **{command: ["commands", "security"] for command in ("list", "capture", "start", "stop", "collect", "doctor")},
    "configure": ["flight-recorder", "configuration", "commands", "security"],
    "recover": ["flight-recorder", "commands"],
    "watch": ["incidents", "commands", "security"],
    "serve": ["hub", "security"],
    "certs": ["security"],
    **{command: ["analysis"] for command in ("summary", "diff", "stragglers", "convert")},
    "query": ["sql", "analysis"],
}
CAPTURE = ["capture", "local", "--logdir", "logs"]


@pytest.mark.parametrize("command", PAGES)
def test_help_has_an_example_and_the_manual_has_every_option(machine, command):
    assert re.search(rf"^  {command} ", machine.fleetprof("--help").stdout, re.MULTILINE)
    text = machine.fleetprof(command, "--help").stdout
    assert f"fleetprof {command}" in text.split("\nExample")[1]
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in PAGES[command])
    options = re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE)
    assert options and [option for option in options if f"`{option}" not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage"),
        (["captrue"], "no command 'captrue'"),
        (CAPTURE, "--duration 2s, --steps 5 or --last 10s"),
        (["capture", "local", "--duration", "1s"], "--logdir is required"),
        ([*CAPTURE, "--duration", "2"], "--duration 2"),
        ([*CAPTURE, "--duration", "0s"], "above zero"),
        ([*CAPTURE, "--steps", "-1"], "--steps"),
        ([*CAPTURE, "--duration", "1s", "--steps", "1"], "not both"),
        ([*CAPTURE, "--duration", "1s", "--sources", "torhc"], "annotations, torch, python"),
        ([*CAPTURE, "--duration", "1s", "--buffer", "1KiB"], "between 1 MiB and"),
        ([*CAPTURE, "--duration", "1s", "--frobnicate"], "--frobnicate"),
        (["collect", "local", "--logdir", "gs://bucket"], "gs:// is not supported"),
        (["start"], "TARGET is required"),
        (["stop", "9012"], "pid:9012"),
        (["stop", "@absent"], "No such file"),
        (["list", "a\x1b[2Jb"], "a\\x1b[2Jb"),
        (["run"], "COMMAND is required"),
        (["run", "--sources", "torhc", "--", "true"], "annotations, torch, python"),
        (["run", "--listen", "0.0.0.0:9012", "--", "true"], "--insecure"),
        (["run", "--buffer", "2GiB", "--max-buffer", "1GiB", "--", "true"], "larger than --max-buffer"),
        (["list", ":9012", "--tls-ca", ""], "must not be empty"),
        (["list", ":9012", "--tls-ca", "absent"], "No such file"),
        (["list", ":9012", "--tls", "--insecure"], "not both"),
    ],
)
def test_wrong_usage_names_its_cause_and_does_nothing(machine, arguments, cause):
    result = machine.fleetprof(*arguments, status=2)
    assert cause in result.stderr
    assert result.stdout == "" and not machine.logdir.exists()


def test_run_becomes_the_program(machine):
    script = 'echo $$; printf "%s\\n" "$@"; exit 7'
    arguments = ["--help", "[a,b]", "", "++", "--"]
    host = machine.spawn(FLEETPROF, "run", "--", "sh", "-c", script, "sh", *arguments)
    assert host.communicate()[0].splitlines() == [str(host.pid), *arguments]
    assert (host.returncode, host.errors()) == (7, "")


def test_run_keeps_the_users_own_preloads_first(machine):
    result = machine.fleetprof("run", "--", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
    assert result.stdout == f"libm.so.6:{AGENT}\n"


def test_run_fails_as_a_shell_does(machine):
    (machine.folder / "text").touch()
    assert "No such file" in machine.fleetprof("run", "--", "no-such-program", status=127).stderr
    assert "Permission denied" in machine.fleetprof("run", "--", "./text", status=126).stderr


def test_run_notices_an_unwritable_output_before_the_program_starts(machine):
    (machine.folder / "file").touch()
    result = machine.fleetprof("run", "--output", "file/logs", "--", "echo", "ran", status=1)
    assert result.stdout == "" and "Choose another --output" in result.stderr


def verdicts(machine, *arguments, **options):
    checks = machine.fleetprof_json("doctor", *arguments, **options)["checks"]
    return {check["subject"]: check["verdict"] for check in reversed(checks)}


def test_doctor_tries_a_capture_and_leaves_nothing(machine):
    assert verdicts(machine) == dict.fromkeys(["agent", "runtime folder", "variables", "trial capture"], "ok")
    assert list(machine.runtime.iterdir()) == []


def test_doctor_needs_none_of_the_machines_tools(machine):
    # The agent knows BusyBox by its file's name.
    shutil.copy(shutil.which("cat"), machine.folder / "busybox")
    (machine.folder / "cat").symlink_to("busybox")
    for path in machine.folder, machine.folder / "nothing":
        assert verdicts(machine, env={"PATH": str(path)})["trial capture"] == "ok"


def test_doctor_says_what_a_process_can_record(machine):
    address, dead = Puppet(machine).address, free_address()
    found = verdicts(machine, address, dead, status=1)
    assert [found[name] for name in (f"{address} annotations", f"{address} torch", dead)] == ["ok", "note", "failed"]


def test_doctor_names_bad_and_unknown_variables(machine):
    env = {"FLEETPROF_BUFFER": "lots", "FLEETPROF_LISEN": ":9012"}
    report = machine.fleetprof("doctor", env=env, status=1).stdout
    assert re.search("^failed .*FLEETPROF_BUFFER", report, re.MULTILINE)
    assert re.search("^note .*FLEETPROF_LISEN", report, re.MULTILINE)


def test_an_installation_may_move_and_may_lose_its_agent(machine):
    moved = shutil.copytree(DIST, machine.folder / "my tools: $new", symlinks=True)
    assert "failed" not in machine.run(moved / "bin/fleetprof", "doctor").stdout
    (moved / "lib/libfleetprof.so").unlink()
    assert "cannot read the agent" in machine.run(moved / "bin/fleetprof", "doctor", status=1).stdout
    result = machine.run(moved / "bin/fleetprof", "run", "--", "echo", "ran")
    assert result.stdout == "ran\n" and "Running without it" in result.stderr
