"""slurm: targets, against a real controller with two nodes, each of which has an address on loopback."""

import contextlib
import json
import os
import pwd
import re
import shutil
import signal
import socket
import time

import pytest

from tests.harness.fleet import WORKER, records
from tests.harness.machine import wait_until
from tests.harness.network import DEBIAN_VARIABLES, Network, tool
from tests.harness.paths import DEBIAN_ENV, FLEETPROF, ROOT
from tests.harness.traces import Trace, trace_files

# Nobody else is in this network, so it needs no authentication.
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
PluginDir={packages}/usr/lib/x86_64-linux-gnu/slurm-wlm
AuthType=auth/none
CredType=cred/none
StateSaveLocation={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={spool}/%n
MailProg=/bin/true
MpiDefault=none
TaskPlugin=task/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=gpu08 NodeHostname=gpu08 NodeAddr=127.0.2.8 Port=17008 CPUs=8
NodeName=gpu09 NodeHostname=gpu09 NodeAddr=127.0.2.9 Port=17009 CPUs=8
PartitionName=all Nodes=ALL Default=YES State=UP
"""

# A task listens on its node's own address, as it would on 0.0.0.0 if the node were a machine.
TASK = f'exec {FLEETPROF} run --listen "127.0.2.${{SLURMD_NODENAME#gpu0}}:9012" -- {WORKER}'


@pytest.fixture
def slurm(machine):
    """Starts Slurm, and gives a function that starts a job and returns its id."""
    with contextlib.closing(Network()) as network, network.entered():
        # The resolver finds nothing on a machine that has only loopback's addresses.
        network.ip("address add 192.0.2.10/32 dev lo")
        configuration = machine.folder / "slurm.conf"
        host, user = socket.gethostname().split(".")[0], pwd.getpwuid(os.getuid()).pw_name
        configuration.write_text(
            CONFIGURATION.format(
                host=host, user=user, folder=machine.folder, spool=machine.runtime, packages=DEBIAN_ENV
            )
        )
        machine.env |= {"SLURM_CONF": str(configuration), **DEBIAN_VARIABLES}
        machine.spawn(tool("slurmctld-wlm"), "-D")
        for node in ("gpu08", "gpu09"):
            machine.spawn("slurmd-wlm", "-D", "-N", node, "-d", tool("slurmstepd-wlm"))
        wait_until(lambda: machine.run("sinfo", "-ho", "%t %D", status=None).stdout == "idle 2\n", "the nodes")
        launchers = []

        def start_job(name, nodes, tasks):
            launchers.append(machine.spawn("srun", "-J", name, "-N", nodes, "-n", tasks, "sh", "-c", TASK))
            for _ in range(tasks):
                launchers[-1].expect("ready")
            return machine.run("squeue", "-hn", name, "-o", "%A").stdout.strip()

        yield start_job
        # Tasks are in sessions of their own, so only Slurm can end them.
        for launcher in launchers:
            launcher.send_signal(signal.SIGTERM)
        for launcher in launchers:
            launcher.wait(timeout=60)


def test_a_job_is_found_among_others_and_captured_by_the_tasks_of_another(machine, slurm):
    job, other = slurm("train", 2, 4), slurm("other", 1, 1)

    def listed(target, **options):
        identities = [entry["identity"] for entry in machine.fleetprof_json("list", target, **options)["processes"]]
        return sorted((identity["job"], identity["rank"]) for identity in identities)

    ranks = [(f"slurm-{job}.0", rank) for rank in range(4)]
    assert listed(f"slurm:{job}") == listed(f"slurm:{job}.0:9012") == ranks
    assert listed("slurm:gpu[08-09]") == [*ranks, (f"slurm-{other}.0", 0)]

    capture = f'exec {FLEETPROF} capture slurm:{job} --shard "$SLURM_PROCID/$SLURM_NTASKS" "$@"'
    shared = "--run", "job", "--start-at", time.time() + 3, "--duration", "300ms", "--logdir", machine.logdir
    machine.run("srun", "-N", 2, "sh", "-c", capture, "sh", *shared)
    identities = [Trace(file).report["identity"] for file in trace_files(machine.logdir)]
    assert sorted(identity["rank"] for identity in identities) == [0, 1, 2, 3]
    assert {identity["labels"]["slurm.node"] for identity in identities} == {"gpu08", "gpu09"}
    assert {record["shard"] for record in records(machine.logdir)} == {"0/2", "1/2"}

    held = re.search(r"\d+", machine.run("sbatch", "--hold", "--wrap", "true").stdout)[0]
    assert "the job is not running: it is PENDING" in machine.fleetprof("list", f"slurm:{held}", status=1).stderr
    assert "Invalid job id" in machine.fleetprof("list", "slurm:999", status=1).stderr
    assert "not on PATH" in machine.fleetprof("list", f"slurm:{job}", env={"PATH": "/absent"}, status=1).stderr


def test_the_sbatch_example_captures_its_tasks_and_ends_as_they_do(machine, slurm):
    # Time passes when the test says so.
    clock = machine.folder / "sleep"
    clock.write_text(f'#!/bin/sh\nuntil [ -e "passed-$1" ]; do {shutil.which("sleep")} 0.1; done\n')
    clock.chmod(0o755)
    machine.env["PATH"] = f"{machine.folder}:{FLEETPROF.parent}:{machine.env['PATH']}"

    def submit(after, *command):
        options = "--parsable", "--nodes", 2, "--ntasks-per-node", 2, ROOT / "deploy/slurm/profile.sbatch"
        env = {"PROFILE_AFTER": after, "PROFILE_OPTIONS": "--duration 300ms"}
        return machine.run("sbatch", *options, *command, env=env).stdout.strip()

    def output(job):
        return "".join(file.read_text() for file in machine.folder.glob(f"slurm-{job}.out"))

    def is_over(job):
        return machine.run("squeue", "-hj", job).stdout == ""

    job = submit("5m", WORKER)
    try:
        wait_until(lambda: output(job).count("ready\n") == 4, "the tasks")
        (machine.folder / "passed-5m").touch()
        wait_until(lambda: "Saved 4 traces" in output(job), "the job's own capture")
        command = re.search(r"at any time: (.*)", output(job))[1]
        processes = json.loads(machine.run("bash", "-c", command + " --json").stdout)["processes"]
        assert sorted(entry["identity"]["rank"] for entry in processes if entry["outcome"] == "saved") == [0, 1, 2, 3]
        assert "TLS" in machine.fleetprof("list", re.search(r"slurm:\S+", command)[0], status=1).stderr
    finally:
        machine.run("scancel", job)
        wait_until(lambda: is_over(job), "the job's end")

    job = submit("1h", "sh", "-c", 'echo "$1"; exit 7', "sh", "two $words")
    wait_until(lambda: is_over(job), "a job that ends before its capture")
    (machine.folder / "passed-1h").touch()
    assert "ExitCode=7:0" in machine.run("scontrol", "show", "job", job).stdout
    assert "two $words\n" in output(job) and not list(machine.folder.glob(".fleetprof-*"))
