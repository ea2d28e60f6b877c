"""The plug-in interface: its example, its conformance test, and plug-ins that go wrong."""

import pytest

from tests.harness import vendors
from tests.harness.paths import AGENT, BUILT, CC, DIST, PYTHON, ROOT
from tests.harness.traces import on_devices, only_trace

ENGINE = BUILT / "examples/plugin/copy_engine"


def check_plugin(machine, plugin, *command, **options):
    return machine.run(
        PYTHON,
        DIST / "share/fleetprof/check_plugin.py",
        "--wait",
        2 if options.get("status") else 60,
        plugin,
        "--",
        *command,
        **options,
    ).stdout


def test_the_example_builds_from_the_header_alone_and_conforms(machine):
    strict = "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-shared", "-fPIC"
    machine.run(CC, *strict, f"-I{DIST}/include", ROOT / "examples/plugin/plugin.c", "-o", "libengine.so")
    plugin = machine.folder / "libengine.so"
    host = machine.serve(ENGINE, env={"FLEETPROF_PLUGINS": str(plugin)})
    machine.fleetprof("capture", host.address, "--duration", "200ms", "--logdir", "logs")
    trace = only_trace(machine.logdir)
    assert {event.name for event in on_devices(trace)} == {"MemcpyOther"} and trace.named("engine_copy")
    assert trace.source("plugin:engine")["detail"] == "the example's copy engine"
    assert "failed" not in check_plugin(machine, "libengine.so", ENGINE)


@pytest.mark.parametrize("vendor", ["Mspti", "Cnpapi", "Xpti"])
def test_our_own_plugins_conform(machine, vendor):
    name = f"libfleetprof_{vendor.lower()}.so"
    plugin = vendors.FOLDER / name if vendor == "Xpti" else DIST / "lib/fleetprof" / name
    script = machine.script(
        f"{vendors.IMPORTS}import time\ndevice = {vendor}()\nwhile True: device.launch(), time.sleep(0.002)"
    )
    assert "failed" not in check_plugin(machine, plugin, PYTHON, script, env=vendors.VARIABLES)


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("newer", "It starts"),
        ("garbles", "It starts"),
        ("early", "No work begins before its launch"),
        ("leaks", "Captures leave no threads or descriptors"),
        ("prints", "It prints nothing"),
        ("catches", "It installs no signal handler"),
    ],
)
def test_the_conformance_test_finds_each_fault(machine, fault, rule):
    output = check_plugin(machine, vendors.faulty(machine, fault), "sleep", "600", status=1)
    assert [line.split(":")[0].split(None, 1)[1] for line in output.splitlines() if line.startswith("failed")] == [rule]


def profile(machine, plugins):
    source = "import fleetprof, time\nwith fleetprof.profile('logs'), fleetprof.scope('host'): time.sleep(0.15)"
    result = machine.run(PYTHON, "-c", source, env={"FLEETPROF_PLUGINS": plugins})
    return only_trace(machine.logdir), result.stderr


@pytest.mark.parametrize(
    "faults",
    [
        {"newer": "is for version 2 of the plug-in interface", "refuses": "the card is on fire", "hangs": "attach"},
        {"partial": "lacks start, flush or stop", "declines": "declined to open"},
    ],
)
def test_one_that_fails_is_reported_and_the_rest_go_on(machine, faults):
    trace, errors = profile(machine, vendors.faulty(machine, *faults, "sound"))
    assert trace.named("host") and len(on_devices(trace)) == 1 and errors == ""
    assert trace.source("plugin:sound")["state"] == "recorded"
    for fault, words in faults.items():
        report = trace.source("plugin:" + fault)
        assert report["state"] == "failed" and words in report["detail"]


def test_files_that_are_no_plugins_and_too_many(machine):
    (machine.folder / "libtext.so").write_text("not a library")
    plugins = f"/no/libmissing.so, {machine.folder}/libtext.so,{AGENT},/other/libmissing.so,/libfifth.so"
    trace, errors = profile(machine, plugins)
    assert "have the same name" in trace.source("plugin:missing")["detail"]
    assert "cannot load the plug-in" in trace.source("plugin:text")["detail"]
    assert "does not export fleetprof_open_plugin" in trace.source("plugin:fleetprof")["detail"]
    assert "room for 4 plug-ins, so /libfifth.so" in errors


def test_a_request_chooses_among_the_processs_plugins_and_can_load_none(machine):
    plugins = vendors.faulty(machine, "first", "second", "third")
    host = machine.serve_python("input('ready\\n')", env={"FLEETPROF_PLUGINS": plugins.rsplit(",", 1)[0]})
    capture = "capture", host.address, "--duration", "200ms", "--logdir", "logs", "--sources"
    for name in "plugin:third", f"plugin:{machine.folder}/libthird.so":
        assert "FLEETPROF_PLUGINS named when it started" in machine.fleetprof(*capture, name, status=1).stderr
    machine.fleetprof(*capture, "plugin:second")
    assert [source["name"] for source in only_trace(machine.logdir).report["sources"]] == ["plugin:second"]
