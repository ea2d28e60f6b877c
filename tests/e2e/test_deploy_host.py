"""The image, the Compose file and the systemd unit. Their commands run in containers."""

import contextlib
import json
import os
import re
import shlex
import shutil
import ssl

import pytest

from tests.harness.containers import DEPLOY, TOOLS, Engine, application_image, bind, fleetprof_image, tmpfs
from tests.harness.fleet import WORKER, records
from tests.harness.hub import HubClient
from tests.harness.network import DEBIAN_VARIABLES, Network, tool
from tests.harness.paths import DEBIAN_ENV, DIST
from tests.harness.tls import Certs

UNIT = DEPLOY / "systemd/fleetprof-hub.service"


@pytest.fixture
def image(tmp_path_factory):
    return fleetprof_image(tmp_path_factory)


@pytest.fixture
def engine(machine):
    with contextlib.closing(Network()) as network, network.entered(), Engine(machine) as engine:
        engine.network = network
        yield engine


def capture_through(container, authority, token):
    """Has the hub on port 9020 capture its one process, and returns the names of what ran."""
    assert container.process.read_line().startswith("The hub is at")
    trust = ssl.create_default_context(cafile=authority)
    hub = HubClient("localhost:9020", trust, {"Authorization": f"Bearer {token}"})
    hub.fleet(1)
    capture = hub.capture_when(hub.call("POST", "captures", {"all": True, "duration": "1s"}))
    assert capture["state"] == "saved", capture
    hub.open(capture["run"])
    return {row["name"] for row in hub.get(f"runs/{capture['run']}/operators")["rows"]}


def test_the_image_is_not_roots_and_has_all_that_the_command_needs(engine, image):
    assert "capture" in engine.start(image).process.finish()
    script = """
        id -u
        fleetprof doctor >&2
        fleetprof run --output /tmp/logs -- /opt/fleetprof/lib/fleetprof/trial_host </dev/null
        fleetprof query /tmp/logs 'select 6 * 7'
        tar -c -f /dev/null -C /tmp logs
    """
    output = engine.start(image, ["sh", "-ec", script], mounts=[tmpfs("/tmp")]).process.finish().split()
    assert output[0] == "65532" and "42" in output
    files = [file for file in image.root.rglob("*") if file.is_file() and not file.is_symlink()]
    assert not [file for file in files if file.stat().st_mode & 0o6022 or file.stat().st_uid != 0]
    ours = image.root / "opt/fleetprof"
    assert sum(file.stat().st_size for file in files if not file.is_relative_to(ours)) < 10 << 20


def test_the_compose_files_services_capture_an_unmodified_server(machine, engine, image, tmp_path_factory):
    compose = TOOLS / "bin/docker-compose", "-f", DEPLOY / "compose/compose.yaml", "config", "--format", "json"
    assert "APP_IMAGE" in machine.run(*compose, status=1).stderr
    project = machine.run(*compose, env={"APP_IMAGE": "application"})
    assert project.stderr == ""
    services = json.loads(project.stdout.replace("$$", "$"))["services"]
    images = {image.config["Names"][0]: image, "application": application_image(tmp_path_factory)}
    with contextlib.closing(Network()) as apps_network:
        address = engine.network.connect(apps_network, 1)
        (machine.folder / "hosts").write_text(f"{address} app\n")

        def start(name):
            service = services[name]
            own = images[service["image"]]
            mounts = [bind(machine.folder / "hosts", "/etc/hosts"), *map(tmpfs, service.get("tmpfs", []))]
            for volume in service["volumes"]:
                # A new volume is like the folder that it covers.
                if not (folder := machine.folder / volume["source"]).exists():
                    shutil.copytree(own.root / volume["target"][1:], folder)
                mounts.append(bind(folder, volume["target"], volume.get("read_only")))
            command = service["command"] and (service["entrypoint"] or own.config["Entrypoint"]) + service["command"]
            return engine.start(own, command, service.get("environment"), mounts)

        start("setup").process.finish()
        with apps_network.entered():
            app = start("app")
        app.process.expect("ready")
        token = (machine.folder / "keys/users.txt").read_text().split()[2]
        # A second `up`, with a newer image, must not write over what the server has mapped.
        with (machine.folder / "agent/dist/lib/libfleetprof.so").open() as mapped:
            (machine.folder / "agent/dist/bin/fleetprof").write_text("an older one")
            start("setup").process.finish()
            assert os.fstat(mapped.fileno()).st_nlink == 0
        hub = start("hub")
        assert "aten::mm" in capture_through(hub, machine.folder / "keys/https/ca.pem", token)
        assert hub.stop() == 0 and app.process.errors() == ""
        assert len(records(machine.folder / "logs")) == 1


def analyze(machine, *arguments, prefix=(), **options):
    libraries = f"{DEBIAN_VARIABLES['LD_LIBRARY_PATH']}:{DEBIAN_ENV}/usr/lib/x86_64-linux-gnu/systemd"
    units = f"{DEBIAN_ENV}/lib/systemd/system:{DEBIAN_ENV}/usr/lib/systemd/system"
    env = {"LD_LIBRARY_PATH": libraries, "SYSTEMD_UNIT_PATH": units}
    return machine.run(*prefix, tool("systemd-analyze"), *arguments, env=env, **options)


def test_systemd_accepts_the_unit(machine, engine):
    (machine.folder / "opt").mkdir()
    (machine.folder / "opt/fleetprof").symlink_to(DIST)
    installed = "unshare", "-m", "sh", "-c", 'mount --no-mtab --bind opt /opt && exec "$@"', "sh"
    assert analyze(machine, "verify", UNIT, prefix=installed).stderr == ""
    (machine.folder / UNIT.name).write_text(UNIT.read_text().replace("KillMode=mixed", "KillMode=mild"))
    assert "mild" in analyze(machine, "verify", machine.folder / UNIT.name, prefix=installed, status=None).stderr


def test_the_units_command_captures_within_the_units_system_calls(machine, engine, image):
    def values(key):
        return re.findall(rf"^{key}=(.*)$", UNIT.read_text().replace("\\\n", ""), re.MULTILINE)

    def system_calls(name):
        if not name.startswith("@"):
            return [name]
        listing = analyze(machine, "syscall-filter", name).stdout
        return [call for member in re.findall(r"^ +([\w@-]+)$", listing, re.MULTILINE) for call in system_calls(member)]

    etc = machine.folder / "etc"
    tls, https = Certs(machine, "etc/tls"), Certs(machine, "etc/https")
    worker = machine.serve(WORKER, run_options=tls.mutual_agent)
    (etc / "targets.txt").write_text(worker.address)
    (etc / "users.txt").write_text("operator admin admins-token-0123456789")
    user = 61234
    folders = {"/credentials": "credentials", "/var/lib/fleetprof": "logs", "/var/cache/fleetprof": "cache"}
    for name in folders.values():
        (machine.folder / name).mkdir()
        os.chown(machine.folder / name, user, user)
    for name, path in (value.split(":") for value in values("LoadCredential")):
        os.chown(
            shutil.copy(etc / path.removeprefix("/etc/fleetprof/"), machine.folder / "credentials" / name), user, 0
        )

    line = values("ExecStart")[0].replace("$HUB_OPTIONS", "")
    for specifier, value in {"%d": "/credentials", "%S": "/var/lib", "%C": "/var/cache", "%H": "hub"}.items():
        line = line.replace(specifier, value)
    mounts = [tmpfs("/tmp"), *(bind(machine.folder / name, path) for path, name in folders.items())]
    allowed = system_calls(*values("SystemCallFilter"))
    hub = engine.start(image, shlex.split(line), mounts=mounts, user=(user, user), system_calls=allowed)
    assert "compute" in capture_through(hub, https.ca, "admins-token-0123456789")
    assert hub.stop() == 0
